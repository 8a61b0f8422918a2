"""What a run has found out about each node, which the report puts together."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ...module_utils._base.check import FAIL, UNKNOWN, Check
from ...module_utils._base.errors import AscendError, NodeUnreachable, NodeUnusable, Problem, as_ascend_error
from .._core.host import Host
from .._core.problems import Refused
from .._core.store import Slot
from .._data import Json
from .._kube.node_list import Machine

# The checks under which an error is reported.
PLAN_REFUSED = Check("node.preflight", FAIL, "")
CHANGE_FAILED = Check("node.run", FAIL, "")
CHECK_FAILED = Check("node.run", UNKNOWN, "")


@dataclass
class Part:
    """One role's findings."""

    checks: list[Check] = field(default_factory=list)
    cluster_checks: list[Check] = field(default_factory=list)
    # Not checked, because the run is in check mode and has only planned its changes.
    is_planned: bool = False
    chips: list[Json] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)


@dataclass
class NodeOutcome:
    # The name of the play that last planned or checked the host.
    play: str = ""
    machine: Machine | None = None
    errors: list[Check] = field(default_factory=list)
    # By the role's name.
    parts: dict[str, Part] = field(default_factory=dict)
    # Why the host must fail, or the empty string. None until the report or the upgrade's summary has judged it.
    complaint: str | None = None
    is_standalone: bool = False
    # The roles whose last plan had something to do.
    to_change: list[str] = field(default_factory=list)


# By host. A part lasts until its role is planned or checked again; the rest, until any role is.
OUTCOME = Slot("outcome", NodeOutcome)


def of(host: Host, name: str) -> NodeOutcome:
    return OUTCOME.get(host.store, name) or NodeOutcome()


@contextlib.contextmanager
def edited(host: Host, name: str) -> Iterator[NodeOutcome]:
    found = of(host, name)
    yield found
    OUTCOME.put(host.store, found, name)


def begin(host: Host, roles: list[str], outdated: Sequence[str] = ()) -> None:
    """Start these roles afresh, and forget what the `outdated` ones have found."""
    with edited(host, host.name) as found:
        found.play, found.errors, found.complaint = host.play_name, [], None
        found.is_standalone = not host.settings.ascend_kubernetes
        found.parts = {role: part for role, part in found.parts.items() if role not in outdated}
        found.parts |= {role: Part() for role in roles}


def note_plan(host: Host, planned: list[str], to_change: list[str]) -> None:
    with edited(host, host.name) as found:
        found.to_change = [role for role in found.to_change if role not in planned] + to_change


def record(host: Host, role: str, machine: Machine, part: Part) -> None:
    with edited(host, host.name) as found:
        found.machine, found.parts[role] = machine, part


def batch(host: Host) -> dict[str, NodeOutcome]:
    """The hosts that the play is working on now.

    Once a run_once task has failed and been rescued, Ansible's own list lacks all hosts but one, though they go on.
    So a host after that one also counts, if this play has begun with it and no report has judged it yet.
    """
    listed = set(host.batch())
    found = {
        name: of(host, name) for name in itertools.dropwhile(lambda name: name not in listed, host.reached_hosts())
    }
    return {
        name: entry
        for name, entry in found.items()
        if name in listed or (entry.play == host.play_name and entry.complaint is None)
    }


def hosts_with(host: Host, role: str) -> dict[str, NodeOutcome]:
    """The hosts of the batch that the role has been run for."""
    return {name: found for name, found in batch(host).items() if role in found.parts}


def in_cluster(host: Host, role: str) -> dict[str, NodeOutcome]:
    """Those of them that belong to a cluster."""
    return {name: found for name, found in hosts_with(host, role).items() if not found.is_standalone}


def as_checks(kind: Check, caught: AscendError | OSError) -> list[Check]:
    error = as_ascend_error(caught)
    errors = error.errors if isinstance(error, Refused) else [error]
    return [replace(kind, detail=entry.detail_with_impact, fix=entry.fix) for entry in errors]


def add_rescued(host: Host, problem: Problem) -> None:
    """Record the failure that a playbook has rescued, unless its task has done so."""
    with edited(host, host.name) as found:
        found.errors = found.errors or [replace(CHANGE_FAILED, detail=problem.detail, fix=problem.fix)]
        found.complaint = None


@contextlib.contextmanager
def recording(host: Host, kind: Check) -> Iterator[None]:
    """An error goes on up, and also into the report, as a check like `kind`."""
    try:
        yield
    except (AscendError, OSError, NodeUnusable) as error:
        with edited(host, host.name) as found:
            if isinstance(error, NodeUnusable):
                what = "cannot be reached" if isinstance(error, NodeUnreachable) else "cannot be used"
                found.errors = [Check("node.reachable", UNKNOWN, f"The node {what}: {error}", "Check SSH and sudo.")]
            else:
                found.errors = as_checks(kind, error)
        raise
