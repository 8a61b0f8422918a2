"""Reboot a node for `site`: only when allowed, cordoned and drained, and control-plane nodes one at a time."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from .._chips.usage.questions import boot_id_of, question
from .._core import change_plan, long_steps
from .._core.host import Host
from .._core.long_steps import Paused
from .._core.store import Lock, Slot
from .._data import Json
from .._kube import eviction, nodes
from .._kube.cordon import lift_reboot_cordon
from .._kube.node_list import Machine
from .._kube.nodes import is_control_plane
from .._kube.objects import Objects, connect
from . import held_sharing, membership, occupancy
from .claim import NoRoom
from .claim_record import Phase, Purpose, purpose_of
from .claim_store import ClaimStore, HostClaimStore, NodeClaimStore
from .drain import CannotProceed, Drainer, DrainPolicy
from .occupancy import Occupancy
from .ownership import claimed, without_limit

# One for a driver that cannot start without, one for its rebuild if another kernel came up, and one for its firmware.
MAX_REBOOTS = 3
# The host whose reboot has failed. Lasts until the process ends.
FAILED_ON = Slot("reboot-failed", str)
CONTROL_PLANE = Lock("control-plane-reboot")


@dataclass
class Progress:
    """How far a node's reboots have come."""

    # Its Node's name. It is empty if the claim is stored on the host.
    node: str
    # The id of the boot in which the run found it, and then of each boot that the run has ended.
    planned_boot: str
    ended_boots: list[str] = field(default_factory=list)


# By host. Lasts until its next reboot begins.
PROGRESS = Slot("reboot-progress", Progress)


def _reboot_once(host: Host, drainer: Drainer, progress: Progress) -> None:
    drainer.drain(question(host, reboot=True))
    drainer.claim.enter(Phase.REBOOTING)
    drainer.claim.mark_touched()
    progress.ended_boots.append(boot_id_of(host))
    PROGRESS.put(host.store, progress, host.name)
    host.say("rebooting")
    drainer.reboot(progress.ended_boots[-1])


def _reboot_until_settled(host: Host, drainer: Drainer, is_another_needed: Callable[[], bool]) -> None:
    progress = PROGRESS.require(host.store, host.name)
    long_steps.collect(host)
    # The run that we waited for may have rebooted it.
    if not progress.ended_boots and (boot_id_of(host) == progress.planned_boot or is_another_needed()):
        _reboot_once(host, drainer, progress)
    while progress.ended_boots:
        drainer.claim.orchestrator.await_return(host, progress.ended_boots[-1])
        if not is_another_needed() or len(progress.ended_boots) == MAX_REBOOTS:
            return
        _reboot_once(host, drainer, progress)


def _policy(host: Host) -> DrainPolicy:
    settings = host.settings
    fix = "Set ascend_allow_eviction to evict them."
    return DrainPolicy(settings.ascend_allow_eviction, 0, fix, settings.ascend_allow_data_loss)


def _obstacle(host: Host, store: ClaimStore, found: Occupancy) -> str:
    """Return why the node's workloads defer its reboot, or the empty string."""
    if found.outside.pods and not store.cluster:
        return f"it runs {found.jobs}, and without its cluster's kubeconfig it cannot be cordoned"
    if obstacle := _policy(host).obstacle(found):
        return f"it runs {found.jobs}. {obstacle}"
    return ""


def _store_of(host: Host, node: Json | None) -> ClaimStore:
    return NodeClaimStore(connect(host), nodes.name_of(node)) if node else HostClaimStore(host)


def _under_claim(host: Host, store: ClaimStore, is_another_needed: Callable[[], bool]) -> str:
    """Claim, drain and reboot the node. Return why that is deferred, or the empty string."""
    try:
        with claimed(host, store, without_limit(host, Purpose.REBOOT)) as claim:
            try:
                _reboot_until_settled(host, Drainer(host, claim, _policy(host)), is_another_needed)
            except CannotProceed as stop:
                claim.release(None, f"It is deferred: {stop}")
                return str(stop)
            # The next check of the node fails if this does.
            held_sharing.put_back(host, claim.cluster, claim.name)
            claim.release(None)
    except NoRoom as error:
        return f"{error.detail} {error.fix}"
    return ""


