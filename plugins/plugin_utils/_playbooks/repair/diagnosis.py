"""Read a node and its device plugin, find the bad chips, and let `decision.py` choose the next step for each."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ....module_utils._base import chip_names, commands
from ....module_utils._base.errors import AscendError
from ....module_utils._chips.in_use import Question
from ....module_utils._chips.repair_record import Attempt
from ....module_utils._chips.repairs import recent_attempts
from ....module_utils._node.device_facts import DeviceFacts, device_facts
from ..._chips.health import chip_faults
from ..._chips.health.chip_faults import ChipFault
from ..._chips.health.fault_levels import Remedy
from ..._chips.health.plugin_view import PluginView, PluginViews, given_up, shortfall
from ..._chips.health.scheduler_holds import Hold
from ..._chips.lookup import device_query, node_query
from ..._chips.lookup.device_pods import ClusterFacts
from ..._chips.usage import activity
from ..._chips.usage.device_ids import GPU
from ..._chips.usage.questions import question
from ..._claims import claim_record, occupancy, service_record
from ..._claims.claim_record import Purpose
from ..._claims.claim_store import ClaimStore
from ..._claims.occupancy import Occupancy
from ..._claims.service_record import Case, ServiceRecord
from ..._core.calls import call
from ..._core.host import Host
from ..._data import Json
from ..._kube import daemon_set, resources
from ..._kube import nodes as kube_nodes
from . import decision, open_cases
from .decision import NEEDS_VENDOR, Step

HOT_RESET_FLAG = r"-hotReset[= ]+[0-9]"


def _plugins_among(pods: list[Json]) -> list[Json]:
    return [pod for pod in pods if activity.is_daemon(pod) and daemon_set.is_plugin(pod)]


def does_plugin_reset(pods: list[Json]) -> bool:
    """Tell whether the device plugin among these Pods resets chips itself."""
    containers = [container for pod in _plugins_among(pods) for container in pod["spec"]["containers"]]
    return any(
        re.search(HOT_RESET_FLAG, " ".join(entry.get("command", []) + entry.get("args", []))) for entry in containers
    )


@dataclass(frozen=True)
class Diagnosis:
    """The state of a node at one moment. Repair makes a new one after each step."""

    name: str
    node: Json
    pods: list[Json]
    view: PluginView
    facts: DeviceFacts
    # The node's repair history.
    attempts: list[Attempt]
    faults: list[ChipFault]
    # One for each fault, and for each card that an earlier run found to need replacing.
    all_steps: list[Step]
    # Those of them that this run works on: ascend_device may name one chip.
    steps: list[Step]
    # Asks whether any chip is in use. The methods below narrow it to some chips, or widen it to a reboot.
    question: Question
    is_standalone: bool
    # Those of the node's cases that neither a new card nor ascend_repair_insist ends.
    open_cases: list[Case] = field(default_factory=list)
    # What ClusterD and NodeD have against the node, and against the chips that this run works on.
    holds: list[Hold] = field(default_factory=list)

    @property
    def cluster_facts(self) -> ClusterFacts:
        if self.is_standalone:
            return ClusterFacts.of_standalone(self.name)
        return ClusterFacts(self.name, self.node, self.pods, "", self.view)

    @property
    def plugins(self) -> list[Json]:
        return _plugins_among(self.pods)

    @property
    def plugin_does_resets(self) -> bool:
        return does_plugin_reset(self.pods)

    @property
    def has_plugin_caught_up(self) -> bool:
        """Whether the device plugin and the Node agree with npu-smi. They learn of a cure some time after it."""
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

    def is_kept_from_pods(self, fault: ChipFault) -> bool:
        """Tell whether the device plugin gives this chip to no new Pod."""
        if fault.is_withheld:
            return True
        # A plugin that started after a chip had gone does not count it at all.
        answering = sum(chip.health != "Missing" for chip in self.facts.usage.chips)
        counted = sum(resources.offered(self.node, "capacity").values())
        return fault.health == "Missing" and 0 < counted <= answering and not self.view.doubt

    @property
    def still_schedulable(self) -> list[Step]:
        """The steps of the bad chips that only a cordon keeps Pods off. A host with no cluster has no cordon."""
        if self.is_standalone:
            return []
        severe = [step for step in self.all_steps if step.remedy in (Remedy.RESET, Remedy.REBOOT, *NEEDS_VENDOR)]
        return [step for step in severe if not self.is_kept_from_pods(step.fault)]

    @property
    def needs_cordon(self) -> bool:
        """Whether Pods could be given a chip that repair cannot cure."""
        return any(step.remedy in NEEDS_VENDOR for step in self.still_schedulable)

    @property
    def needs_quarantine(self) -> bool:
        """Whether work could be given to a card that must be replaced."""
        broken = [step.fault for step in self.all_steps if step.remedy == Remedy.REPLACE]
        is_offered = any(self.is_standalone or not self.is_kept_from_pods(fault) for fault in broken)
        return is_offered or bool(self.cases_without_step)

    @property
    def ended_cases(self) -> list[Case]:
        """The cases that are deleted once the node is verified."""
        return [case for case in self.service.cases if case not in self.open_cases]

    @property
    def cases_without_step(self) -> list[Case]:
        """The open cases whose cards look healthy, and are not known to have been swapped."""
        return [case for case in self.open_cases if not open_cases.has_step(case, self.all_steps)]

    @property
    def service(self) -> ServiceRecord:
        return service_record.of(self.node)

    @property
    def needs_vendor(self) -> bool:
        """Whether this run works on a chip that repair cannot cure."""
        return any(step.remedy in NEEDS_VENDOR for step in self.steps)

    @property
    def is_repair_unfinished(self) -> bool:
        """Whether an earlier repair still has the node's claim."""
        return kube_nodes.is_claimed(self.node) and claim_record.purpose_of(self.node) == Purpose.REPAIR

    @property
    def awaits_final_check(self) -> bool:
        return self.is_repair_unfinished or bool(self.facts.new_cards)

    @property
    def has_missing_chip(self) -> bool:
        return any(fault.health == "Missing" for fault in self.faults)

    @property
    def unexplained_shortfall(self) -> str:
        """A note for a Node that offers too few chips, if it is not known which. Otherwise empty."""
        return chip_faults.describe_withheld(self.view) if shortfall(self.node) and self.view.doubt else ""

    def _occupancy(self, asked: Question) -> Occupancy:
        return occupancy.of(asked, self.facts.usage, None if self.is_standalone else self.pods, self.node)

    def name_chips(self, physical_ids: Iterable[int], singular: str = "", plural: str = "") -> str:
        """Name chips as `chip_names.several` does, and as a guess if this node's physical ids are not certain."""
        return chip_names.inferred(chip_names.several(physical_ids, singular, plural), self.facts.usage.ids_certain)

    def workloads_on_chips(self, chips: list[int]) -> Occupancy:
        return self._occupancy(replace(self.question, chips=chips))

    def workloads_on_node(self) -> Occupancy:
        return self._occupancy(replace(self.question, reboot=True))


