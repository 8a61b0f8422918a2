"""One look at a node that is to be repaired: its bad chips, and the next step for each."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ...module_utils._base import commands
from ...module_utils._base.errors import AscendError
from ...module_utils._chips.repair_record import Attempt
from ...module_utils._chips.repairs import recent_attempts
from ...module_utils._node.device_facts import DeviceFacts, device_facts
from .._core.calls import call
from .._core.data import Json
from .._core.host import Host
from .._diagnosis import device_query, inquiry
from .._diagnosis.device_pods import Evidence
from .._health import ailments
from .._health.ailments import Ailment
from .._health.plugin_view import PluginView, PluginViews, given_up, shortfall
from .._kube import daemon_set, resources
from .._kube.client import NODE, Cluster
from .._maintenance import occupancy
from .._maintenance.occupancy import Occupancy
from .._usage import activity
from .._usage.device_ids import GPU
from . import steps
from .steps import Step

OWN_RESETS = r"-hotReset[= ]+[0-9]"


@dataclass(frozen=True)
class Case:
    name: str
    node: Json
    pods: list[Json]
    view: PluginView
    facts: DeviceFacts
    attempts: list[Attempt]
    ailments: list[Ailment]
    # For those of them that the user means.
    steps: list[Step]

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.name, self.node, self.pods, "", self.view)

    @property
    def plugins(self) -> list[Json]:
        return [pod for pod in self.pods if activity.is_daemon(pod) and daemon_set.is_plugin(pod)]

    @property
    def plugin_resets(self) -> bool:
        containers = [container for pod in self.plugins for container in pod["spec"]["containers"]]
        return any(
            re.search(OWN_RESETS, " ".join(entry.get("command", []) + entry.get("args", []))) for entry in containers
        )

    @property
    def has_plugin_caught_up(self) -> bool:
        """It learns of a cure some time after npu-smi, and the Node later still."""
        if not (self.plugins or resources.offered(self.node, "capacity")) or self.facts.smi_hangs:
            return True
        if self.view.is_forbidden:
            return bool(self.ailments)
        lagging = [entry for entry in self.ailments if entry.health == "OK" and not entry.is_isolated]
        return not (self.view.doubt or lagging)

    def keeps_work_off(self, ailment: Ailment) -> bool:
        """A plugin that started after a chip had gone does not count it at all."""
        answering = sum(chip.health != "Missing" for chip in self.facts.usage.chips)
        counted = sum(resources.offered(self.node, "capacity").values())
        return bool(
            ailment.is_withheld or (ailment.health == "Missing" and 0 < counted <= answering and not self.view.doubt)
        )

    @property
    def unexplained_shortfall(self) -> str:
        return ailments.withheld(self.view) if shortfall(self.node) and self.view.doubt else ""

    def on_chips(self, chips: list[int]) -> Occupancy:
        return occupancy.on_chips(self.pods, self.facts.usage, self.node, chips)


def _meant(found: list[Ailment], device: str, facts: DeviceFacts) -> list[Ailment]:
    if not device or device_query.means_unhealthy(device) or facts.smi_hangs:
        return found
    numbers = {entry.number for entry in device_query.resolve(device, facts).devices if entry.kind != GPU}
    if not numbers & {chip.physical_id for chip in facts.usage.chips}:
        raise AscendError(
            f"This node has no chip {device}.", "Correct ascend_device, or leave it out for all bad chips."
        )
    return [entry for entry in found if entry.number in numbers]


def examine(host: Host, cluster: Cluster, name: str) -> Case:
    settings = host.settings
    # The first waits for a reset that a killed run has left going, and the second would not.
    answers = host.ask([call(recent_attempts, settings.ascend_repair_memory_days), call(device_facts)])
    attempts, facts, node = answers.of(recent_attempts), answers.of(device_facts), cluster.get(NODE, name)
    if node is None:
        raise AscendError(f"The Node {name} has left the cluster.", "Run again when it has joined.")
    if not inquiry.is_from(facts, node):
        raise AscendError(f"The host {host.name} is another machine than the Node {name}.", "Correct the inventory.")
    if not facts.smi_hangs and (facts.smi_error or not facts.usage.chips):
        raise AscendError(
            f"No chip can be judged: {facts.smi_error or 'the node has none.'}",
            f"{commands.on(host.name, 'verify')} says what is wrong with the node.",
        )
    view = PluginViews(cluster).of(node)
    found = [ailments.hang()] if facts.smi_hangs else ailments.find(facts, view)
    due = [
        steps.next_step(
            entry, attempts, facts.identity.boot_id, settings.ascend_repair_insist, entry.number in given_up(node)
        )
        for entry in _meant(found, settings.ascend_device, facts)
    ]
    return Case(name, node, activity.pods_on(cluster, name), view, facts, attempts, found, due)
