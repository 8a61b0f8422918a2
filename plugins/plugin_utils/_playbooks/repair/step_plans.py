"""Work out whether a step may run: which chips go down, which workloads that stops, and which opt-ins it needs."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from ....module_utils._base.errors import short_list
from ....module_utils._chips.in_use import Use
from ....module_utils._chips.reset import ResetPlan, plan_reset
from ..._chips.health.fault_levels import Remedy
from ..._chips.usage import holdings
from ..._claims.occupancy import Occupancy
from ..._core.host import Host
from ..._kube import eviction, resources
from . import decision, opt_ins
from .decision import Step
from .diagnosis import Diagnosis


def describe_stopped(found: Occupancy) -> str:
    """Name what a step stops. Pods are counted by owner, since the owner's other Pods keep running."""
    names, by_owner = [], Counter[str]()
    for pod in found.work:
        if owner := holdings.owner(pod):
            by_owner[f"{owner} in {pod['metadata']['namespace']}"] += 1
        else:
            names.append(resources.title(pod))
    names += [f"{count} {'Pod' if count == 1 else 'Pods'} of {owner}" for owner, count in sorted(by_owner.items())]
    return short_list([*names, *found.outside.names], 4) or "no workload"


@dataclass(frozen=True)
class StepPlan:
    step: Step
    # The action as a phrase, such as "reboot npu-1."
    what: str
    # None unless the step is a reset.
    reset: ResetPlan | None
    in_the_way: Occupancy
    missing_opt_ins: list[str]
    # Whether the user's before tasks come first. They may stop what is in the way.
    has_before_tasks: bool = False

    @property
    def runs_before_tasks(self) -> bool:
        return self.has_before_tasks and opt_ins.FOR_STEP[self.step.remedy] not in self.missing_opt_ins

    @property
    def can_run(self) -> bool:
        return self.runs_before_tasks or not (self.missing_opt_ins or self.is_blocked)

    @property
    def is_blocked(self) -> bool:
        """Whether a workload is in the way that no opt-in lets us stop, such as a process outside any Pod."""
        return self.in_the_way.outside.use != Use.IDLE

    @property
    def lines(self) -> list[str]:
        found, lines = self.in_the_way, [f"Next - {self.what}"]
        if self.has_before_tasks:
            lines.append("  Your before tasks run first.")
        if self.is_blocked and self.has_before_tasks:
            lines.append(f"  They must stop - {found.jobs}")
        elif self.is_blocked:
            lines.append(f"  In the way - {found.jobs}. {found.outside.fix}")
        else:
            lines.append(f"  It stops - {describe_stopped(found)}")
        if losses := eviction.describe_data_loss(found.work):
            lines.append(f"  Lost for good - {losses}")
        return lines

    def also_serves(self, other: Step) -> bool:
        """Tell whether this step makes another needless. An isolation outlasts a reset and a reboot."""
        if other.remedy == Remedy.FREE:
            return False
        if self.reset:
            return other.fault.number in self.reset.chips
        return self.step.remedy == Remedy.REBOOT


def for_step(host: Host, diagnosis: Diagnosis, step: Step) -> StepPlan:
    """Plan one step. For a reset, the node says which chips go down together."""
    reset, name = None, step.fault.name
    if step.remedy == Remedy.RESET and step.fault.number is not None:
        reset = host.run(plan_reset, step.fault.number)
        found, chips = diagnosis.workloads_on_chips(reset.chips), diagnosis.name_chips(reset.chips)
        if diagnosis.plugin_does_resets:
            chips_are = diagnosis.name_chips(reset.chips, "is", "are")
            what = f"leave the reset of {name} to the device plugin, which does its own once {chips_are} idle."
        else:
            what = f"reset {name}. That takes down {chips}, since {reset.why}."
    elif step.remedy == Remedy.REBOOT:
        found, what = diagnosis.workloads_on_node(), f"reboot {diagnosis.name}."
    else:
        found, what = Occupancy(), f"lift the device plugin's isolation of {name}."
    opt_in = opt_ins.FOR_STEP[step.remedy]
    missing = [] if getattr(host.settings, opt_in) else [opt_in]
    has_before_tasks = bool(host.settings.ascend_before_tasks) and step.remedy != Remedy.FREE
    return StepPlan(step, what, reset, found, missing + opt_ins.missing_to_evict(host, found), has_before_tasks)


def for_all_steps(host: Host, diagnosis: Diagnosis) -> list[StepPlan]:
    """Plan the steps in the order in which they would run, if each works."""
    plans, remaining = [], diagnosis.steps
    while step := decision.most_drastic(remaining):
        plan = for_step(host, diagnosis, step)
        plans.append(plan)
        remaining = [other for other in remaining if other is not step and not plan.also_serves(other)]
    return plans
