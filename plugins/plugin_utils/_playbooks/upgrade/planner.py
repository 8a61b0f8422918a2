"""What must change on a node to reach the inventory's versions, or to go back. Nothing here touches the node."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._base import commands, versions
from ....module_utils._base.errors import AscendError, Impact
from ....module_utils._driver import checks as driver_checks
from ....module_utils._driver.state import DriverState, Mode
from ....module_utils._node.inspection import Inspection
from ....module_utils._node.upgrade_record import PreviousVersions, TargetVersions
from ....module_utils._system.kept_packages import PackageRef
from ..._core.problems import Problems
from ..._packages.catalog import Catalog, Package
from ..._packages.package_names import PackageLabel
from ..._roles.driver.driver_plan import DriverPlan, DriverPlanner, next_kernel_problem
from ..._roles.runtime import runtime_plan
from ..._roles.runtime.runtime_plan import RuntimePlan
from ..._settings.settings import Settings

POWER_CYCLE_310P = "23.0.7"
NO_WAY_BACK = (
    "Add it, or set ascend_upgrade_without_rollback: the old one is removed before the new one is known to work."
)


@dataclass(frozen=True)
class Moves:
    driver: DriverPlan | None = None
    firmware: Package | None = None
    runtime: RuntimePlan | None = None
    reboot: bool = False

    @property
    def disturbs_chips(self) -> bool:
        return bool(self.driver or self.firmware or self.reboot)

    def runs_installer(self, node: Inspection) -> bool:
        """Whether the vendor's installer is to unload a running driver. It leaves a staged one to the reboot."""
        return bool(
            self.driver and self.driver.installer and node.driver.loaded and node.driver.mode != Mode.PRECOMPILED
        )

    @property
    def packages(self) -> list[Package]:
        of_driver = [self.driver.installer, *self.driver.bundles] if self.driver else []
        return list(filter(None, [*of_driver, self.firmware, self.runtime.package if self.runtime else None]))

    @property
    def targets(self) -> list[str]:
        return [
            f"{self.driver.mode} {self.driver.version}" if self.driver else "",
            self.firmware.label.version if self.firmware else "",
            self.runtime.version if self.runtime else "",
        ]

    def __bool__(self) -> bool:
        return self.disturbs_chips or self.runtime is not None


def _has(driver: DriverState, modes: tuple[str, ...], version: str) -> bool:
    return driver.mode in modes and versions.same(driver.version, version) and driver.runs_now_or_after_reboot


def target_of(settings: Settings) -> TargetVersions:
    mode = "" if settings.npu_driver_mode == "auto" else settings.npu_driver_mode
    return TargetVersions(
        mode, settings.npu_driver_version, settings.npu_driver_firmware_version, settings.npu_runtime_version
    )


