"""The part of CANN and the vendor's toolbox in the playbooks."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._base import chip_names, commands
from ....module_utils._base.check import FAIL, PASS, WARN, Check
from ....module_utils._base.errors import short_list
from ....module_utils._cann import cann_install
from ....module_utils._cann.cann_state import RECORD, CannState, read_cann, users_of_ours
from ..._core.calls import Answers, Call, call
from ..._core.host import Host
from ..._core.problems import Problems
from ..._kube.node_list import Machine
from ..._results import outcome
from ..._results.outcome import Part
from ..shared import npu_inspection
from ..shared.interface import Planning, RemovalContext, Role
from . import tasks
from .settings import CannSettings


@dataclass(frozen=True)
class CannTodo:
    install: bool = True


def _requests(host: Host) -> list[Call]:
    """Return the call that reads the node, or none if the role's variables are not set."""
    settings = CannSettings(host.variable)
    wanted = (settings.npu_cann_version, settings.npu_cann_toolbox_version)
    return [call(read_cann, *wanted)] if any(wanted) else []


def _check(state: CannState) -> Check:
    wrong = "; ".join(tasks.describe(part) for part in state.parts if not part.is_whole)
    if not wrong:
        installed = ", ".join(f"{part.part} {part.current}" for part in state.parts)
        return Check("cann.version", PASS, f"As the inventory says: {installed}.")
    detail = f"{chip_names.capitalized(wrong)}."
    if reason := tasks.why_deferred(state):
        fix = f"Run {commands.SITE} when that has ended."
        return Check("cann.version", WARN, f"{detail} The change is deferred, since {reason}.", fix)
    return Check("cann.version", FAIL, detail, commands.RUN_SITE)


class CannRole(Role):
    name = "cann"
    ansible_name = "npu_cann"
    order = 22

    def plan_reads(self, host: Host) -> list[Call]:
        requests = _requests(host)
        return [*requests, npu_inspection.request(host)] if requests else []

    def plan(self, host: Host, planning: Planning) -> CannTodo | None:
        if not _requests(host):
            return None
        node = npu_inspection.for_plan(host, planning.answers)
        return CannTodo() if tasks.plan(host, node, planning.answers.of(read_cann), planning.problems) else None

    def check_reads(self, host: Host) -> list[Call]:
        return _requests(host)

    def check(self, host: Host, answers: Answers) -> None:
        if read_cann not in answers.replies:
            return
        state, planned = answers.of(read_cann), tasks.PLAN.get(host.store, host.name)
        part = Part(is_planned=True) if host.check_mode and planned and planned.installs else Part([_check(state)])
        outcome.record(host, self.name, Machine.of(host, state.identity), part)

    def check_removal(self, host: Host, context: RemovalContext, problems: Problems) -> None:
        if RECORD.name in context.node.records and (users := host.run(users_of_ours)):
            problems.add(f"CANN is in use by {short_list(users)}.", "Let that end, and run again.")

    def remove(self, host: Host, context: RemovalContext) -> None:
        if RECORD.name in context.node.records:
            if not host.check_mode:
                host.run(cann_install.remove)
            host.show_change("CANN and the toolbox", "the versions that we have installed", "")


ROLE = CannRole()
