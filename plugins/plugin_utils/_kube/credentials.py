"""Where the API server is and who we are to it: from a kubeconfig, or from the variables that AWX sets."""

from __future__ import annotations

import functools
import logging
import os
import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils._base import versions
from ...module_utils._base.errors import AscendError, Code, Impact
from .._core.store import RunStore, Slot
from .._data import Json, dig, library
from . import kubeconfig as kubeconfigs
from . import oidc
from .kubeconfig import MergedConfig

# Earlier ones each get a proxy, a token or a temporary file wrong.
OLDEST_CLIENT = "37.0.3"
# We use the client's kubeconfig loader and its connection pool, which are not public and may change with a major version.
FIRST_UNTESTED_CLIENT = "38"
CLIENT_REQUIREMENT = f"kubernetes>={OLDEST_CLIENT},<{FIRST_UNTESTED_CLIENT}"
# By the list of kubeconfigs: the current context that this run found first. Lasts until the process ends.
FIRST_CONTEXT = Slot("first-context", str)


class NoKubeconfig(AscendError):
    code = Code.NO_KUBECONFIG


@dataclass(frozen=True)
class Source:
    """Either the paths of kubeconfigs, or one made from variables."""

    title: str
    paths: str = ""
    config: Json | None = None
    context: str = ""


def _from_variables(environment: Mapping[str, str]) -> Json:
    """Build a kubeconfig from the K8S_AUTH_* variables."""

    def given(**keys: str) -> Json:
        return {
            key.replace("_", "-"): environment[f"K8S_AUTH_{name}"]
            for key, name in keys.items()
            if environment.get(f"K8S_AUTH_{name}")
        }

    server = environment["K8S_AUTH_HOST"].strip()
    cluster = given(certificate_authority="SSL_CA_CERT") | {
        "server": server if "://" in server else f"https://{server}",
        "insecure-skip-tls-verify": environment.get("K8S_AUTH_VERIFY_SSL", "").lower() in ("false", "no", "0"),
    }
    user = given(token="API_KEY", client_certificate="CERT_FILE", client_key="KEY_FILE")
    return {
        "clusters": [{"name": "awx", "cluster": cluster}],
        # A pasted token often ends in a line break.
        "users": [{"name": "awx", "user": {key: value.strip() for key, value in user.items()}}],
        "contexts": [{"name": "awx", "context": {"cluster": "awx", "user": "awx"}}],
        "current-context": "awx",
    }


def find(kubeconfig: str, context: str, environment: Mapping[str, str]) -> Source:
    """Choose where the credentials come from: the named kubeconfig, the environment, or ~/.kube/config."""
    named = kubeconfig or environment.get("KUBECONFIG") or environment.get("K8S_AUTH_KUBECONFIG", "")
    if not named and environment.get("K8S_AUTH_HOST"):
        return Source("the variables K8S_AUTH_*", config=_from_variables(environment))
    paths = [os.path.expanduser(path) for path in (named or "~/.kube/config").split(os.pathsep) if path]
    if not any(os.path.isfile(path) for path in paths):
        fix = "Set ascend_kubeconfig (a module's kubeconfig option), KUBECONFIG, or K8S_AUTH_HOST and K8S_AUTH_API_KEY on the bastion."
        # A kubeconfig that the user has named is never optional.
        error = AscendError if kubeconfig else NoKubeconfig
        raise error(f"There is no kubeconfig at {named or paths[0]}.", fix, "")
    return Source(
        f"the kubeconfig {named or paths[0]}",
        os.pathsep.join(paths),
        None,
        context or environment.get("K8S_AUTH_CONTEXT", ""),
    )


def kubectl_command(kubeconfig: str, context: str, environment: Mapping[str, str]) -> list[str]:
    """Return the start of a kubectl command that reaches the cluster which `find` chooses.

    Of those sources, kubectl reads only KUBECONFIG by itself.
    """
    if not (kubeconfig or environment.get("KUBECONFIG")):
        kubeconfig = environment.get("K8S_AUTH_KUBECONFIG", "")
    context = context or environment.get("K8S_AUTH_CONTEXT", "")
    chosen = ["--context", context] if context else []
    if os.pathsep in kubeconfig:
        # Its option takes only one file.
        paths = os.pathsep.join(map(os.path.expanduser, kubeconfig.split(os.pathsep)))
        return ["env", f"KUBECONFIG={paths}", "kubectl", *chosen]
    named = ["--kubeconfig", os.path.expanduser(kubeconfig)] if kubeconfig else []
    return ["kubectl", *named, *chosen]


