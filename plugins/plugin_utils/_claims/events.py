"""Tell a Node's other users, as Kubernetes Events, who has taken it out of service, why, and how that ended."""

from __future__ import annotations

import contextlib
import getpass
import os
import socket
import time

from ...module_utils._base.errors import AscendError
from .._kube.client import EVENT, Cluster
from .._text.times import utc
from .claim_record import ClaimRecord, Phase, Purpose
from .service_record import Closed, Closure

# Where Kubernetes keeps the Events of objects that have no namespace.
NAMESPACE = "default"
MAX_MESSAGE = 1024
DOING = {
    Purpose.UPGRADE: "an upgrade",
    Purpose.MAINTAIN: "maintenance",
    Purpose.REPAIR: "the repair of a chip",
    Purpose.REMOVE: "the removal of its NPU set-up",
    Purpose.ACCEPT: "its acceptance tests",
    Purpose.REBOOT: "a reboot that its driver needs",
}


def _user() -> str:
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):
        # A container may run with a uid that has no name.
        return str(os.getuid())


def _post(cluster: Cluster, node: str, reason: str, message: str, is_warning: bool) -> None:
    now = utc()
    who = f"{_user()}@{socket.gethostname()}"
    event = EVENT.new(
        f"{node[:220].rstrip('.-')}.{time.time_ns():x}",
        NAMESPACE,
        # Tools look for a Node's name in place of its uid, as the kubelet writes it.
        involvedObject={"kind": "Node", "name": node, "uid": node},
        type="Warning" if is_warning else "Normal",
        reason=reason,
        message=f"{who} {message}".strip()[:MAX_MESSAGE],
        source={"component": "npuops.ascend"},
        firstTimestamp=now,
        lastTimestamp=now,
        count=1,
    )
    # The user's credentials may have no right to create Events, and nothing depends on them.
    with contextlib.suppress(AscendError):
        cluster.create(EVENT, event)


def post_started(cluster: Cluster, node: str, record: ClaimRecord) -> None:
    to = f" to {record.target}" if record.target and record.purpose == Purpose.UPGRADE else ""
    message = f"has cordoned it for {DOING[record.purpose]}{to}."
    _post(cluster, node, f"Ascend{record.purpose.capitalize()}Started", message, is_warning=False)


def post_ended(cluster: Cluster, node: str, phase: str | None, record: ClaimRecord) -> None:
    """Post how the claim has ended. One that is deleted has no phase, and has a reason only if it did not succeed."""
    if not phase and not record.reason:
        phase = Phase.DONE
    is_warning = phase != Phase.DONE
    result = f": {phase}" if phase else ""
    message = f"has ended {DOING[record.purpose]}{result}. {record.reason}"
    _post(cluster, node, f"Ascend{record.purpose.capitalize()}Ended", message, is_warning)


def post_closure(cluster: Cluster, node: str, before: Closure | None, after: Closure | None) -> None:
    """Post that the Node has been closed, or that it is closed no longer."""
    if after:
        word = "closed" if after.state == Closed.NEW else after.state
        message = f"has {word} it: {after.reason}"
        _post(cluster, node, f"Ascend{word.capitalize()}", message, after.state == Closed.QUARANTINED)
    elif before and before.state == Closed.NEW:
        _post(cluster, node, "AscendOpened", "has opened it.", is_warning=False)
    elif before:
        what = "quarantine" if before.state == Closed.QUARANTINED else "reservation"
        _post(cluster, node, f"Ascend{what.capitalize()}Ended", f"has ended its {what}.", is_warning=False)
