"""Move the NPU driver to another version or mode, and back."""

from __future__ import annotations

from dataclasses import replace

from .....module_utils._base import commands, versions
from .....module_utils._base.errors import AscendError, Impact
from .....module_utils._driver import driver_checks
from .....module_utils._driver.driver_state import DriverState, Mode
from .....module_utils._node.inspection import Inspection
from .....module_utils._node.upgrade_record import PreviousVersions, TargetVersions
from .....module_utils._system.kept_packages import PackageRef
from ...._claims.claim_record import Phase
from ...._core.host import Host
from ...._core.problems import Problems
from ...._packages.catalog import Package
from ...._packages.package_names import PackageLabel
from ...._roles.driver import apply as driver_apply
from ...._roles.driver.driver_plan import DriverPlan, DriverPlanner, next_kernel_problem
from ...._settings.settings import Settings
from .interface import Changes, Component, ComponentChange, PlanInputs


def driver_planner(inputs: PlanInputs, problems: Problems) -> DriverPlanner:
    return DriverPlanner(inputs.node, inputs.settings, inputs.catalog, problems)


def planned_driver(changes: Changes) -> DriverPlan | None:
    """Return the driver that these changes install, if any."""
    change = changes.get(Driver.name)
    return change.details if change else None


def with_planned_driver(node: Inspection, changes: Changes) -> Inspection:
    """Return the node as it will be when the driver of these changes is installed."""
    driver = planned_driver(changes)
    if driver is None:
        return node
    kernels = [node.kernel, *(bundle.label.kernel for bundle in driver.bundles)]
    return replace(node, driver=replace(node.driver, mode=driver.mode, version=driver.version, kernels=kernels))


def _is_installed(driver: DriverState, modes: tuple[str, ...], version: str) -> bool:
    return driver.mode in modes and versions.same(driver.version, version) and driver.runs_now_or_after_reboot


def _fix_for_foreign_driver(found: DriverState) -> str:
    if found.owned_by_operator:
        return "Take the operator off the node first."
    if found.mode == Mode.PREINSTALLED:
        return "To adopt it, set npu_driver_mode to os_managed or precompiled."
    return "Take ours off with the remove playbook, then install your own."


def _wanted_driver(inputs: PlanInputs, problems: Problems) -> DriverPlan | None:
    """Return the driver to install, or None if the node has the right one."""
    found, settings = inputs.node.driver, inputs.settings
    if found.mode == Mode.NONE and not inputs.node.upgrade:
        raise AscendError("The node has no driver to upgrade.", commands.RUN_SITE)
    mode = found.mode if settings.npu_driver_mode == "auto" else settings.npu_driver_mode
    if mode == Mode.PREINSTALLED or found.owned_by_operator:
        if difference := driver_checks.drift(found, mode, settings.npu_driver_version, settings.npu_driver_min_version):
            raise AscendError(
                f"{difference} A pre-installed driver is its owner's to change.", _fix_for_foreign_driver(found)
            )
        return None
    version = settings.npu_driver_version or found.version
    if _is_installed(found, (mode,), version):
        return None
    return driver_planner(inputs, problems).fresh(mode, version)


def _needs_reboot(node: Inspection, driver: DriverPlan) -> bool:
    # A staged driver is never unloaded, and a guest cannot reset these chips.
    is_staged = node.driver.mode == Mode.PRECOMPILED and node.driver.loaded
    cannot_reset = node.readiness.virtual_machine and node.family in ("910b", "a3")
    return driver.mode == Mode.PRECOMPILED or is_staged or cannot_reset


def _change_to(driver: DriverPlan, inputs: PlanInputs) -> ComponentChange[DriverPlan]:
    node, found = inputs.node, inputs.node.driver
    new_mode = "" if driver.mode == found.mode else f"{driver.mode} "
    build_tools = {*node.readiness.missing_packages, *inputs.settings.npu_driver_extra_packages}
    return ComponentChange(
        driver,
        target=f"{driver.mode} {driver.version}",
        description=f"{found.mode} driver {found.version} to {new_mode}{driver.version}",
        packages=[package for package in (driver.installer, *driver.bundles) if package],
        os_packages=sorted(build_tools) if driver.installer else [],
        os_package_files=driver.os_files,
        disturbs_chips=True,
        needs_reboot=_needs_reboot(node, driver),
        # The installer leaves a staged driver to the reboot.
        runs_installer=bool(driver.installer) and found.loaded and found.mode != Mode.PRECOMPILED,
    )