@functools.cache
def _give_each_process_its_own_files(reader: Any) -> None:
    """Make a forked process write the kubeconfig's certificates to files of its own.

    The client reuses such a file, and deletes it when the task's process ends. A heartbeat outlives that process.
    """
    os.register_at_fork(after_in_child=reader._temp_files.clear)


def _client() -> Any:
    """Import the client library, and raise if it is too old."""
    kubernetes = library("kubernetes")
    if not versions.at_least(kubernetes.__version__, OLDEST_CLIENT):
        raise AscendError(
            f"The bastion has the Python library kubernetes {kubernetes.__version__}, and needs {OLDEST_CLIENT} or later.",
            f"Install it: {sys.executable} -m pip install '{CLIENT_REQUIREMENT}'",
            Impact.UNKNOWN,
        )
    # The client logs a failing credential plugin's output, and urllib3 warns at each unverified request.
    logging.getLogger().addHandler(logging.NullHandler())
    warnings.filterwarnings("ignore", module="urllib3")
    return kubernetes


def _context(source: Source, merged: MergedConfig, scratch: str) -> str:
    """Return the context to use, and raise if the current one has changed during the run.

    Each task reads the kubeconfig anew, and the user may switch contexts in another terminal meanwhile.
    """
    now = merged.current_context
    if source.context or not now:
        return source.context
    first = FIRST_CONTEXT.once(RunStore(Path(scratch)), source.paths, lambda: now)
    if now != first:
        raise AscendError(
            f"The current context of {source.title} has changed from {first} to {now} during this run.",
            f"Run again with the context named, as in -e ascend_context={first}.",
            "Nothing was sent to the other cluster.",
        )
    return now


def _loader(reader: Any, merged: MergedConfig, context: str, scratch: str) -> Any:
    """Give the merged kubeconfig to the client library, which knows each kind of credential."""
    config = {
        section: [reader.ConfigNode(f"{section}/{name}", entry.value, entry.path) for name, entry in entries.items()]
        for section, entries in merged.entries.items()
    }
    if not context:
        raise reader.ConfigException("it has no current context, and ascend_context names none")
    return reader.KubeConfigLoader(
        reader.ConfigNode("kubeconfig", config), context, config_base_path=None, temp_file_path=scratch
    )


def load(source: Source, scratch: str) -> tuple[Any, list[tuple[str, str]]]:
    """Return the client's configuration, and the headers that it does not make itself."""
    kubernetes = _client()
    configuration, reader = kubernetes.client.Configuration(), kubernetes.config.kube_config
    _give_each_process_its_own_files(reader)
    try:
        if source.config:
            merged = kubeconfigs.merge({None: source.config})
        else:
            merged = kubeconfigs.merge_files(source.paths.split(os.pathsep))
        loader = _loader(reader, merged, _context(source, merged, scratch), scratch)
        entry = merged.entries["users"].get(loader.current_context["context"].get("user"))
        user = dig(entry.value, "user", default={}) if entry else {}
        if entry and entry.path and oidc.is_used_by(user):
            # The loader holds this same dictionary, and now sees a plain token.
            del user["auth-provider"]
            user["token"] = oidc.id_token(entry.path, entry.value["name"])
        loader.load_and_set(configuration)
    except AscendError:
        raise
    except Exception as error:  # The client raises whatever its parsers do, and their messages may quote a token.
        why = str(error)[:200] if isinstance(error, kubernetes.config.ConfigException) else type(error).__name__
        raise AscendError(f"Cannot use {source.title}: {why}.", "Try it with kubectl.", Impact.UNKNOWN) from None
    if "exec" in user and not (configuration.api_key or configuration.cert_file):
        raise AscendError(
            f"The credential plugin of {source.title}, {user['exec'].get('command')}, is missing or has failed.",
            "Try the kubeconfig with kubectl, which shows the plugin's own words.",
            Impact.UNKNOWN,
        )
    return configuration, _impersonation_headers(user)


def _impersonation_headers(user: Json) -> list[tuple[str, str]]:
    """Return the headers for a kubeconfig's `as` settings. The client ignores them, and would act with the stronger identity."""
    headers = []
    for key, header in (("as", "Impersonate-User"), ("as-uid", "Impersonate-Uid")):
        if user.get(key):
            headers.append((header, user[key]))
    headers += [("Impersonate-Group", group) for group in user.get("as-groups") or []]
    for key, values in (user.get("as-user-extra") or {}).items():
        headers += [(f"Impersonate-Extra-{key}", value) for value in values]
    return headers
