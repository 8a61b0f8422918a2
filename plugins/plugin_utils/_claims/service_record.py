"""Read whether a node is closed, and which of its cards wait to be replaced. Nothing here makes a request.

Unlike a claim, this record belongs to no run. It lasts for days, and any playbook may claim the node meanwhile.
"""

from __future__ import annotations

import contextlib
import json
import time
from dataclasses import dataclass, field, replace

from ...module_utils._base import chip_names, commands, wire
from ...module_utils._base.errors import AscendError
from ...module_utils._base.str_enum import StrEnum
from .._data import Json, dig
from .._kube import nodes as kube_nodes
from .._kube.client import PREFIX
from .._report_folder import shapes
from .._text import outside_text
from .._text.times import age

ANNOTATION = "service"
# It repeats the record's state, for kubectl.
CLOSED_LABEL = f"{PREFIX}closed"
# The word in the cordon's annotation while the node is closed.
CORDON_REASON = "closed"
UNREADABLE = "Its service record is damaged, or was written by a later release."
UNREADABLE_FIX = (
    f"Update the collection. If no later release has run here, delete the Node's annotation {PREFIX}{ANNOTATION} "
    "or, with no cluster, the host's file /var/lib/npuops/ascend/service.json."
)


class Closed(StrEnum):
    NEW = "new"
    QUARANTINED = "quarantined"
    RESERVED = "reserved"
    # Never written. It stands for a record that this release cannot read, which nothing changes.
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Closure:
    """Why a node takes no new work. Its keys are public."""

    state: Closed
    reason: str
    # Seconds since 1970.
    since: int
    # The playbook that has closed it.
    playbook: str
    # The id of the run that waits for the node, if the reservation is to end with that run.
    run: str = field(default="", metadata=wire.OMIT_IF_EMPTY)
    # Only `accept` opens the node, unless the user waives that.
    needs_acceptance: bool = field(default=False, metadata=wire.OMIT_IF_EMPTY)
    # The level of `accept` that has rejected the node. A lower one does not open it.
    rejected_at: str = field(default="", metadata=wire.OMIT_IF_EMPTY)

    def __str__(self) -> str:
        if self.state == Closed.UNKNOWN:
            return self.reason
        word = "Closed" if self.state == Closed.NEW else self.state.capitalize()
        return f"{word} {age(self.since)} ago: {self.reason.rstrip('.')}."

    @property
    def holds_off_daemons(self) -> bool:
        """Whether the node is unproved, so that not even a DaemonSet may have its chips."""
        return self.state == Closed.NEW or self.needs_acceptance or bool(self.rejected_at)

    def how_to_open(self, host: str) -> str:
        """Return the sentence with the command that opens a new or a quarantined node."""
        if self.needs_acceptance or self.rejected_at:
            level = {"ascend_accept_level": self.rejected_at} if self.rejected_at == "burn-in" else {}
            return f"{commands.on(host, 'accept', **level)} tests it and opens it."
        command = commands.on(host, "site") if self.state == Closed.NEW else commands.open_node(host)
        return f"{command} verifies it and opens it."


def following(earlier: Closure | None, state: Closed, reason: str, playbook: str) -> Closure:
    """Return a closure that takes the place of an earlier one, and still owes what that owed to `accept`."""
    closure = Closure(state, reason, int(time.time()), playbook)
    if earlier is None:
        return closure
    since = earlier.since if earlier.state == state else closure.since
    return replace(closure, since=since, needs_acceptance=earlier.needs_acceptance, rejected_at=earlier.rejected_at)


@dataclass(frozen=True)
class Case:
    """A card that must be replaced. Its keys are public."""

    reason: str
    since: int
    # Each is empty if it is not known.
    serial: str
    physical_ids: list[int]
    # The path of the evidence archive, on the bastion that has run `repair`.
    evidence: str

    def __str__(self) -> str:
        chips = f" ({chip_names.several(self.physical_ids)})" if self.physical_ids else ""
        card = f"The card {self.serial}" if self.serial else "A card whose serial number is not known"
        evidence = f"Evidence: {self.evidence}" if self.evidence else "No evidence was saved."
        return f"{card}{chips} has waited {age(self.since)} to be replaced. {self.reason} {evidence}"


@dataclass(frozen=True)
class ServiceRecord:
    """The annotation npuops.ascend/service. It is false if the node is open and has no case."""

    # The node's name in the inventory. A node that is switched off cannot tell which Node it is.
    host: str = ""
    closed: Closure | None = None
    cases: list[Case] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.closed or self.cases)

    @property
    def state(self) -> Closed | None:
        return self.closed.state if self.closed else None


def of(node: Json) -> ServiceRecord:
    """Read the node's record. One that we do not understand counts as closed."""
    if dig(node, "metadata", "annotations", PREFIX + ANNOTATION) is None:
        return ServiceRecord()
    with contextlib.suppress(AscendError, ValueError, TypeError, AttributeError):
        if (found := kube_nodes.annotation(node, ANNOTATION)) and shapes.fits(ServiceRecord, found):
            # A host's own record reaches the bastion verbatim, so its text is made harmless here.
            return wire.load(ServiceRecord, json.loads(outside_text.clean_json(json.dumps(found).encode())))
    return ServiceRecord(closed=Closure(Closed.UNKNOWN, UNREADABLE, 0, ""))


def as_annotation(record: ServiceRecord) -> Json:
    """Return the annotations for a merge patch that stores the record, or deletes an empty one."""
    return kube_nodes.annotation_patch(ANNOTATION, wire.dump(record) if record else None)


def is_quarantined(node: Json) -> bool:
    return of(node).state == Closed.QUARANTINED


def is_new(node: Json) -> bool:
    return of(node).state == Closed.NEW


def must_not_serve(node: Json) -> bool:
    """Return whether the node is quarantined, or waits for `accept`."""
    closed = of(node).closed
    return bool(closed and (closed.state == Closed.QUARANTINED or closed.needs_acceptance))


def is_reserved(node: Json) -> bool:
    return of(node).state == Closed.RESERVED
