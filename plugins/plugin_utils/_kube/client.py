"""The Kubernetes API as plain JSON. The client library gives the kubeconfig and the transport; its models are too slow."""

from __future__ import annotations

import contextlib
import functools
import json
import re
import ssl
import sys
import time
import urllib.parse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils._base.errors import AscendError, Code, Impact
from ...module_utils._system import files
from .._data import Json, dig, library
from .._text.outside_text import clean_json, without_backticks
from . import credentials
from .credentials import Source

MANAGER = "npuops-ascend"
PREFIX = "npuops.ascend/"
OURS = {"app.kubernetes.io/managed-by": MANAGER}
OURS_SELECTOR = f"app.kubernetes.io/managed-by={MANAGER}"
PAGE = 500
# The one answer that is text, and not JSON.
LOG_PATH = r".*/pods/[^/]+/log"
LOG_LINES, LOG_BYTES = 2000, 1 << 20
RETRY_DELAYS = (0.25, 0.5, 1.0, 2.0)
RESTART_SECONDS = 60
# No answer at all, or a proxy's or a load balancer's answer for a server that it cannot reach.
UNAVAILABLE = (0, 502, 503, 504)
# RuntimeClass became stable in it.
OLDEST = (1, 20)
VERBS = {"GET": "get", "POST": "create", "PATCH": "patch", "DELETE": "delete"}
VOLATILE = ("managedFields", "resourceVersion", "generation", "uid", "creationTimestamp")


class ClusterTooOld(AscendError):
    """The cluster's Kubernetes is older than we support."""


class ApiError(AscendError):
    code = Code.API

    def __init__(self, status: int, body: Json, detail: str, fix: str) -> None:
        super().__init__(detail, fix, impact=Impact.UNKNOWN)
        self.status = status
        self.body = body

    @property
    def is_by_admission(self) -> bool:
        """Whether a policy, a quota or a webhook refused the object. It is False if RBAC refused the caller."""
        return self.status in (400, 403, 422) and not _is_by_rbac(str(self.body.get("message", "")))


def _is_by_rbac(message: str) -> bool:
    return bool(re.search(r'User "[^"]*" cannot |RBAC permissions', message.replace('\\"', '"')))


@dataclass(frozen=True)
class Kind:
    """A kind of object, and where the API server keeps it."""

    api_version: str
    name: str
    plural: str

    def path(self, name: str = "", namespace: str = "") -> str:
        parts = [*(["namespaces", namespace] if namespace else []), self.plural, *([name] if name else [])]
        root = "/apis/" if "/" in self.api_version else "/api/"
        return root + self.api_version + "".join(f"/{urllib.parse.quote(part, safe='')}" for part in parts)

    def new(self, name: str, namespace: str = "", annotations: Json | None = None, **body: Any) -> Json:
        """Return the manifest of an object of this kind, with the label that marks it as ours."""
        extra = {"namespace": namespace, "annotations": annotations}
        metadata = {"name": name, "labels": dict(OURS), **{key: value for key, value in extra.items() if value}}
        return {"apiVersion": self.api_version, "kind": self.name, "metadata": metadata, **body}


NODE = Kind("v1", "Node", "nodes")
POD = Kind("v1", "Pod", "pods")
CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
SERVICE = Kind("v1", "Service", "services")
EVENT = Kind("v1", "Event", "events")
NAMESPACE = Kind("v1", "Namespace", "namespaces")
QUOTA = Kind("v1", "ResourceQuota", "resourcequotas")
DAEMON_SET = Kind("apps/v1", "DaemonSet", "daemonsets")
RUNTIME_CLASS = Kind("node.k8s.io/v1", "RuntimeClass", "runtimeclasses")


def is_ours(found: Json) -> bool:
    return bool(OURS.items() <= dig(found, "metadata", "labels", default={}).items())


def without_server_fields(found: Json | None) -> Json | None:
    """Return the object without its status and the metadata that the server changes by itself."""
    if found is None:
        return None
    metadata = {key: value for key, value in found["metadata"].items() if key not in VOLATILE}
    return {key: value for key, value in found.items() if key != "status"} | {"metadata": metadata}


def _is_transient(status: int, data: Json, method: str, body: object) -> bool:
    """Return True if the same request may succeed when it is sent again."""
    if any(cause.get("reason") == "DisruptionBudget" for cause in dig(data, "details", "causes", default=[])):
        return False
    # A conflict with a resourceVersion that we named is final. Any other goes away on a retry.
    is_conflict = (status, data.get("reason"), method) == (409, "Conflict", "PATCH")
    return status in (0, 429) or status >= 500 or (is_conflict and not dig(body, "metadata", "resourceVersion"))


