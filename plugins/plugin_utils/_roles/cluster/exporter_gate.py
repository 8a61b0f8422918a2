"""Keep npu-exporter from listening wherever its NetworkPolicy has no effect.

Any cluster accepts a NetworkPolicy, but only some network plugins enforce one. Ours also forbids every outgoing
connection, so the Pod can find out for itself: it tries the API server's Service, which Pods can otherwise reach.
"""

from __future__ import annotations

import enum

from ..._data import Json, dig

# Huawei's own manifest starts the exporter through it, so every image has it.
SHELL = "/bin/bash"
# Some network plugins apply a policy only a few seconds after the Pod has started.
ATTEMPTS = 10


class GateFailure(enum.IntEnum):
    """The exit status of a container that has not started the exporter."""

    NOT_ENFORCED = 77
    CANNOT_TEST = 78


# timeout ends with 124, or with 143 if it is BusyBox's.
_TEST = f"""\
test_policy() {{
  [ -n "$KUBERNETES_SERVICE_HOST" ] || {{ echo "The API server's address is not known."; return {GateFailure.CANNOT_TEST:d}; }}
  said=$(LC_ALL=C timeout 3 bash -c ': <>"/dev/tcp/$KUBERNETES_SERVICE_HOST/$KUBERNETES_SERVICE_PORT"' 2>&1)
  case "$? $said" in
    "124 "* | "143 "* | "1 "*"connect: "*) return 0 ;;
    "0 "*) echo "The NetworkPolicy is not enforced: this Pod can connect to the API server."; return {GateFailure.NOT_ENFORCED:d} ;;
    *) echo "The NetworkPolicy cannot be tested: $said"; return {GateFailure.CANNOT_TEST:d} ;;
  esac
}}
"""
_START = f"""\
{_TEST}for attempt in {{1..{ATTEMPTS}}}; do
  test_policy && exec "$@"
  status=$?
  sleep 1
done
exit $status
"""


def gated(container: Json) -> Json:
    """Make the container test the policy before it runs its command, and again for as long as that runs."""
    probe = {
        "exec": {"command": [SHELL, "-c", f"{_TEST}test_policy"]},
        "initialDelaySeconds": 2 * ATTEMPTS,
        "periodSeconds": 20,
        "timeoutSeconds": 15,
        "failureThreshold": 2,
    }
    return container | {"command": [SHELL, "-c", _START, "gate", *container["command"]], "livenessProbe": probe}


def is_gated(pod: Json) -> bool:
    return any(container["command"][0] == SHELL for container in pod["spec"]["containers"])


def failure_of(pod: Json) -> GateFailure | None:
    """Return why the gate ended the Pod's container, or None if it did not."""
    for status in dig(pod, "status", "containerStatuses", default=[]):
        ended = dig(status, "state", "terminated") or dig(status, "lastState", "terminated", default={})
        if not status.get("ready") and ended.get("exitCode") in list(GateFailure):
            return GateFailure(ended["exitCode"])
    return None