def _kept_installer(node: Inspection) -> PackageRef:
    """Return the package of the node's driver if the node still has it, and else an empty reference."""
    return node.driver.installer if node.driver.installer.sha256 in node.kept_packages else PackageRef()


class Driver(Component[DriverPlan]):
    name = "driver"
    phase = Phase.DRIVER
    check_id = "driver.version"

    def installed_version(self, node: Inspection) -> str:
        return node.driver.version

    def wanted_version(self, settings: Settings) -> str:
        return settings.npu_driver_version

    def plan(self, inputs: PlanInputs, earlier: Changes, problems: Problems) -> ComponentChange[DriverPlan] | None:
        if inputs.node.copies.is_record_lost:
            problems.add("Our record of the driver is gone.", commands.RUN_SITE)
        with problems.collecting():
            if driver := _wanted_driver(inputs, problems):
                return _change_to(driver, inputs)
        return None

    def rollback_packages(self, inputs: PlanInputs, missing: Problems) -> list[Package]:
        node, found = inputs.node, inputs.node.driver
        if found.mode == Mode.PRECOMPILED:
            # A node whose driver does not run has nothing to lose.
            if found.loaded and next_kernel_problem(node, found.kernels):
                kernel = node.next_kernel or "which is not known"
                missing.add(
                    f"The node has no bundle of {found.version} for the kernel that it boots next, {kernel}.", ""
                )
        elif not _kept_installer(node):
            with missing.collecting():
                return [driver_planner(inputs, Problems()).installer(found.version)]
        return []

    def plan_rollback(self, inputs: PlanInputs, previous: PreviousVersions) -> ComponentChange[DriverPlan] | None:
        mode = Mode.OS_MANAGED if previous.mode == Mode.PREINSTALLED else previous.mode
        if _is_installed(inputs.node.driver, (mode, previous.mode), previous.driver):
            return None
        if mode == Mode.PRECOMPILED:
            return _change_to(DriverPlan(mode, previous.driver, stage=True), inputs)
        if previous.installer.sha256 not in inputs.node.kept_packages:
            raise AscendError(f"There is no package of driver {previous.driver}.", impact=Impact.UNKNOWN)
        kept = Package(previous.installer.name, PackageLabel("driver", previous.driver, ""), previous.installer.sha256)
        return _change_to(DriverPlan(mode, previous.driver, kept), inputs)

    def apply(self, host: Host, node: Inspection, details: DriverPlan) -> None:
        driver_apply.install_driver(host, node, details, replace=True)

    def dry_run(self, host: Host, node: Inspection, details: DriverPlan) -> None:
        driver_apply.try_build_tools(host, node, details)

    def is_reboot_pending(self, node: Inspection) -> bool:
        return node.driver.reboot_pending

    def check_reboot(self, inputs: PlanInputs, changes: Changes, problems: Problems) -> None:
        if inputs.job:
            return
        node = with_planned_driver(inputs.node, changes)
        if problem := next_kernel_problem(node, node.driver.kernels):
            problems.add(problem, "")

    def record_previous(
        self, previous: PreviousVersions, inputs: PlanInputs, staged: list[Package]
    ) -> PreviousVersions:
        installer = PackageRef(staged[0].name, staged[0].sha256) if staged else _kept_installer(inputs.node)
        found = inputs.node.driver
        return replace(previous, mode=found.mode, driver=found.version, installer=installer)

    def record_target(self, target: TargetVersions, settings: Settings) -> TargetVersions:
        mode = "" if settings.npu_driver_mode == "auto" else settings.npu_driver_mode
        return replace(super().record_target(target, settings), mode=mode)
