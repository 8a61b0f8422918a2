"""What the next step would do, whose work it would stop, and what stands in its way."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._base.errors import short_list
from ...module_utils._chips.reset import ResetPlan, plan_reset
from .._core.host import Host
from .._health.levels import Remedy
from .._maintenance import occupancy
from .._maintenance.occupancy import Occupancy
from .._usage.outside import NEVER_STOPPED
from . import consent, steps
from .case import Case
from .steps import Step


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
        return not (self.lacks or self.in_the_way.outsiders or self.in_the_way.is_held(unloads_driver=False))

    @property
    def lines(self) -> list[str]:
        work = self.in_the_way
        said = [f"Next - {self.what}", f"  It stops - {work.jobs or 'no work'}"]
        said += [f"  In the way - {NEVER_STOPPED}"] * bool(work.outsiders)
        return said + [f"  In the way - {work.complaint}"] * work.is_held(unloads_driver=False)


def of(host: Host, case: Case, step: Step) -> Plan:
    reset, name = None, step.ailment.name
    if step.remedy == Remedy.RESET and step.ailment.number is not None:
        reset = host.run(plan_reset, step.ailment.number)
        found, chips = case.on_chips(reset.chips), short_list(reset.chips, 16)
        what = f"reset {name}. That takes down chip {chips}, since {reset.why}."
        if case.plugin_resets:
            what = f"leave the reset of {name} to the device plugin, which does its own once chip {chips} is idle."
    elif step.remedy == Remedy.REBOOT:
        found = occupancy.of(case.pods, case.facts.usage.holders, True, case.outside)
        what = f"reboot {case.name}."
    else:
        found, what = Occupancy([], [], []), f"lift the device plugin's isolation of {name}."
    needs = [consent.FOR_STEP[step.remedy], *[consent.EVICTION] * bool(found.work)]
    return Plan(step, what, reset, found, [need for need in needs if need not in consent.given(host)])


def of_all(host: Host, case: Case) -> list[Plan]:
    """In the order in which they would be taken, if each works. One reset or reboot may serve several chips."""
    plans, left = [], case.steps
    while step := steps.first(left):
        plans.append(planned := of(host, case, step))
        served = (
            planned.reset.chips
            if planned.reset
            else [other.ailment.number for other in left if step.remedy == Remedy.REBOOT]
        )
        left = [
            other
            for other in left
            if other is not step and (other.remedy == Remedy.FREE or other.ailment.number not in served)
        ]
    return plans