def _unless_busy(host: Host, store: ClaimStore, is_another_needed: Callable[[], bool]) -> str:
    """Reboot the node, or in check mode plan that. Return why it is deferred, or the empty string."""
    PROGRESS.put(host.store, Progress(store.name if store.cluster else "", boot_id_of(host)), host.name)
    found = occupancy.look(host, store.orchestrator, question(host, reboot=True))
    if obstacle := _obstacle(host, store, found):
        return obstacle
    if not host.check_mode:
        return _under_claim(host, store, is_another_needed)
    if losses := eviction.describe_data_loss(found.work):
        host.warn(losses)
        change_plan.reboot(host, losses)
    if found.work:
        change_plan.reboot(host, f"Is drained before its reboot, which evicts {', '.join(found.job_names)}.")
    return ""


def release_orphaned_claim(objects: Objects, node: Json) -> None:
    """Release a node that works again after its reboot, if the run that began the reboot was killed."""
    host, name = objects.host, nodes.name_of(node)
    is_due = nodes.is_claimed(node) and purpose_of(node) == Purpose.REBOOT
    if is_due and not host.check_mode:
        with claimed(
            host, NodeClaimStore(objects.cluster, name), lambda claim: claim.acquire_if_orphaned(Purpose.REBOOT)
        ) as claim:
            if is_due := claim.is_taken:
                claim.release(None)
    if is_due:
        host.show_change(f"Node {name}", "claimed for a reboot", "released")
        change_plan.change_in_cluster(host, "Release the claim of a finished reboot, and uncordon", name)
    lift_reboot_cordon(objects, node)


def is_allowed(host: Host) -> bool:
    """Return whether `site` may reboot the node, and warn of the reason if not."""
    if not host.settings.ascend_allow_reboot:
        host.warn(
            f"{host.name} needs a reboot, and does not pass until it has had one. ascend_allow_reboot lets site do it."
        )
        change_plan.defer(host, "The reboot that it needs, since ascend_allow_reboot is not set.")
        return False
    if failed := FAILED_ON.get(host.store):
        host.warn(f"{host.name} is not rebooted, because the reboot of {failed} failed.")
        change_plan.defer(host, f"The reboot, since that of {failed} failed.")
        return False
    return True


def reboot(host: Host, machine: Machine, is_another_needed: Callable[[], bool]) -> bool:
    """Reboot the node. Return False if that is deferred. `is_another_needed` does the work that follows each boot."""
    node = membership.node_of(host, machine)
    goes_singly = node is not None and is_control_plane(node)
    with _noting_failure(host), CONTROL_PLANE.held(host.store) if goes_singly else contextlib.nullcontext():
        obstacle = _unless_busy(host, _store_of(host, node), is_another_needed)
    return _report(host, obstacle)


def go_on(host: Host, is_another_needed: Callable[[], bool]) -> bool:
    """Finish what `reboot` has paused."""
    name = PROGRESS.require(host.store, host.name).node
    with _noting_failure(host):
        store = NodeClaimStore(connect(host), name) if name else HostClaimStore(host)
        obstacle = _under_claim(host, store, is_another_needed)
    return _report(host, obstacle)


@contextlib.contextmanager
def _noting_failure(host: Host) -> Iterator[None]:
    """Let no other node begin its reboot after an error in the block."""
    try:
        yield
    except Paused:
        raise
    except Exception:
        FAILED_ON.put(host.store, host.name)
        raise


def _report(host: Host, obstacle: str) -> bool:
    if obstacle:
        host.warn(f"The reboot of {host.name} is deferred: {obstacle.rstrip('.')}.")
        change_plan.defer(host, f"The reboot, since {obstacle.rstrip('.')}.")
    else:
        host.show_change("boot", "waiting for a reboot", "rebooted")
        change_plan.reboot(host, "Reboots.")
    return not obstacle


def add_possible_to_plan(host: Host, machine: Machine, announcement: str) -> None:
    """Add a reboot that the driver may need to the plan, with what it would evict, or why it would be deferred."""
    store = _store_of(host, membership.node_of(host, machine))
    found = occupancy.look(host, store.orchestrator, question(host, reboot=True))
    if obstacle := _obstacle(host, store, found):
        change_plan.defer(host, f"The reboot, if the driver needs one, since {obstacle.rstrip('.')}.")
        return
    change_plan.reboot(host, announcement)
    if losses := eviction.describe_data_loss(found.work):
        change_plan.reboot(host, f"If it reboots: {losses}")
    if found.work:
        change_plan.reboot(host, f"If it reboots, it is drained first, which evicts {', '.join(found.job_names)}.")
