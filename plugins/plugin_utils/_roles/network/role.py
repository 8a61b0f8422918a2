"""The chips' network's part in the playbooks."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from ....module_utils._base import chip_names
from ....module_utils._base.check import Check
from ....module_utils._base.errors import AscendError, as_ascend_error
from ....module_utils._network.port_record import RECORD
from ....module_utils._network.ports import read_network
from ..._core import change_plan
from ..._core.calls import Answers, Call
from ..._core.host import Host
from ..._core.problems import Problems
from ..._kube.node_list import Machine
from ..._kube.objects import Objects
from ..._results import outcome
from ..._results.outcome import Outcome, Part
from ..shared import duplicate_hosts
from ..shared.interface import DeferredChange, Planning, RemovalContext, Role
from ..shared.npu_verification import has_changed
from . import address_book, checks, comparison, fleet_plan, limits, readings, taken_addresses, tasks
from .readings import READING
from .settings import NetworkSettings


@dataclass(frozen=True)
class NetworkTodo:
    set_ports: bool = True


def _is_wanted(host: Host) -> bool:
    return bool(NetworkSettings(host.variable).config().names)


class NetworkRole(Role):
    name = "network"
    ansible_name = "npu_network"
    order = 25

    def check_variables(self, host: Host, problems: Problems) -> None:
        NetworkSettings(host.variable).config()

    def plan_reads(self, host: Host) -> list[Call]:
        return [readings.request(host)] if _is_wanted(host) else []

    def plan(self, host: Host, planning: Planning) -> NetworkTodo | None:
        if not _is_wanted(host):
            return None
        network = planning.answers.of(read_network)
        duplicate_hosts.register(host, network.identity, [self.group])
        fleet_plan.forget(host)
        node = readings.store(host, network)
        limits.refuse_if_exceeded(node)
        if "driver" not in planning.todo and (unread := [port for port in node.ports if port.problem]):
            chips = chip_names.several(port.physical_id for port in unread)
            host.warn(f"{host.name}: the network of {chips} is not set, since {unread[0].problem}.")
            change_plan.defer(host, f"The network of {chips}, since {unread[0].problem}.")
        # A new driver starts with the chips as the file has them.
        if not (node.wanted and (node.differing or "driver" in planning.todo)):
            return None
        taken_addresses.publish(host, node)
        return NetworkTodo()

    def check_before_change(self, host: Host) -> None:
        node = READING.get(host.store, host.name)
        if node and node.config.names:
            fleet_plan.refuse_if_wrong(host)

    def check_reads(self, host: Host) -> list[Call]:
        if host.check_mode and has_changed(host, host.name):
            return []
        return [readings.request(host)] if host.settings.npu_verify_network or _is_wanted(host) else []

    def check(self, host: Host, answers: Answers) -> None:
        READING.forget(host.store, host.name)
        if read_network not in answers.replies:
            return
        network = answers.of(read_network)
        node, part = readings.store(host, network), Part()
        if tasks.PLANNED.get(host.store, host.name):
            part.is_planned = True
        elif node.config.names and node.ports:
            part.checks = [checks.settings(node, tasks.find_deferrals(host, node))]
        outcome.record(host, self.name, Machine.of(host, network.identity), part)

    def _is_checked(self, found: Outcome) -> bool:
        return self.name in found.parts and not found.errors and not found.parts[self.name].is_planned

    def compare(self, host: Host) -> None:
        """Compare the nodes' ports and addresses. With `serial`, a batch is compared with the batches before it."""
        read = (READING.get(host.store, name) for name in host.reached_hosts())
        nodes = [node for node in read if node and node.ports and self._is_checked(outcome.of(host, node.name))]
        if not nodes:
            return
        if not host.check_mode:
            try:
                address_book.update(host, nodes)
            except (AscendError, OSError) as error:
                host.warn(f"The chips' addresses are not recorded. {as_ascend_error(error)}")
        of_plan = checks.of_plan(fleet_plan.problems(host)) if any(node.config.names for node in nodes) else []
        compared = [node for node in nodes if node.is_compared]
        by_node, batch = defaultdict(list), outcome.batch(host)
        for finding in comparison.findings(compared):
            by_node[finding.node].append(finding)
        ports = sum(len(node.readable) for node in compared)
        for node in nodes:
            if node.name not in batch:
                continue
            node_checks = list(of_plan) if node.config.names else []
            if node.is_compared and node.readable:
                node_checks += checks.compared(by_node[node.name], ports)
            with outcome.edited(host, node.name) as found:
                found.parts[self.name].cluster_checks = node_checks

    def has_work_for_maintenance(self, host: Host) -> bool:
        return _is_wanted(host)

    def check_before_maintenance(self, host: Host) -> list[Check]:
        if not _is_wanted(host):
            return []
        node = readings.read(host)
        taken_addresses.publish(host, node)
        links = checks.links(node) if node.differing and node.is_compared else []
        return checks.of_plan(limits.problems(node)) + links

    def deferred_change(self, host: Host) -> DeferredChange | None:
        node = READING.get(host.store, host.name)
        if not (node and node.differing):
            return None
        waiting = tasks.deferrals(node, {}, taken_addresses.held_elsewhere(host, node))
        obstacle = tasks.why_left_undone(waiting)
        if count := len(node.differing) - len(waiting):
            return DeferredChange(f"the network of {count} chips", ("chips.network",), obstacle)
        return DeferredChange("", obstacle=obstacle)

    def make_deferred_change(self, host: Host) -> str:
        return tasks.why_left_undone(tasks.converge(host)) if _is_wanted(host) else ""

    def prove(self, objects: Objects, node_name: str) -> list[Check]:
        host = objects.host
        # A node whose rollout is abandoned is accepted as it is, whatever the inventory wants.
        if not _is_wanted(host) or host.settings.ascend_upgrade_abandon:
            return []
        node = readings.read(host)
        return [checks.settings(node, tasks.find_deferrals(host, node))] if node.ports else []

    def check_removal(self, host: Host, context: RemovalContext, problems: Problems) -> None:
        if RECORD.name in context.node.records:
            tasks.refuse_undo_if_in_use(host)

    def remove(self, host: Host, context: RemovalContext) -> None:
        if RECORD.name in context.node.records:
            tasks.undo(host)


ROLE = NetworkRole()
