"""The part of the chips' sharing in the playbooks."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._base.check import Check
from ....module_utils._base.errors import AscendError
from ....module_utils._chips.sharing import SharingState, read_sharing
from ....module_utils._chips.sharing_state import RECORD
from ..._chips.health.slice_offers import Split, needs_restart, restart_plugin
from ..._core.calls import Answers, Call
from ..._core.host import Host
from ..._core.problems import Problems
from ..._core.store import Slot
from ..._kube import nodes as kube_nodes
from ..._kube.node_list import Machine, Nodes
from ..._kube.objects import Objects, connect
from ..._results import outcome
from ..._results.outcome import Part
from ..shared import duplicate_hosts, npu_verification
from ..shared.cluster_view import ClusterView
from ..shared.interface import DeferredChange, Planning, RemovalContext, Role
from . import checks, hami, sharing_plan, tasks
from .settings import SharingSettings
from .sharing_plan import SharingConfig


@dataclass(frozen=True)
class SharingTodo:
    set_up: bool = True


@dataclass(frozen=True)
class SharingHost:
    """What the tasks for the whole cluster need to know of a host whose variables are set."""

    machine: Machine
    state: SharingState
    has_templates: bool
    is_hami: bool
    wants_switch: bool


# By host. Lasts until its next check.
READING = Slot("sharing-reading", SharingHost)


def _config(host: Host) -> SharingConfig:
    return SharingSettings(host.variable).config()


def _is_due(config: SharingConfig, state: SharingState) -> bool:
    """Return whether the node is not as it should be. Raise if it cannot be made so."""
    if config.splits and state.is_for_virtual_machines:
        return True
    settings = sharing_plan.settings_for(config, state)
    differs = sharing_plan.differing(settings, state) or sharing_plan.unrecorded(settings, state)
    return bool(differs) or tasks.is_unit_wrong(state, bool(state.kept))


def _checks(host: Host, state: SharingState) -> list[Check]:
    config = _config(host)
    found = SharingHost(
        Machine.of(host, state.identity), state, config.templates is not None, config.is_hami, bool(config.device_share)
    )
    if config.is_set:
        READING.put(host.store, found, host.name)
    return checks.of_node(host, config, state)


class SharingRole(Role):
    name = "sharing"
    ansible_name = "npu_sharing"
    order = 27

    def check_variables(self, host: Host, problems: Problems) -> None:
        _config(host)

    def plan_reads(self, host: Host) -> list[Call]:
        return [tasks.request(host, _config(host))]

    def plan(self, host: Host, planning: Planning) -> SharingTodo | None:
        config, state = _config(host), planning.answers.of(read_sharing)
        if not (config.is_set or state.owed or state.has_unused_hold):
            return None
        duplicate_hosts.register(host, state.identity, [self.group])
        if state.problem:
            # The checks report a node whose driver does not come to work.
            return SharingTodo() if "driver" in planning.todo else None
        is_due = (config.is_set and _is_due(config, state)) or tasks.lost(state) or state.has_unused_hold
        return SharingTodo() if is_due else None

    def check_reads(self, host: Host) -> list[Call]:
        return [] if host.check_mode and npu_verification.has_changed(host, host.name) else self.plan_reads(host)

    def check(self, host: Host, answers: Answers) -> None:
        READING.forget(host.store, host.name)
        if read_sharing not in answers.replies:
            return
        state = answers.of(read_sharing)
        if not (_config(host).is_set or state.owed):
            return
        is_planned = tasks.PLANNED.get(host.store, host.name)
        part = Part(is_planned=True) if is_planned else Part(_checks(host, state))
        outcome.record(host, self.name, Machine.of(host, state.identity), part)

    def _hosts(self, host: Host) -> list[SharingHost]:
        names = [name for name, found in outcome.in_cluster(host, self.name).items() if not found.errors]
        return list(filter(None, (READING.get(host.store, name) for name in names)))

    def converge_cluster(self, host: Host) -> None:
        """Restart the device plugins that an earlier run could not."""
        hosts = [entry for entry in self._hosts(host) if entry.has_templates and not entry.state.problem]
        if not hosts:
            return
        cluster = connect(host)
        view = ClusterView(cluster, Nodes(cluster), [entry.machine for entry in hosts])
        for entry in hosts:
            node, split = view.nodes.find(entry.machine), Split.of(len(entry.state.chips), entry.state.slices)
            if node and not kube_nodes.is_claimed(node) and needs_restart(node, view.pods_on(node), split):
                restart_plugin(host, cluster, kube_nodes.name_of(node), split)
                if not host.check_mode:
                    npu_verification.mark_changed(host, entry.machine.host)

    def check_in_cluster(self, host: Host, view: ClusterView) -> list[Check]:
        for entry in self._hosts(host):
            node = view.nodes.find(entry.machine) if entry.is_hami else None
            if node and not (host.check_mode and not kube_nodes.is_hamis(node)):
                with outcome.edited(host, entry.machine.host) as found:
                    check = hami.check(entry.state, entry.wants_switch, node, view.pods_on(node))
                    found.parts[self.name].cluster_checks = [check]
        return []

    def has_work_for_maintenance(self, host: Host) -> bool:
        return _config(host).is_set

    def check_before_maintenance(self, host: Host) -> list[Check]:
        config = _config(host)
        # A node whose rollout is abandoned is accepted as it is, whatever the inventory wants.
        if not config.is_set or host.settings.ascend_upgrade_abandon:
            return []
        state = tasks.read(host, config)
        found = _checks(host, state)
        # The node's own checks judge a driver that does not run, which `maintain` may be about to fix.
        return [] if state.problem else checks.for_service(found, state)

    def deferred_change(self, host: Host) -> DeferredChange | None:
        config, found = _config(host), READING.get(host.store, host.name)
        if not (found and config.is_set) or found.state.problem:
            return None
        try:
            is_due = _is_due(config, found.state) or tasks.lost(found.state)
        except AscendError as error:
            return DeferredChange("", obstacle=f"{error.detail} {error.fix}")
        return DeferredChange("the chips' sharing", (checks.SETTINGS_CHECK, checks.KEPT_CHECK)) if is_due else None

    def make_deferred_change(self, host: Host) -> str:
        config = _config(host)
        deferred = tasks.converge(host, config, is_claim_holder=True) if config.is_set else tasks.Deferrals()
        return f"The sharing stays as it is, since {deferred}." if deferred.users else ""

    def prove(self, objects: Objects, node_name: str) -> list[Check]:
        return self.check_before_maintenance(objects.host)

    def check_removal(self, host: Host, context: RemovalContext, problems: Problems) -> None:
        if RECORD.name in context.node.records:
            tasks.undoing(host)

    def remove(self, host: Host, context: RemovalContext) -> None:
        if RECORD.name in context.node.records:
            tasks.undo(host)


ROLE = SharingRole()
