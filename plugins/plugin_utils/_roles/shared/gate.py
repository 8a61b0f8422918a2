"""Keep a node that `site` sets up for the first time closed until it is verified or, if that is required, accepted."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ....module_utils._base import commands
from ....module_utils._chips.in_use import Question, Use
from ....module_utils._chips.usage import Usage
from ....module_utils._vendor.buses import KNOWN_CHIPS
from ..._chips.usage import activity
from ..._chips.usage.questions import usage_of
from ..._claims import closing, occupancy, service_record
from ..._claims.claim_store import ClaimStore, HostClaimStore, NodeClaimStore
from ..._claims.service_record import Closed, ServiceRecord
from ..._core import change_plan
from ..._core.host import Host
from ..._core.store import Slot
from ..._data import Json, dig
from ..._kube import daemon_set, resources
from ..._kube import nodes as kube_nodes
from ..._kube.client import Cluster, is_ours
from ..._kube.node_list import Machine, Nodes
from ..._kube.objects import connect
from .npu_inspection import planned_from
from .npu_verification import Verified

WAITS_FOR_SITE = "It is new, and site has not verified it yet"
WAITS_FOR_ACCEPT = "It is new, and accept has not passed yet"


@dataclass(frozen=True)
class BareNodes:
    """The Nodes that had neither our label nor chips on offer when the run made its first change."""

    names: list[str]
    # By boot id, those on which someone else's device plugin only waits for the driver.
    under_other_plugin: dict[str, str]


# Lasts until any host's next plan.
BARE = Slot("gate-bare-nodes", BareNodes)
# By host, the Node that this run has closed before the driver's install. Lasts until the host's next plan.
CLOSED_EARLY = Slot("gate-closed-early", str)


def forget(host: Host) -> None:
    BARE.forget(host.store)
    CLOSED_EARLY.forget(host.store, host.name)


def is_site(host: Host) -> bool:
    """Return whether the run is `site`. A user's own playbook may never verify the node, and so would leave it closed."""
    return bool(host.variable("__ascend_playbook") == "site")


def _is_bare(node: Json) -> bool:
    return not kube_nodes.is_labelled(node) and not any(resources.offered(node, "capacity").values())


def _find_bare_nodes(cluster: Cluster) -> BareNodes:
    bare = {name: node for name, node in Nodes(cluster).by_name.items() if _is_bare(node)}
    has_other_plugin = bool(bare) and not all(map(is_ours, daemon_set.existing(cluster)))
    pods = activity.pods_by_node(cluster, set(bare), daemon_set.is_plugin) if has_other_plugin else {}
    return BareNodes(list(bare), {dig(bare[name], "status", "nodeInfo", "bootID"): name for name in pods})


def _is_in_use(store: ClaimStore, usage: Usage) -> bool:
    """Return whether the chips are known to have work. A container that is only privileged is none."""
    return occupancy.of(Question(ignored_containers=["*"]), usage, store.orchestrator.pods()).use == Use.BUSY


def _hold_off_daemons(store: ClaimStore) -> None:
    # Reading a host's record would cost a module, and a host has no DaemonSets.
    closure = service_record.of(store.read() or {}).closed if isinstance(store, NodeClaimStore) else None
    if closure and closure.holds_off_daemons:
        store.orchestrator.hold_off_chip_daemons()


def _owing_acceptance(record: ServiceRecord) -> ServiceRecord:
    closure = record.closed
    if closure is None or closure.state not in (Closed.NEW, Closed.QUARANTINED):
        return record
    reason = WAITS_FOR_ACCEPT if closure.reason == WAITS_FOR_SITE else closure.reason
    return replace(record, closed=replace(closure, reason=reason, needs_acceptance=True))


def _close(host: Host, store: ClaimStore, host_name: str, needs_acceptance: bool) -> None:
    def closed(record: ServiceRecord) -> ServiceRecord:
        closure = record.closed or service_record.following(None, Closed.NEW, WAITS_FOR_SITE, "site")
        record = replace(record, host=host_name, closed=closure)
        return _owing_acceptance(record) if needs_acceptance else record

    until = "accept has passed" if needs_acceptance else "it is verified"
    if host.check_mode:
        change_plan.change_in_cluster(host, f"Close the new node until {until}", store.name)
        return
    if closing.update(store, closed):
        host.show_change(f"node {store.name}", "open", f"closed until {until}")
    else:
        # A run may have been killed just after it closed the node.
        _hold_off_daemons(store)
    if is_site(host) and not needs_acceptance and not host.runs_tag("verify"):
        host.warn(f"A new node stays closed until {commands.SITE} runs with its tag verify.")


def close_host_before_change(host: Host) -> None:
    """Record on a new host with no cluster that it waits for `accept`. Nothing can keep work off such a host."""
    if host.settings.ascend_accept_required and KNOWN_CHIPS.name not in planned_from(host).records:
        store = HostClaimStore(host)
        if not _is_in_use(store, usage_of(host)):
            _close(host, store, host.name, needs_acceptance=True)


def close_node_before_change(host: Host, cluster: Cluster, machine: Machine) -> None:
    """Close a new Node now if someone else's device plugin would offer its chips as soon as the driver runs."""
    required = bool(host.settings.ascend_accept_required)
    if not (is_site(host) or required):
        return
    bare = BARE.once(host.store, "", lambda: _find_bare_nodes(cluster))
    if name := bare.under_other_plugin.get(machine.identity.boot_id):
        store = NodeClaimStore(cluster, name)
        if not _is_in_use(store, usage_of(host)):
            _close(host, store, host.name, required)
            CLOSED_EARLY.put(host.store, name, host.name)


def has_closed_early(host: Host) -> bool:
    return CLOSED_EARLY.get(host.store, host.name) is not None


def open_without_driver(host: Host) -> None:
    """Open a node that was closed before an install which has failed, so that it takes Pods that need no chip."""
    store = NodeClaimStore(connect(host), CLOSED_EARLY.require(host.store, host.name))
    closing.update(store, _opened)


def close_before_label(host: Host, cluster: Cluster, verified: Verified, node: Json) -> None:
    """Close a new Node that is about to get our label, and with it a device plugin."""
    name, required = kube_nodes.name_of(node), bool(verified.accept_required)
    was_bare = not kube_nodes.is_labelled(node) and name in (BARE.get(host.store) or BareNodes([], {})).names
    if (is_site(host) or required) and (_is_bare(node) or was_bare):
        store = NodeClaimStore(cluster, name)
        if not _is_in_use(store, verified.result.usage if verified.result else Usage()):
            _close(host, store, verified.machine.host, required)


def _opened(record: ServiceRecord) -> ServiceRecord:
    return replace(record, closed=None) if record.state == Closed.NEW else record


def after_verification(
    host: Host, store: ClaimStore, record: ServiceRecord, verified: Verified, has_passed: bool
) -> None:
    """Open a new node that has passed, unless it must wait for `accept`. Only an explicit false waives that."""
    closure = record.closed
    if not (is_site(host) and closure and closure.state == Closed.NEW):
        return
    waits = closure.needs_acceptance if verified.accept_required is None else verified.accept_required
    if has_passed and not waits:
        host.show_change(f"node {store.name}", "closed", "open")
        change_plan.change_in_cluster(host, "Open the new node", store.name)
        if not host.check_mode:
            closing.update(store, _opened)
    elif not host.check_mode:
        if waits and not closure.needs_acceptance:
            closing.update(store, _owing_acceptance)
        # Some may have been added since the node was closed.
        _hold_off_daemons(store)
