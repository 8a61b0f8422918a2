"""Read the claim from a Node's label and annotation. Nothing here makes a request.

Both are called npuops.ascend/upgrade, whichever playbook has the claim.
"""

from __future__ import annotations

import contextlib
import json
from dataclasses import dataclass, field

from ...module_utils._base import commands, wire
from ...module_utils._base.errors import AscendError
from ...module_utils._base.str_enum import StrEnum
from ...module_utils._node.upgrade_record import Maintenance, PreviousVersions, TargetVersions
from .._data import Json, dig
from .._kube import nodes as kube_nodes
from .._kube.client import PREFIX
from .._kube.nodes import CLAIM_LABEL
from .._older_formats import with_rollback_reason
from .._text import outside_text
from . import service_record

ANNOTATION = "upgrade"
UNKNOWN_CLAIM_FIX = (
    "Update the collection, and finish that run with it. If no later release has run here, delete the claim: "
    f"the Node's label {CLAIM_LABEL} or, with no cluster, the host's file /var/lib/npuops/ascend/claim.json."
)


class Phase(StrEnum):
    """The values of the label npuops.ascend/upgrade."""

    CORDONED = "cordoned"
    PAUSING = "pausing"
    # Of `maintain`.
    TASKS = "tasks"
    RUNTIME = "runtime"
    FIRMWARE = "firmware"
    DRIVER = "driver"
    # Of `repair`.
    RESETTING = "resetting"
    REBOOT_NEEDED = "reboot-needed"
    REBOOTING = "rebooting"
    VERIFYING = "verifying"
    ROLLING_BACK = "rolling-back"
    DONE = "done"
    ROLLED_BACK = "rolled-back"
    FAILED = "failed"
    # The one phase of `remove`.
    REMOVING = "removing"
    # Of `accept`.
    TESTING = "testing"


class Purpose(StrEnum):
    """Why a node is claimed."""

    UPGRADE = "upgrade"
    MAINTAIN = "maintain"
    REPAIR = "repair"
    REMOVE = "remove"
    ACCEPT = "accept"
    # By site.
    REBOOT = "reboot"
    # Never written. It stands for a claim that this release cannot read, which every playbook leaves alone.
    UNKNOWN = "unknown"


KNOWN_PURPOSES = [purpose for purpose in Purpose if purpose != Purpose.UNKNOWN]
# The playbook that finishes a claim.
PLAYBOOKS = {
    Purpose.UPGRADE: "upgrade",
    Purpose.MAINTAIN: "maintain",
    Purpose.REPAIR: "repair",
    Purpose.REMOVE: "remove",
    Purpose.ACCEPT: "accept",
    Purpose.REBOOT: "site",
}
# Each completes the sentence "The Node is ...".
DESCRIPTIONS = {
    Purpose.UPGRADE: "in the upgrade's phase {phase}",
    Purpose.MAINTAIN: "in the maintenance's phase {phase}",
    Purpose.REPAIR: "in the repair's phase {phase}",
    Purpose.REMOVE: "being removed",
    Purpose.ACCEPT: "being tested by accept",
    Purpose.REBOOT: "being rebooted by site",
    Purpose.UNKNOWN: "in the phase {phase} of a claim that a later release wrote, or that is damaged",
}


@dataclass(frozen=True)
class Acceptance:
    """What `accept` has begun on a node."""

    level: str
    # Why the node was closed then, if it was. The tests say nothing of a reason that has come since.
    closed_for: str


@dataclass(frozen=True)
class ClaimRecord:
    """The annotation npuops.ascend/upgrade: all that the next run needs to resume."""

    host: str = ""
    previous: PreviousVersions = field(default_factory=PreviousVersions)
    # Whether the run has begun to change the node, which may then differ from `previous`.
    touched: bool = False
    # None if the run recorded none.
    target: TargetVersions | None = None
    # The process that has or last had the Node, whether it still works on it, and a count that shows it to be alive.
    run: str = ""
    active: bool = False
    heartbeat: int = 0
    # The boot id from before a reboot that is under way.
    old_boot: str | None = None
    reason: str = ""
    # Why the rollback began. `reason` may since have become why that failed.
    rollback_reason: str = ""
    purpose: Purpose = Purpose.UPGRADE
    maintenance: Maintenance | None = None
    # The name of the user's file of after tasks, until they have run. It is only shown, and never opened.
    after_tasks: str = field(default="", metadata=wire.OMIT_IF_EMPTY)
    acceptance: Acceptance | None = field(default=None, metadata=wire.OMIT_IF_EMPTY)