class UpgradePlanner:
    def __init__(self, node: Inspection, settings: Settings, catalog: Catalog) -> None:
        self.node = node
        self.settings = settings
        self.catalog = catalog

    def forward(self, problems: Problems) -> Moves:
        node, planner = self.node, DriverPlanner(self.node, self.settings, self.catalog, problems)
        driver = firmware = runtime = None
        if node.copies.is_record_lost:
            problems.add("Our record of the driver is gone.", commands.RUN_SITE)
        with problems.gathered():
            driver = self._driver(planner)
        if driver or node.driver.mode.is_ours:
            with problems.gathered():
                firmware = planner.firmware(driver.version if driver else node.driver.version)
        wanted = self.settings.npu_runtime_version
        if wanted and node.has_engine and not versions.same(node.runtime.version, wanted):
            runtime = runtime_plan.plan(node, self.settings, self.catalog, problems)
            runtime_plan.check_fit(node, runtime, problems)
        moves = Moves(driver, firmware, runtime, self._needs_reboot(driver, firmware))
        if moves.reboot:
            self._check_reboot(moves, problems)
        return moves

    def _driver(self, planner: DriverPlanner) -> DriverPlan | None:
        found, mode, version = self.node.driver, self.settings.npu_driver_mode, self.settings.npu_driver_version
        if found.mode == Mode.NONE and not self.node.upgrade:
            raise AscendError("The node has no driver to upgrade.", commands.RUN_SITE)
        mode = found.mode if mode == "auto" else mode
        if mode == Mode.PREINSTALLED or found.owned_by_operator:
            if difference := driver_checks.drift(found, mode, version, self.settings.npu_driver_min_version):
                fix = (
                    "Take the operator off the node first."
                    if found.owned_by_operator
                    else "To adopt it, set npu_driver_mode to os_managed or precompiled."
                    if found.mode == Mode.PREINSTALLED
                    else "Take ours off with the remove playbook, then install your own."
                )
                raise AscendError(f"{difference} A pre-installed driver is its owner's to change.", fix)
            return None
        return None if _has(found, (mode,), version or found.version) else planner.fresh(mode, version or found.version)

    def _needs_reboot(self, driver: DriverPlan | None, firmware: Package | None) -> bool:
        node = self.node
        # A staged driver is never unloaded, and a guest cannot reset these chips.
        cannot_reset = node.readiness.virtual_machine and node.family in ("910b", "a3")
        is_staged = node.driver.mode == Mode.PRECOMPILED and node.driver.loaded
        by_driver = driver and (driver.mode == Mode.PRECOMPILED or is_staged or cannot_reset)
        return bool(by_driver or firmware or node.driver.reboot_pending)

    def _check_reboot(self, moves: Moves, problems: Problems) -> None:
        node, driver = self.node, moves.driver
        if not self.settings.ascend_allow_reboot:
            problems.add("This upgrade needs a reboot.", "Set ascend_allow_reboot.")
        kernels = node.driver.kernels
        if driver:
            kernels = [node.kernel, *(bundle.label.kernel for bundle in driver.bundles)]
        if trouble := next_kernel_problem(node, kernels):
            problems.add(trouble, "")
        sides = {versions.at_least(side.version, POWER_CYCLE_310P) for side in (node.driver, driver) if side}
        if node.family == "310p" and moves.firmware and len(sides) > 1:
            problems.add(
                f"A 310P that crosses driver {POWER_CYCLE_310P} needs a power cycle between firmware and driver.",
                "Upgrade the firmware alone, power-cycle the node, then upgrade the driver.",
            )

    def way_back(self, moves: Moves, problems: Problems) -> tuple[PreviousVersions, list[Package]]:
        """What the node has now, with the packages that it must be sent to get back to that."""
        node, found, lacking = self.node, self.node.driver, Problems()
        installer = found.installer if found.installer.sha256 in node.kept_packages else PackageRef()
        packages = []
        if moves.driver and found.mode != Mode.PRECOMPILED and not installer:
            with lacking.gathered():
                packages.append(DriverPlanner(node, self.settings, self.catalog, Problems()).installer(found.version))
                installer = PackageRef(packages[0].name, packages[0].sha256)
        # A node whose driver does not run has nothing to lose.
        if (
            moves.driver
            and found.mode == Mode.PRECOMPILED
            and found.loaded
            and next_kernel_problem(node, found.kernels)
        ):
            lacking.add(
                f"The node has no bundle of {found.version} for the kernel that it boots next, {node.next_kernel or 'which is not known'}.",
                "",
            )
        if moves.runtime:
            with lacking.gathered():
                if not versions.is_version(node.runtime.version):
                    raise AscendError("The version of the node's runtime is not known.")
                packages.append(runtime_plan.package_of(node.runtime.version, node, self.settings, self.catalog))
        if moves.firmware:
            packages += filter(None, [self._firmware(found.firmware, found.version)])
        for error in lacking.errors if not self.settings.ascend_upgrade_without_rollback else []:
            problems.add(f"There is no way back: {error.detail}", NO_WAY_BACK)
        return PreviousVersions(found.mode, found.version, found.firmware, node.runtime.version, installer), packages

    def _firmware(self, version: str, driver_version: str) -> Package | None:
        """The factory's firmware has no package, so going back to it cannot be demanded."""
        if not version:
            return None
        try:
            return DriverPlanner(self.node, self.settings, self.catalog, Problems()).firmware_package(
                version, driver_version
            )
        except AscendError:
            return None

    def back(self, previous: PreviousVersions) -> Moves:
        node, driver, runtime = self.node, None, None
        mode = Mode.OS_MANAGED if previous.mode == Mode.PREINSTALLED else previous.mode
        if not _has(node.driver, (mode, previous.mode), previous.driver):
            if mode == Mode.PRECOMPILED:
                driver = DriverPlan(mode, previous.driver, stage=True)
            elif previous.installer.sha256 in node.kept_packages:
                kept = Package(
                    previous.installer.name, PackageLabel("driver", previous.driver, ""), previous.installer.sha256
                )
                driver = DriverPlan(mode, previous.driver, kept)
            else:
                raise AscendError(f"There is no package of driver {previous.driver}.", impact=Impact.UNKNOWN)
        is_flashed = not versions.same(node.driver.firmware, previous.firmware)
        firmware = self._firmware(previous.firmware, previous.driver) if is_flashed else None
        if not versions.same(node.runtime.version, previous.runtime):
            settings = self.settings.but(npu_runtime_version=previous.runtime)
            runtime = runtime_plan.plan(node, settings, self.catalog, Problems())
            if runtime.package is None:
                raise AscendError(f"There is no package of runtime {previous.runtime}.", impact=Impact.UNKNOWN)
        return Moves(driver, firmware, runtime, self._needs_reboot(driver, firmware))

    def described(self, moves: Moves) -> str:
        node, parts = self.node, []
        if moves.firmware:
            parts.append(f"firmware {node.driver.firmware or 'as shipped'} to {moves.firmware.label.version}")
        if moves.driver:
            mode = "" if moves.driver.mode == node.driver.mode else f"{moves.driver.mode} "
            parts.append(f"{node.driver.mode} driver {node.driver.version} to {mode}{moves.driver.version}")
        if moves.runtime:
            parts.append(f"runtime {node.runtime.version} to {moves.runtime.version}")
        if moves.reboot:
            parts.append("with a reboot")
        return ", ".join(parts)
