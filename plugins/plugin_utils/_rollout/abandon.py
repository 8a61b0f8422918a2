"""Give up a node's unfinished rollout. Its driver stays as it is, and it goes back into service only if it works."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._base import commands
from ...module_utils._base.errors import AscendError
from ...module_utils._node import acceptance, upgrade_record
from .._chips.health import chip_faults
from .._chips.health.plugin_view import PluginViews
from .._claims import closing, pending, service_record
from .._claims.claim import Claim
from .._claims.claim_record import Purpose
from .._claims.service_record import Closed
from .._core.host import Host
from .health_check import HealthResult, check_npus, expect_any_versions, failures_of_other_roles
from .node_errors import NODE_ERRORS, describe
from .progress import MaintainProgress
from .rollout_state import NodeState


@dataclass(frozen=True)
class Findings:
    # What the node has, what fails, and what was not tested.
    versions: str
    failures: str
    remark: str = ""
    has_bad_chip: bool = False


def _has_bad_chip(claim: Claim, health: HealthResult) -> bool:
    failed = {check.id for check in health.checks if check.is_bad}
    if failed & {"chips.health", "chips.bus"} or ("chips.visible" in failed and health.verified.chips):
        return True
    if "node.resources" in failed and claim.cluster:
        return bool(chip_faults.find(None, PluginViews(claim.cluster).of(claim.store.read() or {})))
    return False


def _examine(host: Host, claim: Claim) -> Findings:
    if not host.is_in("ascend_nodes"):
        return Findings("", failures_of_other_roles(host, claim.cluster, claim.name))
    health = check_npus(host, claim.cluster, claim.name, expect_any_versions(host))
    installed = health.verified.versions
    versions = (
        f"It has {installed.driver_mode} driver {installed.driver} and runtime {installed.runtime or 'none'}."
        if installed.driver
        else "It has no driver."
    )
    failures = health.failures or failures_of_other_roles(host, claim.cluster, claim.name)
    return Findings(versions, failures, health.remark, _has_bad_chip(claim, health))


def _fix(host: Host, found: Findings) -> str:
    if found.has_bad_chip:
        return f"a chip is bad, so see what {commands.on(host.name, 'repair')} finds"
    return f"fix it with {commands.on(host.name, 'site')}, or start afresh with {commands.on(host.name, 'remove')}"


def _stop_waiting_for_it(host: Host, claim: Claim) -> None:
    """Take the host out of its unfinished `maintain`.

    If it stayed due, every later job of the same name would skip the hosts that it has done once.
    """
    if maintenance := claim.record.maintenance:
        try:
            MaintainProgress.of(host).give_up(maintenance.job, host.name, set(host.group("all")))
        except AscendError as error:
            host.warn(f"Its rollout stays unfinished, so set ascend_maintain_afresh for the next. {describe(error)}")


def abandon(host: Host, claim: Claim) -> tuple[NodeState, str]:
    """Give up the claim. Return the node's state, and the summary's text for it."""
    host.changed, uncordon = True, commands.kubectl("uncordon", claim.name)
    stays = "It stays cordoned" if claim.cluster else "It is not fit for work"
    try:
        if obstacle := pending.obstacle(host, claim):
            claim.leave_cordoned(claim.phase, obstacle)
            return NodeState.FAILED, f"The claim is not given up. {obstacle} {stays}."
        _stop_waiting_for_it(host, claim)
        # Whatever the claim's purpose: that of `accept` is gone if the Node was deleted.
        host.run(acceptance.stop_tests)
        # The claim then has the cordon, and keeps it on a node that fails.
        closing.end_reservation(claim.store)
        claim.orchestrator.resume_daemons()
        host.run(upgrade_record.end)
        found = _examine(host, claim)
    except NODE_ERRORS as error:
        claim.orchestrator.resume_daemons()
        claim.hand_over()
        return NodeState.FAILED, (
            f"The claim is given up, and the node's state is not known. {describe(error)} "
            f"{stays}. The node may still have its own record: run this again when it answers."
        )
    then = f", and then run {uncordon}" if claim.cluster else "."
    closed = service_record.of(claim.store.read() or {}).closed
    if closed and closed.state in (Closed.NEW, Closed.QUARANTINED):
        then = f". Then {closed.how_to_open(host.name)}"
    if claim.record.purpose == Purpose.REPAIR and claim.cluster:
        # The node's checks pass a chip at Warning, whatever its code.
        claim.hand_over()
        look = commands.on(host.name, "repair")
        return (
            NodeState.ABANDONED,
            f"The claim is given up. {stays}, since a chip may be bad: see what {look} finds{then}",
        )
    if found.failures:
        claim.hand_over()
        message = f"{found.versions} {found.failures}".strip()
        return NodeState.FAILED, f"The claim is given up. {message} {stays}: {_fix(host, found)}{then}"
    claim.release(None, "It was given up.")
    service = closing.service_status(claim.store, host.name)
    return NodeState.ABANDONED, " ".join(filter(None, (found.versions, "It is verified.", found.remark, service)))
