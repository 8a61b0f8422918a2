"""Move the container runtime to another version, and back."""

from __future__ import annotations

from .....module_utils._base import versions
from .....module_utils._base.errors import AscendError, Impact
from .....module_utils._node.inspection import Inspection
from .....module_utils._node.upgrade_record import PreviousVersions
from ...._claims.claim_record import Phase
from ...._core.host import Host
from ...._core.problems import Problems
from ...._packages.catalog import Package
from ...._roles.runtime import runtime_plan
from ...._roles.runtime import tasks as runtime_tasks
from ...._roles.runtime.runtime_plan import RuntimePlan
from ...._settings.settings import Settings
from .interface import Changes, Component, ComponentChange, PlanInputs


def _change_to(runtime: RuntimePlan, node: Inspection) -> ComponentChange[RuntimePlan]:
    return ComponentChange(
        runtime,
        target=runtime.version,
        description=f"runtime {node.runtime.version} to {runtime.version}",
        packages=[runtime.package] if runtime.package else [],
    )


class Runtime(Component[RuntimePlan]):
    name = "runtime"
    phase = Phase.RUNTIME
    check_id = "runtime.files"

    def installed_version(self, node: Inspection) -> str:
        return node.runtime.version

    def wanted_version(self, settings: Settings) -> str:
        return settings.npu_runtime_version

    def plan(self, inputs: PlanInputs, earlier: Changes, problems: Problems) -> ComponentChange[RuntimePlan] | None:
        node, wanted = inputs.node, self.wanted_version(inputs.settings)
        if not wanted or not node.has_engine or versions.same(node.runtime.version, wanted):
            return None
        runtime = runtime_plan.plan(node, inputs.settings, inputs.catalog, problems)
        runtime_plan.check_fit(node, runtime, problems)
        return _change_to(runtime, node)

    def rollback_packages(self, inputs: PlanInputs, missing: Problems) -> list[Package]:
        node = inputs.node
        with missing.collecting():
            if not versions.is_version(node.runtime.version):
                raise AscendError("The version of the node's runtime is not known.")
            return [runtime_plan.package_of(node.runtime.version, node, inputs.settings, inputs.catalog)]
        return []

    def plan_rollback(self, inputs: PlanInputs, previous: PreviousVersions) -> ComponentChange[RuntimePlan] | None:
        if versions.same(inputs.node.runtime.version, previous.runtime):
            return None
        settings = inputs.settings.with_overrides(npu_runtime_version=previous.runtime)
        runtime = runtime_plan.plan(inputs.node, settings, inputs.catalog, Problems())
        if runtime.package is None:
            raise AscendError(f"There is no package of runtime {previous.runtime}.", impact=Impact.UNKNOWN)
        return _change_to(runtime, inputs.node)

    def apply(self, host: Host, node: Inspection, details: RuntimePlan) -> None:
        runtime_tasks.put_runtime(host, node, details)
