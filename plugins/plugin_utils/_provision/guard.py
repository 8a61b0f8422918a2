"""The last look before a role's first change to a node, when every host of the batch has been inspected."""

from __future__ import annotations

from ...module_utils._base.errors import AscendError
from .._core.host import Host
from .._core.store import Slot
from .._domains import twins
from .._domains.registry import every_domain
from .._kube.client import TooOld
from .._kube.node_list import Machine, Nodes
from .._kube.nodes import CLAIMED
from .._kube.objects import connect
from .._maintenance import claim_record, ledger
from .._maintenance.claim_record import Purpose

# By host. It says that the last plan has passed. Lasts until the next plan.
PASSED = Slot("guard-passed", bool)
# Set once the API server has failed to answer, so that only one host waits for it. Lasts until the process ends.
NO_CLUSTER = Slot("guard-no-cluster", bool)


def arm(host: Host) -> None:
    PASSED.forget(host.store, host.name)


def _objection_of_cluster(host: Host, machine: Machine) -> AscendError | None:
    cluster = connect(host)
    cluster.refuse_if_old()
    nodes = Nodes(cluster, only=machine.node_name) if machine.node_name else Nodes(cluster, labelled=CLAIMED)
    node = nodes.find(machine)
    if node is None and machine.node_name in nodes.by_name:
        return Nodes(cluster).why_not_found(machine)
    return claim_record.refusal(node) if node and claim_record.is_claimed_for_other_than(node, Purpose.REBOOT) else None


def before_change(host: Host) -> None:
    """Refuse a twin, a wrong ascend_node_name, a Node that another playbook has claimed, and what the domains object to."""
    machine = twins.machine_of(host)
    if machine is None or PASSED.get(host.store, host.name):
        return
    objection = twins.complaint(host, host.name)
    if not host.settings.ascend_kubernetes:
        claimed = ledger.HostLedger(host).read()
        objection = objection or (claim_record.refusal(claimed) if ledger.holds_host(claimed) else None)
    elif not objection and not NO_CLUSTER.get(host.store):
        try:
            objection = _objection_of_cluster(host, machine)
        except TooOld:
            raise
        except AscendError:
            # The nodes' side needs no cluster. What is wrong with this one is in the report.
            NO_CLUSTER.put(host.store, True)
    if objection:
        raise objection
    for domain in every_domain():
        domain.check_before_change(host)
    PASSED.put(host.store, True, host.name)
