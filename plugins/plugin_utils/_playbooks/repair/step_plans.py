"""What the next step would do, whose work it would stop, and what stands in its way."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._base.errors import short_list
from ....module_utils._chips.in_use import Use
from ....module_utils._chips.reset import ResetPlan, plan_reset
from ..._chips.health.fault_levels import Remedy
from ..._claims.occupancy import Occupancy
from ..._core.host import Host
from ..._kube import eviction
from . import decision, opt_ins
from .decision import Step
from .diagnosis import Diagnosis


@dataclass(frozen=True)
class Plan:
    step: Step
    what: str
    reset: ResetPlan | None
    in_the_way: Occupancy
    # The opt-ins that it needs and does not have.
    lacks: list[str]

    @property
    def can_go(self) -> bool:
        return not self.lacks and not self.is_blocked

    @property
    def is_blocked(self) -> bool:
        """Whether work is in the way that no opt-in lets us stop."""
        return self.in_the_way.outside.use != Use.IDLE

    @property
    def lines(self) -> list[str]:
        found = self.in_the_way
        if self.is_blocked:
            said = [f"Next - {self.what}", f"  In the way - {found.jobs}. {found.outside.fix}"]
        else:
            said = [f"Next - {self.what}", f"  It stops - {found.jobs or 'no work'}"]
        if losses := eviction.describe_data_loss(found.work):
            said.append(f"  Lost for good - {losses}")
        return said


def of(host: Host, case: Diagnosis, step: Step) -> Plan:
    reset, name = None, step.fault.name
    if step.remedy == Remedy.RESET and step.fault.number is not None:
        reset = host.run(plan_reset, step.fault.number)
        found, chips = case.on_chips(reset.chips), short_list(reset.chips, 16)
        what = f"reset {name}. That takes down chip {chips}, since {reset.why}."
        if case.plugin_resets:
            what = f"leave the reset of {name} to the device plugin, which does its own once chip {chips} is idle."
    elif step.remedy == Remedy.REBOOT:
        found = case.on_node()
        what = f"reboot {case.name}."
    else:
        found, what = Occupancy(), f"lift the device plugin's isolation of {name}."
    need = opt_ins.FOR_STEP[step.remedy]
    lacks = [] if getattr(host.settings, need) else [need]
    return Plan(step, what, reset, found, lacks + opt_ins.lacking_to_evict(host, found))


def of_all(host: Host, case: Diagnosis) -> list[Plan]:
    """In the order in which they would be taken, if each works. One reset or reboot may serve several chips."""
    plans, left = [], case.steps
    while step := decision.first(left):
        plans.append(planned := of(host, case, step))
        served = (
            planned.reset.chips
            if planned.reset
            else [other.fault.number for other in left if step.remedy == Remedy.REBOOT]
        )
        left = [
            other
            for other in left
            if other is not step and (other.remedy == Remedy.FREE or other.fault.number not in served)
        ]
    return plans
