"""Admission webhook of npuops.ascend: admission_webhook.py TLS_FOLDER PORT SETTINGS_JSON

It gives Pods that request an NPU the RuntimeClass and, if asked, refuses those that take chips without requesting them.
The collection's CEL rules say the same for clusters with admission policies. The bastion imports this file for the
guard's rules and messages. Standard library only.
"""

from __future__ import annotations

import base64
import json
import re
import signal
import socket
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Dict

Json = Dict[str, Any]
ASCEND_KEY = r"huawei[.]com/([Aa]scend.*|npu|npu-core)"
HAMI_KEY = r"huawei[.]com/Ascend.*-memory"
DEVICE_CLASS_KEY = r"deviceclass[.]resource[.]kubernetes[.]io/.+"
CHIPS_VARIABLE = "ASCEND_VISIBLE_DEVICES"
# From 26.1 the runtime gives a container that has it the device plugin's mounts, among them containerd's socket.
MOUNTS_VARIABLE = "MOUNT_BY_RUNTIME_FOR_DP"
MIRROR = "kubernetes.io/config.mirror"
MANAGED_BY, MANAGER = "app.kubernetes.io/managed-by", "npuops-ascend"
# The label with which a dry run finds out what admission would do without this webhook.
SKIP_LABEL = "npuops.ascend/skip-webhook"
# Every refusal has these words, by which the bastion tells ours from other people's.
GUARD_MARKER = "past the scheduler and quota"
SETS_CHIPS = f"{CHIPS_VARIABLE} would take chips {GUARD_MARKER}; request a huawei.com resource instead"
SETS_MOUNTS = f"{MOUNTS_VARIABLE} would take the device plugin's mounts, and so chips {GUARD_MARKER}; remove it"
NO_REQUEST = f"with this RuntimeClass a Pod that requests no chip could take chips {GUARD_MARKER}; request one, or remove runtimeClassName"
SETS_ANNOTATION = f"the annotation that {CHIPS_VARIABLE} reads would take chips {GUARD_MARKER}; leave it to Volcano"
# The API server itself takes objects of up to 3 MiB.
MAX_BODY = 4 << 20
MAX_CONNECTIONS = 64
CONNECTION_SECONDS = 5
DRAIN_SECONDS = 3


def requests_resource(container: Json, pattern: str) -> bool:
    resources = container.get("resources") or {}
    amounts = [*(resources.get("limits") or {}).items(), *(resources.get("requests") or {}).items()]
    return any(re.fullmatch(pattern, key) and str(amount) != "0" for key, amount in amounts)


def containers(pod: Json) -> list[Json]:
    # Before Kubernetes 1.22, ephemeral containers come in an object of their own, which has no spec.
    spec = pod.get("spec", pod)
    return [entry for kind in ("containers", "initContainers", "ephemeralContainers") for entry in spec.get(kind) or []]


def metadata(pod: Json, part: str) -> Json:
    return (pod.get("metadata") or {}).get(part) or {}


def variables(container: Json, name: str) -> list[Json]:
    return [variable for variable in container.get("env") or [] if variable["name"] == name]


def annotation_read_by(variable: Json) -> str:
    path = ((variable.get("valueFrom") or {}).get("fieldRef") or {}).get("fieldPath", "")
    found = re.fullmatch(r"metadata[.]annotations\['(.+)'\]", path)
    return found[1] if found else ""


def needs_class(pod: Json) -> bool:
    spec = pod["spec"]
    is_hami = spec.get("schedulerName", "").startswith("hami") or any(
        requests_resource(c, HAMI_KEY) for c in containers(pod)
    )
    is_mirror = MIRROR in metadata(pod, "annotations")
    wants_npu = any(requests_resource(container, ASCEND_KEY) for container in containers(pod))
    return wants_npu and spec.get("runtimeClassName") is None and not is_hami and not is_mirror


def names_chips_itself(pod: Json) -> bool:
    """Return True if a container chooses its own chips through the environment."""

    def names_chips(container: Json, variable: Json) -> bool:
        if variable.get("valueFrom") is None:
            return variable.get("value", "") not in ("", "void")
        # Volcano writes its choice to an annotation that is named after the requested resource.
        key = annotation_read_by(variable)
        is_requested = re.fullmatch(ASCEND_KEY, key) and requests_resource(container, re.escape(key))
        return not (is_requested and pod["spec"].get("schedulerName") == "volcano")

    return any(
        names_chips(container, variable)
        for container in containers(pod)
        for variable in variables(container, CHIPS_VARIABLE)
    )


def requests_chips(pod: Json) -> bool:
    """Return True if the Pod requests a chip. Admission cannot see what a DRA claim is for, so any claim counts."""
    asks = any(requests_resource(container, f"{ASCEND_KEY}|{DEVICE_CLASS_KEY}") for container in containers(pod))
    return asks or bool(pod["spec"].get("resourceClaims"))


def violation_of(pod: Json, guarded_class: str) -> str:
    """Return why the guard refuses these containers, or the empty string."""
    if names_chips_itself(pod):
        return SETS_CHIPS
    if not guarded_class:
        return ""
    if any(variables(container, MOUNTS_VARIABLE) for container in containers(pod)):
        return SETS_MOUNTS
    if pod.get("spec", {}).get("runtimeClassName") == guarded_class and not requests_chips(pod):
        return NO_REQUEST
    return ""


