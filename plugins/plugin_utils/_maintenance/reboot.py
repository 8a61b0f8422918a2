"""Reboot a node without harming work: only when allowed, cordoned, empty, and control-plane nodes one at a time."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from ...module_utils._base.errors import AscendError, NodeUnusable, short_list
from ...module_utils._node import standalone
from .._core.data import Json, dig
from .._core.host import Host
from .._core.store import Lock, Slot
from .._core.waiting import wait_aloud
from .._kube import nodes, resources
from .._kube.client import NODE, ApiError, Cluster
from .._kube.cordon import lift_reboot_cordon
from .._kube.credentials import NoKubeconfig
from .._kube.node_list import Machine, Nodes
from .._kube.nodes import is_control_plane
from .._kube.objects import Objects, connect
from .._usage import activity
from .._usage.activity import is_work, pods_on
from .._usage.outside import NEVER_STOPPED, Outside
from . import ledger as ledgers
from .claim import Claim, NoRoom
from .claim_record import ClaimRecord, Phase, Purpose, purpose_of
from .ledger import Ledger, NodeLedger
from .vacate import Consent, Halt, Vacating

READY_SECONDS = 900
# One for a driver that cannot start without, one for its rebuild if another kernel came up, and one for its firmware.
MOST_REBOOTS = 3
# The host whose reboot has failed. Lasts until the process ends.
FAILED_ON = Slot("reboot-failed", str)
CONTROL_PLANE = Lock("control-plane-reboot")


def await_return(host: Host, cluster: Cluster | None, name: str, old_boot: str) -> None:
    if cluster is None:
        host.run(standalone.await_boot, READY_SECONDS)
        return
    # A staged driver holds the kubelet back until the chips have started.
    seconds = READY_SECONDS + host.settings.npu_driver_chip_wait

    def is_back() -> bool:
        # The API server may have been on that very node.
        with contextlib.suppress(ApiError):
            node = cluster.get(NODE, name) or {}
            return nodes.is_ready(node) and dig(node, "status", "nodeInfo", "bootID") != old_boot
        return False

    if not wait_aloud(host.say, "the Node to be Ready", is_back, seconds):
        raise AscendError(
            f"The Node is not Ready {seconds} s after its reboot.", "See the kubelet's log.", "It stays cordoned."
        )


def _reboot_until_settled(
    host: Host, cluster: Cluster | None, name: str, is_another_needed: Callable[[], bool]
) -> None:
    for _attempt in range(MOST_REBOOTS):
        old_boot = activity.of(host).boot_id
        host.say("rebooting")
        host.reboot()
        if cluster or not host.settings.ascend_kubernetes:
            await_return(host, cluster, name, old_boot)
        if not is_another_needed():
            return


def _claimed(host: Host, claim: Claim, consent: Consent, is_another_needed: Callable[[], bool]) -> str:
    try:
        Vacating(host, claim, consent).empty(reboot=True)
    except Halt as halt:
        claim.release(None, f"It is deferred: {halt}")
        return str(halt)
    claim.enter(Phase.REBOOTING)
    _reboot_until_settled(host, claim.cluster, claim.name, is_another_needed)
    claim.release(None)
    return ""


def _under_claim(host: Host, ledger: Ledger, is_another_needed: Callable[[], bool]) -> str:
    """Claim, empty and reboot the node. Return why that is deferred, or the empty string."""
    consent = Consent(host.settings.ascend_allow_eviction, 0, "Set ascend_allow_eviction to evict them.")
    work, now = list(filter(is_work, pods_on(ledger.cluster, ledger.name))), activity.of(host)
    if outsiders := Outside.of(host.settings, now).sort(now.holders, reboot=True)[0]:
        return f"it runs {short_list(outsiders)}. {NEVER_STOPPED}"
    if work and not consent.evict:
        return f"it runs {short_list([resources.title(pod) for pod in work])}. {consent.fix}"
    if host.check_mode:
        return ""
    claim, boot_id = Claim(ledger), now.boot_id
    try:
        claim.acquire_without_limit(ClaimRecord(host.name, purpose=Purpose.REBOOT), Phase.CORDONED, Purpose.REBOOT)
    except NoRoom as error:
        return f"{error.detail} {error.fix}"
    try:
        with claim.kept_alive():
            # The run that we waited for may have rebooted it.
            if activity.of(host).boot_id != boot_id and not is_another_needed():
                claim.release(None)
                return ""
            return _claimed(host, claim, consent, is_another_needed)
    except Exception as error:
        with contextlib.suppress(AscendError, NodeUnusable):
            claim.leave_cordoned(Phase.FAILED, str(error))
        raise


def give_back(objects: Objects, node: Json) -> None:
    """End the reboot of a node that serves again, if the run that began it could not."""
    host, name = objects.host, nodes.name_of(node)
    if nodes.is_mid_upgrade(node) and purpose_of(node) == Purpose.REBOOT:
        claim = Claim(NodeLedger(objects.cluster, name))
        if host.check_mode or claim.acquire_if_orphaned(Purpose.REBOOT):
            if not host.check_mode:
                claim.release(None)
            host.show_change(f"Node {name}", "claimed for a reboot", "given back")
    lift_reboot_cordon(objects, node)


def _outside_cluster(host: Host, is_another_needed: Callable[[], bool]) -> str:
    now = activity.of(host)
    if now.sandboxes:
        return "it runs Pods, and without its cluster's kubeconfig it cannot be cordoned"
    if outsiders := Outside.of(host.settings, now).sort(now.holders, reboot=True)[0]:
        return f"it runs {short_list(outsiders)}. {NEVER_STOPPED}"
    if not host.check_mode:
        _reboot_until_settled(host, None, "", is_another_needed)
    return ""


def is_allowed(host: Host) -> bool:
    """If it is not, warn of the reason."""
    if not host.settings.ascend_allow_reboot:
        host.warn(
            f"{host.name} needs a reboot, and does not pass until it has had one. ascend_allow_reboot lets site do it."
        )
        return False
    if failed := FAILED_ON.get(host.store):
        host.warn(f"{host.name} is not rebooted, because the reboot of {failed} failed.")
        return False
    return True


def reboot(host: Host, machine: Machine, is_another_needed: Callable[[], bool]) -> bool:
    """Return False if it is deferred. `is_another_needed` does the work that follows each boot."""
    node, ledger = None, None if host.settings.ascend_kubernetes else ledgers.of(host, host.name)
    with contextlib.suppress(NoKubeconfig):
        if ledger is None and (node := Nodes(connect(host)).find(machine)):
            ledger = ledgers.of(host, nodes.name_of(node))
    try:
        with CONTROL_PLANE.held(host.store) if node and is_control_plane(node) else contextlib.nullcontext():
            obstacle = (
                _under_claim(host, ledger, is_another_needed) if ledger else _outside_cluster(host, is_another_needed)
            )
    except Exception:
        FAILED_ON.put(host.store, host.name)
        raise
    if obstacle:
        host.warn(f"The reboot of {host.name} is deferred: {obstacle.rstrip('.')}.")
    else:
        host.show_change("boot", "waiting for a reboot", "rebooted")
    return not obstacle