@dataclass(frozen=True)
class Owner:
    """Who has a claim. It changes whenever a run takes or releases the node."""

    run: str = ""
    active: bool = False


def phase_of(node: Json) -> str:
    return kube_nodes.labels(node).get(CLAIM_LABEL, "")


def record_of(node: Json) -> ClaimRecord | None:
    """Read the Node's claim. One that we do not understand has the purpose UNKNOWN, so that it stops only its node."""
    if dig(node, "metadata", "annotations", PREFIX + ANNOTATION) is None:
        return None
    with contextlib.suppress(AscendError, ValueError, TypeError, AttributeError):
        if found := kube_nodes.annotation(node, ANNOTATION):
            # A host's own claim reaches the bastion verbatim, so its text is made harmless here.
            text = outside_text.clean_json(json.dumps(with_rollback_reason(found)).encode())
            return wire.load(ClaimRecord, json.loads(text))
    return ClaimRecord(purpose=Purpose.UNKNOWN)


def purpose_of(node: Json) -> Purpose:
    purpose, phase = (record_of(node) or ClaimRecord()).purpose, phase_of(node)
    if purpose == Purpose.UNKNOWN or phase not in ("", *Phase):
        return Purpose.UNKNOWN
    return Purpose.REMOVE if phase == Phase.REMOVING else purpose


def reason_of(node: Json) -> str:
    return (record_of(node) or ClaimRecord()).reason


def is_host(node: Json) -> bool:
    """Return whether this is a host with no cluster, which `claim_store.as_node` has given the shape of a Node."""
    return node.get("kind") == "Host"


def lacks_cordon(node: Json) -> bool:
    """Return whether the Node is closed, and someone has lifted its cordon."""
    is_cordoned = is_host(node) or dig(node, "spec", "unschedulable")
    return bool(service_record.of(node).closed) and not is_cordoned


def is_claimed_for_other_than(node: Json, *purposes: Purpose) -> bool:
    # A host has no cordon to lift, so a reboot that a killed `site` has left there needs no finishing.
    ignored = [*purposes, Purpose.REBOOT] if is_host(node) else purposes
    return kube_nodes.is_claimed(node) and purpose_of(node) not in ignored


def is_held(node: Json) -> bool:
    """Return whether the node has a claim, for any purpose, that must be finished or given up."""
    return is_claimed_for_other_than(node)


def advice(purpose: Purpose, host: str) -> str:
    """Return the commands that finish or give up the claim that a run has left on a host."""
    if purpose == Purpose.UNKNOWN:
        return UNKNOWN_CLAIM_FIX
    if purpose == Purpose.REPAIR and host:
        finish = commands.on(host, "repair", ascend_allow_reset=True)
        abandon = commands.on(host, "upgrade", ascend_upgrade_abandon=True)
        return f"Run {finish} to go on with it, which names any other opt-in that it needs, or {abandon} to give it up."
    abandoned_by = "maintain" if purpose == Purpose.MAINTAIN else "upgrade"
    return commands.finish_or_give_up(PLAYBOOKS[purpose], host, abandoned_by)


def shown_phase(phase: str, is_standalone: bool) -> str:
    """Return a phase's name for messages. A host with no cluster stores the same phases, but has no cordon."""
    return "claimed" if is_standalone and phase == Phase.CORDONED else phase


def describe_claim(node: Json) -> str:
    """Complete the sentence "The Node is ..." for a claimed node."""
    return DESCRIPTIONS[purpose_of(node)].format(phase=shown_phase(phase_of(node), is_host(node)))


def recorded_host(node: Json) -> str:
    """Return the inventory name under which the node was claimed or closed."""
    return (record_of(node) or ClaimRecord()).host or service_record.of(node).host or kube_nodes.name_of(node)


def refusal(node: Json, host: str) -> AscendError:
    """Return the error for a node that is claimed. `host` is its name in today's inventory, which the claim's may not be."""
    kind = "host" if is_host(node) else "Node"
    return AscendError(f"The {kind} is {describe_claim(node)}.", advice(purpose_of(node), host))


def owner_of(node: Json) -> Owner:
    record = record_of(node)
    return Owner(record.run, record.active) if record else Owner()