class Cluster:
    """A connection to the API server."""

    # Whether the server has answered. Only then is its silence taken for a restart, and waited out.
    _has_answered = False
    # The file whose existence tells that to the run's other tasks.
    _answered_mark: Path | None = None

    def __init__(self, source: Source, scratch: str) -> None:
        self._source, self._scratch = source, scratch
        self._load_credentials()
        self._answered_mark = Path(scratch, f"answered-{files.digest_of(self.server.encode())[:16]}")
        self._has_answered = self._answered_mark.exists()

    def _note_answer(self, has_answered: bool) -> None:
        if self._answered_mark and has_answered != self._has_answered:
            # A heartbeat in the background may outlive the run's folder.
            with contextlib.suppress(FileNotFoundError):
                if has_answered:
                    self._answered_mark.touch()
                else:
                    self._answered_mark.unlink()
        self._has_answered = has_answered

    def _load_credentials(self) -> None:
        self._configuration, self._headers = credentials.load(self._source, self._scratch)
        self._pool = library("kubernetes.client.rest").RESTClientObject(self._configuration).pool_manager
        self.server = self._configuration.host.rstrip("/")
        if self._configuration.verify_ssl and self._configuration.ssl_ca_cert and self.server.startswith("https:"):
            # From Python 3.13 the default is stricter than kubectl, and rejects the certificates of older clusters.
            context = library("urllib3.util").create_urllib3_context(verify_flags=ssl.VERIFY_X509_PARTIAL_CHAIN)
            self._pool.connection_pool_kw["ssl_context"] = context

    def _send(self, method: str, url: str, body: object, content_type: str) -> tuple[int, Any, float]:
        """Send one request. Return its status (0 for no answer), its body, and the seconds that Retry-After asks for."""
        urllib3 = library("urllib3")
        headers = urllib3.HTTPHeaderDict(
            {"Accept": "application/json", "Content-Type": content_type, "User-Agent": MANAGER}
        )
        headers.extend(
            [(entry["key"], entry["value"]) for entry in self._configuration.auth_settings().values() if entry["value"]]
        )
        headers.extend(self._headers)
        payload = None if body is None else json.dumps(body).encode()
        try:
            answer = self._pool.request(
                method, url, body=payload, headers=headers, retries=False, timeout=urllib3.Timeout(connect=5, read=60)
            )
        except urllib3.exceptions.HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                fix = "Check the certificate authority and the server's name that the bastion is given."
                raise ApiError(
                    0, {}, f"The certificate of the API server at {self.server} is not trusted: {error}.", fix
                ) from None
            return 0, {"message": without_backticks(str(error.__cause__ or error))}, 0
        content = clean_json(answer.data)
        if answer.status == 200 and re.fullmatch(LOG_PATH, urllib.parse.urlsplit(url).path):
            return answer.status, {"log": content.decode(errors="replace")}, 0
        try:
            data = json.loads(content)
        except ValueError:
            return max(answer.status, 400), {"message": content[:200].decode(errors="replace")}, 0
        pause = answer.headers.get("Retry-After", "")
        return answer.status, data, min(int(pause), 10) if pause.isdigit() else 0

    def request(
        self, method: str, path: str, body: object = None, content_type: str = "application/json", **query: str
    ) -> Json:
        """Send a request and return its answer. Retry transient errors, and wait for a server that restarts."""
        given = urllib.parse.urlencode({key: value for key, value in query.items() if value})
        delays, deadline, is_renewed = list(RETRY_DELAYS), time.monotonic() + RESTART_SECONDS, False
        while True:
            status, data, asked_pause = self._send(
                method, self.server + path + (f"?{given}" if given else ""), body, content_type
            )
            if 200 <= status < 300:
                self._note_answer(True)
                result: Json = data
                return result
            if status == 401 and not is_renewed:
                # A token's file or the kubeconfig itself may have been renewed since it was read.
                self._load_credentials()
                is_renewed = True
            elif _is_transient(status, data, method, body) and delays:
                time.sleep(max(delays.pop(0), asked_pause))
            elif status in UNAVAILABLE and self._has_answered and time.monotonic() < deadline:
                time.sleep(RETRY_DELAYS[-1])
            else:
                # The next request is not to wait as long again.
                self._note_answer(status not in UNAVAILABLE)
                raise self._error(method, path, status, data)

    @functools.cached_property
    def version(self) -> tuple[int, int]:
        """The version of Kubernetes, such as (1, 34). A server that does not tell counts as a new one."""
        found = re.match(r"v(\d+)\.(\d+)", (self._unless_missing("GET", "/version") or {}).get("gitVersion", ""))
        return (int(found[1]), int(found[2])) if found else (sys.maxsize, 0)

    def refuse_if_old(self) -> None:
        if self.version < OLDEST:
            has, needs = (".".join(map(str, version)) for version in (self.version, OLDEST))
            raise ClusterTooOld(
                f"The cluster at {self.server} runs Kubernetes {has}.", f"Upgrade it to {needs} or later."
            )

    def _error(self, method: str, path: str, status: int, data: Json) -> ApiError:
        message = str(data.get("message", ""))[:600].rstrip(".")
        if status == 0:
            return ApiError(
                status,
                data,
                f"The API server at {self.server} cannot be reached: {message}.",
                "Check the kubeconfig and the network.",
            )
        if status == 401:
            return ApiError(
                status,
                data,
                f"The API server at {self.server} rejects the bastion's credentials (401).",
                "Renew them.",
            )
        if status == 403 and _is_by_rbac(message):
            return ApiError(
                status,
                data,
                f"The API server denies this (403): {message}.",
                "Grant that verb on that resource; docs/cluster.md has the role.",
            )
        fix = ""
        if status == 429 or status >= 500:
            fix = "It was tried several times; run again when the API server is healthy."
        return ApiError(status, data, f"The API server answered {status} to {VERBS[method]} {path}: {message}.", fix)

    def _unless_missing(self, method: str, path: str, body: Json | None = None) -> Json | None:
        """Send a request, and return None for 404."""
        try:
            return self.request(method, path, body)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def get(self, kind: Kind, name: str, namespace: str = "") -> Json | None:
        return self._unless_missing("GET", kind.path(name, namespace))

    def each(
        self, kind: Kind, namespace: str = "", labels: str = "", fields: str = "", may_lag: bool = False
    ) -> Iterator[Json]:
        """List the objects a page at a time, so that the caller keeps only what it needs.

        If the answer `may_lag`, it comes from the server's cache, which spares etcd a reading of every object.
        """
        token, seen = "", set[str]()
        while True:
            query: Json = {"limit": str(PAGE), "labelSelector": labels, "fieldSelector": fields, "continue": token}
            if may_lag and not token:
                query["resourceVersion"] = "0"
            try:
                page = self.request("GET", kind.path("", namespace), **query)
            except ApiError as error:
                # etcd has dropped the revision that the list began at.
                if error.status != 410 or not token:
                    raise
                token = ""
                continue
            items = {
                f"{item['metadata'].get('namespace')}/{item['metadata']['name']}": item
                for item in page.get("items") or []
            }
            yield from (item for key, item in items.items() if key not in seen)
            seen.update(items)
            if not (token := page["metadata"].get("continue")):
                return

    def log_of(self, pod: Json) -> str:
        """Return the last lines that a Pod's one container has printed."""
        path = POD.path(pod["metadata"]["name"], pod["metadata"]["namespace"]) + "/log"
        return str(self.request("GET", path, tailLines=str(LOG_LINES), limitBytes=str(LOG_BYTES))["log"])

    def serves(self, kind: Kind) -> bool:
        """Return True if the cluster has this kind, in this API version."""
        found = self._unless_missing("GET", f"/apis/{kind.api_version}") or {}
        return any(resource["name"] == kind.plural for resource in found.get("resources", []))

    def create(self, kind: Kind, body: Json, dry_run: bool = False) -> Json:
        return self.request(
            "POST",
            kind.path("", body["metadata"].get("namespace", "")),
            body,
            dryRun="All" if dry_run else "",
            fieldManager=MANAGER,
        )

    def apply(self, kind: Kind, body: Json, dry_run: bool = False) -> Json:
        """Create or update the object by server-side apply."""
        path = kind.path(body["metadata"]["name"], body["metadata"].get("namespace", ""))
        return self.request(
            "PATCH",
            path,
            body,
            "application/apply-patch+yaml",
            fieldManager=MANAGER,
            force="true",
            dryRun="All" if dry_run else "",
        )

    def merge(self, kind: Kind, name: str, patch: Json, namespace: str = "") -> Json:
        """Change the object with a JSON merge patch."""
        return self.request(
            "PATCH", kind.path(name, namespace), patch, "application/merge-patch+json", fieldManager=MANAGER
        )

    def delete(self, kind: Kind, found: Json, **options: Any) -> None:
        """Delete this very object, and not another that has since taken its name."""
        metadata = found["metadata"]
        try:
            self._unless_missing(
                "DELETE",
                kind.path(metadata["name"], metadata.get("namespace", "")),
                {"preconditions": {"uid": metadata["uid"]}, **options},
            )
        except ApiError as error:
            if error.status != 409:
                raise
