"""The checks just before the first change to a node. By then every host of the batch has been inspected."""

from __future__ import annotations

from ...module_utils._base.errors import AscendError, Problem
from ...module_utils._base.str_enum import StrEnum
from .._claims import claim_record, claim_store, membership
from .._claims.claim_record import Purpose
from .._core.host import Host
from .._core.store import Slot
from .._data import dig
from .._kube.client import NODE, ApiError, Cluster
from .._kube.node_list import Machine, Nodes
from .._kube.nodes import CLAIMED
from .._kube.objects import connect
from .shared import duplicate_hosts, gate, npu_inspection
from .shared.registry import every_role


class Stage(StrEnum):
    """Who made the host's last plan, or that the host has passed these checks since."""

    PLANNED_BY_SITE = "site"
    PLANNED_BY_ROLE = "role"
    PASSED = "passed"


# By host. Lasts until the next plan.
STAGE = Slot("guard-stage", Stage)
# The boot ids of the cluster's Nodes, so that a fleet's hosts need one list between them. Lasts until the process ends.
BOOT_IDS = Slot("guard-boot-ids", list)
# Why the API server cannot be reached at all, so that only one host waits for it. Lasts until any host's next plan.
UNREACHABLE = Slot("guard-unreachable", Problem)


def arm(host: Host, is_site: bool) -> None:
    """Make the host's next change run these checks first. Each new plan calls this."""
    STAGE.put(host.store, Stage.PLANNED_BY_SITE if is_site else Stage.PLANNED_BY_ROLE, host.name)
    UNREACHABLE.forget(host.store)
    gate.forget(host)


def _connect(host: Host) -> Cluster:
    """Connect to the cluster. If it is unreachable for one host, the others get the same error without waiting."""
    if problem := UNREACHABLE.get(host.store):
        raise problem.as_error()
    cluster = connect(host)
    try:
        cluster.refuse_if_old()
    except ApiError as error:
        if error.status == 0:
            UNREACHABLE.put(host.store, error.as_problem())
        raise
    return cluster


def _require_member(host: Host, cluster: Cluster, machine: Machine) -> None:
    """Raise if the node has joined a cluster, and not this one."""

    def list_boot_ids() -> list[str]:
        return [dig(node, "status", "nodeInfo", "bootID") for node in cluster.each(NODE)]

    with BOOT_IDS.held(host.store):
        if (boot_ids := BOOT_IDS.get(host.store)) is None:
            BOOT_IDS.put(host.store, boot_ids := list_boot_ids())
    if machine.identity.boot_id in boot_ids:
        return
    nodes = Nodes(cluster)
    if nodes.find(machine) is None and membership.has_joined(host):
        raise nodes.why_not_found(machine)


def _error_from_cluster(host: Host, machine: Machine, is_site: bool) -> AscendError | None:
    """Return an error if the Node is another machine, or is claimed for anything but a reboot."""
    cluster = _connect(host)
    nodes = Nodes(cluster, only=machine.node_name) if machine.node_name else Nodes(cluster, labelled=CLAIMED)
    node = nodes.find(machine)
    if node is None and machine.node_name in nodes.by_name:
        return Nodes(cluster).why_not_found(machine)
    if node is None and is_site and not membership.is_skipped(host):
        _require_member(host, cluster, machine)
    if node and claim_record.is_claimed_for_other_than(node, Purpose.REBOOT):
        return claim_record.refusal(node, host.name)
    return None


def _close_if_new(host: Host, machine: Machine, is_site: bool) -> None:
    if npu_inspection.PLANNED_FROM.get(host.store, host.name) is None:
        return
    if not host.settings.ascend_kubernetes:
        gate.close_host_before_change(host)
    elif not membership.is_skipped(host):
        with membership.asking_cluster(host, is_site, needs_cluster=is_site and host.runs_tag("cluster")):
            gate.close_node_before_change(host, _connect(host), machine)


def before_change(host: Host) -> None:
    """Raise if the node must not be changed.

    That is so if it is in the inventory twice, is claimed, or its cluster cannot be asked, or if a role finds
    a problem with the fleet as a whole.
    """
    machine, stage = duplicate_hosts.machine_of(host), STAGE.get(host.store, host.name)
    if machine is None or stage == Stage.PASSED:
        return
    error, is_site = duplicate_hosts.error_for(host, host.name), stage == Stage.PLANNED_BY_SITE
    if not host.settings.ascend_kubernetes:
        claimed = claim_store.HostClaimStore(host).read()
        error = error or (claim_record.refusal(claimed, host.name) if claim_record.is_held(claimed) else None)
    elif not error:
        with membership.asking_cluster(host, is_site, needs_cluster=is_site and host.runs_tag("cluster")):
            error = _error_from_cluster(host, machine, is_site)
    if error:
        raise error
    for role in every_role():
        role.check_before_change(host)
    _close_if_new(host, machine, is_site)
    STAGE.put(host.store, Stage.PASSED, host.name)
