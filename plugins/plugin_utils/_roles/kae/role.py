"""KAE's part in the playbooks."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._base.check import FAIL, Check
from ....module_utils._base.errors import short_list
from ....module_utils._engine.pins import Owner
from ....module_utils._kae import kae_operations
from ....module_utils._kae.kae_record import RECORD
from ..._core.calls import Answers, Call
from ..._core.host import Host
from ..._core.problems import Problems
from ..._engine import pins
from ..._kube import resources
from ..._kube.objects import Objects, connect
from ..._packages import delivery
from ..._packages.images import pins_due, to_import
from ..._results import outcome
from ..._results.outcome import Part
from ..shared.cluster_view import ClusterView
from ..shared.interface import Planning, RemovalContext, Role
from . import checks, cluster, spec, tasks
from .settings import KaeSettings
from .tasks import KAE_HOST, KaeHost


@dataclass(frozen=True)
class KaeTodo:
    set_up: bool = True


class KaeRole(Role):
    name = "kae"
    ansible_name = "kae"
    group = "kae_nodes"
    order = 50
    cluster_check_ids = ("kae.pods",)

    def check_variables(self, host: Host, problems: Problems) -> None:
        spec.wanted(KaeSettings(host.variable))

    def plan_reads(self, host: Host) -> list[Call]:
        return [tasks.request(host)]

    def plan(self, host: Host, planning: Planning) -> KaeTodo | None:
        found = tasks.store_inspection(host, planning.answers).inspection
        for problem in found.problems:
            planning.problems.add(problem.detail, problem.fix)
        if found.left_to_plugin:
            host.warn(
                f"{host.name}: the device plugin sets QoS from Pods' annotations, so {short_list(found.left_to_plugin, 3)} is left to it."
            )
        catalog = delivery.catalog(host)
        images = to_import(catalog, found.images, found.arch) or pins_due(catalog, found.pins, found.arch)
        return KaeTodo() if images or found.unlinked_pod_resources or tasks.needs_set_up(found) else None

    def check_reads(self, host: Host) -> list[Call]:
        return [tasks.request(host)]

    def check(self, host: Host, answers: Answers) -> None:
        entry = tasks.store_inspection(host, answers)
        if host.check_mode and entry.is_changed and entry.inspection.differences:
            part = Part(is_planned=True)
        else:
            part = Part(checks.of_node(entry.inspection, has_plugin=bool(entry.plugin_image)))
        outcome.record(host, self.name, entry.machine, part)

    def _hosts(self, host: Host) -> list[tuple[KaeHost, Part]]:
        """Return the batch's KAE hosts that are in a cluster and have no error."""
        found = outcome.in_cluster(host, self.name)
        return [
            (KAE_HOST.require(host.store, name), entry.parts[self.name])
            for name, entry in found.items()
            if not entry.errors
        ]

    def converge_cluster(self, host: Host) -> None:
        fit = [entry for entry, part in self._hosts(host) if all(check.status != FAIL for check in part.checks)]
        if wanting_plugin := [entry for entry in fit if entry.plugin_image]:
            cluster.converge(Objects(host, connect(host)), wanting_plugin)

    def check_in_cluster(self, host: Host, view: ClusterView) -> list[Check]:
        for entry, part in self._hosts(host):
            if not part.is_planned:
                node = view.nodes.find(entry.machine)
                with outcome.edited(host, entry.machine.host) as found:
                    found.parts[self.name].cluster_checks = cluster.checks(
                        entry, node, view.pods_on(node) if node else []
                    )
        return []

    def check_before_maintenance(self, host: Host) -> list[Check]:
        entry = tasks.store_inspection(host, host.ask([tasks.request(host)]))
        return checks.of_node(entry.inspection, has_plugin=bool(entry.plugin_image))

    def prove(self, objects: Objects, node_name: str) -> list[Check]:
        host = objects.host
        of_node = self.check_before_maintenance(host)
        if any(check.is_bad for check in of_node):
            return of_node
        entry = KAE_HOST.require(host.store, host.name)
        return of_node + cluster.checks(entry, cluster.await_plugin(objects, entry, node_name), [])

    def check_removal(self, host: Host, context: RemovalContext, problems: Problems) -> None:
        users = [resources.title(pod) for pod in context.pods or [] if resources.requested(pod, "kae.")]
        if users and RECORD.name in context.node.records:
            problems.add(
                f"KAE VFs are in use by {short_list(users)}, which needs the plugin to end.",
                "Let that end, and run again.",
            )

    def remove(self, host: Host, context: RemovalContext) -> None:
        if RECORD.name in context.node.records:
            if not host.check_mode:
                host.run(kae_operations.remove)
            host.show_change("KAE", "restored at boot", "")
        pins.remove(host, Owner.KAE, context.node)


ROLE = KaeRole()