def is_guarded(request: Json, exempt: list[str]) -> bool:
    pod, groups = request["object"], request.get("userInfo", {}).get("groups") or []
    is_ours = request["namespace"] == "kube-system" and metadata(pod, "labels").get(MANAGED_BY) == MANAGER
    # Refusing the mirror of a static Pod would not stop that Pod, and only hide it.
    is_static = MIRROR in metadata(pod, "annotations") and "system:nodes" in groups
    return not (request["namespace"] in exempt or is_ours or is_static)


def trusted_accounts(exempt: list[str]) -> list[str]:
    """Return the prefixes of the user names that may correct Volcano's choice, as the device plugin does."""
    return [f"system:serviceaccount:{namespace}:" for namespace in sorted({"kube-system", *exempt})]


def sets_volcano_annotation(request: Json, exempt: list[str]) -> bool:
    """Return True if the request sets an annotation from which a container reads its chips, in Volcano's place."""
    pod, old = request["object"], request.get("oldObject") or {}
    if old:
        user = request.get("userInfo", {}).get("username", "")
        if not old.get("spec", {}).get("nodeName") or user.startswith(tuple(trusted_accounts(exempt))):
            return False
    keys = {annotation_read_by(entry) for c in containers(pod) for entry in variables(c, CHIPS_VARIABLE)}
    now, before = metadata(pod, "annotations"), metadata(old, "annotations")
    return any(re.fullmatch(ASCEND_KEY, key) and now.get(key) and now[key] != before.get(key) for key in keys)


def refusal(request: Json, settings: Json) -> str:
    """Return why the guard refuses this request, or the empty string."""
    if not settings["guard"] or not is_guarded(request, settings["exempt"]):
        return ""
    pod, old = request["object"], request.get("oldObject")
    # An update that starts no container is no new risk, and a Pod from before the guard must be able to end.
    starts_container = not old or [c.get("image") for c in containers(pod)] != [c.get("image") for c in containers(old)]
    if starts_container:
        fault = violation_of(pod, settings.get("guarded_class", ""))
        if fault:
            return fault
    return SETS_ANNOTATION if sets_volcano_annotation(request, settings["exempt"]) else ""


def respond(request: Json, settings: Json) -> Json:
    pod = request["object"]
    if request.get("dryRun") and SKIP_LABEL in metadata(pod, "labels"):
        return {"allowed": True}
    message = refusal(request, settings)
    if message:
        return {"allowed": False, "status": {"code": 403, "message": message}}
    if settings["class"] and not request.get("oldObject") and needs_class(pod):
        patch = json.dumps([{"op": "add", "path": "/spec/runtimeClassName", "value": settings["class"]}])
        return {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}
    return {"allowed": True}


def review(request: Json, settings: Json) -> Json:
    response = {"uid": request["uid"], **respond(request, settings)}
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}


class Handler(BaseHTTPRequestHandler):
    server: Server

    def answer(self, status: int, body: Json) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self) -> None:
        self.answer(200 if self.path == "/healthz" else 404, {})

    def do_POST(self) -> None:
        try:
            length = int(self.headers.get("Content-Length", ""))
            if not 0 <= length <= MAX_BODY:
                self.answer(413, {})
                return
            self.answer(200, review(json.loads(self.rfile.read(length))["request"], self.server.settings))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            self.answer(400, {})

    def log_message(self, *_arguments: Any) -> None:
        """Log nothing, since a line for each Pod of the cluster would flood the log."""


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, address: tuple[str, int], tls: ssl.SSLContext, settings: Json) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.tls = tls
        self.settings = settings
        self.places = threading.BoundedSemaphore(MAX_CONNECTIONS)
        super().__init__(address, Handler)

    def server_bind(self) -> None:
        """Bind without looking up the server's own name, which hangs where there is no DNS."""
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)

    def process_request(self, request: Any, client_address: Any) -> None:
        self.places.acquire()
        super().process_request(request, client_address)

    def finish_request(self, request: Any, client_address: Any) -> None:
        # One limit for the whole exchange, handshake included: a timeout for each read lets a slow client stay for ever.
        plain = request.dup()
        limit = threading.Timer(CONNECTION_SECONDS, hang_up, [plain])
        limit.start()
        try:
            with self.tls.wrap_socket(request, server_side=True) as secured:
                Handler(secured, client_address, self)
        except OSError:
            pass
        finally:
            limit.cancel()
            plain.close()
            self.places.release()


def hang_up(connection: socket.socket) -> None:
    try:
        connection.shutdown(socket.SHUT_RDWR)
    except OSError:
        return


def main(folder: str, port: str, settings: str) -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.minimum_version = ssl.TLSVersion.TLSv1_2
    tls.load_cert_chain(f"{folder}/tls.crt", f"{folder}/tls.key")
    try:
        server = Server(("::", int(port)), tls, json.loads(settings))
    except OSError:
        server = Server(("0.0.0.0", int(port)), tls, json.loads(settings))
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stopping.wait()
    # The API server goes on calling for a moment after a Pod is told to end.
    time.sleep(DRAIN_SECONDS)


if __name__ == "__main__":
    main(*sys.argv[1:])
