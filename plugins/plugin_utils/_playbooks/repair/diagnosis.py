"""One look at a node that is to be repaired: its bad chips, and the next step for each."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from ....module_utils._base import commands
from ....module_utils._base.errors import AscendError
from ....module_utils._chips.in_use import Question
from ....module_utils._chips.repair_record import Attempt
from ....module_utils._chips.repairs import recent_attempts
from ....module_utils._node.device_facts import DeviceFacts, device_facts
from ..._chips.health import chip_faults
from ..._chips.health.chip_faults import ChipFault
from ..._chips.health.fault_levels import Remedy
from ..._chips.health.plugin_view import PluginView, PluginViews, given_up, shortfall
from ..._chips.lookup import device_query, node_query
from ..._chips.lookup.device_pods import ClusterFacts
from ..._chips.usage import activity
from ..._chips.usage.device_ids import GPU
from ..._chips.usage.questions import question
from ..._claims import occupancy
from ..._claims.claim_store import ClaimStore
from ..._claims.occupancy import Occupancy
from ..._core.calls import call
from ..._core.host import Host
from ..._data import Json
from ..._kube import daemon_set, resources
from . import decision
from .decision import Step

OWN_RESETS = r"-hotReset[= ]+[0-9]"


def _plugins_among(pods: list[Json]) -> list[Json]:
    return [pod for pod in pods if activity.is_daemon(pod) and daemon_set.is_plugin(pod)]


def does_plugin_reset(pods: list[Json]) -> bool:
    containers = [container for pod in _plugins_among(pods) for container in pod["spec"]["containers"]]
    return any(
        re.search(OWN_RESETS, " ".join(entry.get("command", []) + entry.get("args", []))) for entry in containers
    )


@dataclass(frozen=True)
class Diagnosis:
    name: str
    node: Json
    pods: list[Json]
    view: PluginView
    facts: DeviceFacts
    attempts: list[Attempt]
    faults: list[ChipFault]
    # For each of them and for each card that is still to be returned, and those of the chips that the user means.
    all_steps: list[Step]
    steps: list[Step]
    # About all chips. `on_chips` and `on_node` adapt it.
    question: Question
    is_standalone: bool

    @property
    def evidence(self) -> ClusterFacts:
        if self.is_standalone:
            return ClusterFacts.of_standalone(self.name)
        return ClusterFacts(self.name, self.node, self.pods, "", self.view)

    @property
    def plugins(self) -> list[Json]:
        return _plugins_among(self.pods)

    @property
    def plugin_resets(self) -> bool:
        return does_plugin_reset(self.pods)

    @property
    def has_plugin_caught_up(self) -> bool:
        """It learns of a cure some time after npu-smi, and the Node later still."""
        if not (self.plugins or resources.offered(self.node, "capacity")) or self.facts.is_stuck:
            return True
        if self.view.is_forbidden:
            return bool(self.faults) or not shortfall(self.node)
        lagging = [
            entry
            for entry in self.faults
            if entry.is_withheld and not entry.is_isolated and (entry.health == "OK" or entry.has_only_harmless_codes)
        ]
        return not (self.view.doubt or lagging)

    def keeps_work_off(self, fault: ChipFault) -> bool:
        """A plugin that started after a chip had gone does not count it at all."""
        answering = sum(chip.health != "Missing" for chip in self.facts.usage.chips)
        counted = sum(resources.offered(self.node, "capacity").values())
        return bool(
            fault.is_withheld or (fault.health == "Missing" and 0 < counted <= answering and not self.view.doubt)
        )

    @property
    def exposed(self) -> list[Step]:
        """The bad chips that would be given work if the node were in service. Without a cluster we cannot prevent that."""
        grave = [step for step in self.all_steps if step.remedy in (*decision.HOPELESS, Remedy.RESET, Remedy.REBOOT)]
        return [step for step in grave if not (self.is_standalone or self.keeps_work_off(step.fault))]

    @property
    def unexplained_shortfall(self) -> str:
        return chip_faults.describe_withheld(self.view) if shortfall(self.node) and self.view.doubt else ""

    def _occupancy(self, asked: Question) -> Occupancy:
        return occupancy.of(asked, self.facts.usage, None if self.is_standalone else self.pods, self.node)

    def on_chips(self, chips: list[int]) -> Occupancy:
        return self._occupancy(replace(self.question, chips=chips))

    def on_node(self) -> Occupancy:
        return self._occupancy(replace(self.question, reboot=True))


def _meant(found: list[Step], device: str, facts: DeviceFacts) -> list[Step]:
    if not device or device_query.means_unhealthy(device) or facts.is_stuck:
        return found
    numbers = {entry.number for entry in device_query.resolve(device, facts).devices if entry.kind != GPU}
    if not numbers & {chip.physical_id for chip in facts.usage.chips}:
        raise AscendError(
            f"This node has no chip {device}.", "Correct ascend_device, or leave it out for all bad chips."
        )
    return [step for step in found if step.fault.number in numbers]


def examine(host: Host, store: ClaimStore) -> Diagnosis:
    settings, cluster, name = host.settings, store.cluster, store.name
    # This call waits for a change that a killed run has left going, which device_facts alone would not.
    read_attempts = call(recent_attempts, settings.ascend_repair_memory_days)
    answers = node_query.ask_with_device_facts(host, settings.npu_verify_timeout, first=[read_attempts])
    attempts, facts, node = answers.of(recent_attempts), answers.of(device_facts), store.read()
    if node is None:
        raise AscendError(f"The Node {name} has left the cluster.", "Run again when it has joined.")
    if cluster and not node_query.is_from(facts, node):
        raise AscendError(f"The host {host.name} is another machine than the Node {name}.", "Correct the inventory.")
    if facts.is_booting:
        raise AscendError(
            f"No chip can be judged: {facts.smi_error}", "Run again later, or raise npu_driver_chip_wait."
        )
    if not facts.is_stuck and (facts.smi_error or not facts.usage.chips):
        raise AscendError(
            f"No chip can be judged: {facts.smi_error or 'the node has none.'}",
            f"{commands.on(host.name, 'verify')} says what is wrong with the node.",
        )
    view = PluginViews(cluster).of(node) if cluster else ClusterFacts.of_standalone(name).view
    found = [chip_faults.stuck(view.exists)] if facts.is_stuck else chip_faults.find(facts, view)
    insists, numbers = settings.ascend_repair_insist, [entry.number for entry in found]
    due = [
        decision.next_step(entry, attempts, facts.identity.boot_id, insists, entry.number in given_up(node))
        for entry in found
    ]
    well = [chip_faults.of_chip(chip, facts, view) for chip in facts.usage.chips if chip.physical_id not in numbers]
    due += [
        step
        for entry in well
        if not (insists or facts.is_stuck) and (step := decision.earlier_replacement(entry, attempts))
    ]
    meant, pods = _meant(due, settings.ascend_device, facts), activity.pods_on(cluster, name)
    return Diagnosis(name, node, pods, view, facts, attempts, found, due, meant, question(host), cluster is None)