def _named_chips(device: str, facts: DeviceFacts) -> set[int] | None:
    """Return the physical ids that ascend_device names, or None if it stands for all bad chips."""
    if not device or device_query.means_unhealthy(device) or facts.is_stuck:
        return None
    numbers = {entry.number for entry in device_query.resolve(device, facts).devices if entry.kind != GPU}
    if not numbers & {chip.physical_id for chip in facts.usage.chips}:
        raise AscendError(
            f"This node has no device {device}.", "Correct ascend_device, or leave it out for all bad chips."
        )
    return numbers


def _require_readable_chips(host: Host, facts: DeviceFacts) -> None:
    """Raise unless the chips can be judged. A stuck npu-smi is a fault of its own, and so passes."""
    if facts.is_booting:
        raise AscendError(
            f"No chip can be judged: {facts.smi_error}", "Run again later, or raise npu_driver_chip_wait."
        )
    if not facts.is_stuck and (facts.smi_error or not facts.usage.chips):
        raise AscendError(
            f"No chip can be judged: {facts.smi_error or 'the node has none.'}",
            f"{commands.on(host.name, 'verify')} says what is wrong with the node.",
        )


def _next_steps(
    faults: list[ChipFault], attempts: list[Attempt], facts: DeviceFacts, view: PluginView, node: Json, insists: bool
) -> list[Step]:
    boot_id = facts.identity.boot_id
    steps = [decision.next_step(fault, attempts, boot_id, insists, fault.number in given_up(node)) for fault in faults]
    if insists or facts.is_stuck:
        return steps
    # A card that must be replaced may look healthy for now.
    faulty = [fault.number for fault in faults]
    for chip in facts.usage.chips:
        if chip.physical_id in faulty:
            continue
        if step := decision.earlier_replacement(chip_faults.of_chip(chip, facts, view), attempts):
            steps.append(step)
    return steps


def diagnose(host: Host, store: ClaimStore) -> Diagnosis:
    """Ask the node and the API server now. Nothing is changed."""
    settings, cluster, name = host.settings, store.cluster, store.name
    # This call waits for a change that a killed run has left going, which device_facts alone would not.
    read_attempts = call(recent_attempts, settings.ascend_repair_memory_days)
    answers = node_query.ask_with_device_facts(host, settings.npu_verify_timeout, first=[read_attempts])
    attempts, facts, node = answers.of(recent_attempts), answers.of(device_facts), store.read()
    if node is None:
        raise AscendError(f"The Node {name} has left the cluster.", "Run again when it has joined.")
    if cluster and not node_query.is_from(facts, node):
        raise AscendError(f"The host {host.name} is another machine than the Node {name}.", "Correct the inventory.")
    _require_readable_chips(host, facts)
    cases = service_record.of(node).cases
    attempts = [*attempts, *open_cases.as_attempts(cases)]
    view = PluginViews(cluster).of(node) if cluster else ClusterFacts.of_standalone(name).view
    faults = [chip_faults.of_stuck_smi(view.exists)] if facts.is_stuck else chip_faults.find(facts, view)
    all_steps = _next_steps(faults, attempts, facts, view, node, settings.ascend_repair_insist)
    named = _named_chips(settings.ascend_device, facts)
    steps = [step for step in all_steps if named is None or step.fault.number in named]
    in_run = named or [None, *(chip.physical_id for chip in facts.usage.chips)]
    cases = open_cases.still_open(cases, facts, all_steps, in_run if settings.ascend_repair_insist else [])
    pods = store.orchestrator.pods() or []
    holds = [hold for hold in view.holds.entries if named is None or hold.physical_id in (None, *named)]
    return Diagnosis(
        name, node, pods, view, facts, attempts, faults, all_steps, steps, question(host), cluster is None, cases, holds
    )
