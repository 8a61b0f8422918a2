"""Flash the chips' firmware, and flash the old one again if its package is there."""

from __future__ import annotations

from .....module_utils._base import versions
from .....module_utils._base.errors import AscendError, Code
from .....module_utils._node.inspection import Inspection
from .....module_utils._node.upgrade_record import PreviousVersions
from .....module_utils._vendor.compatibility import DRIVERS_OF_FIRMWARE, FIRMWARE_OF_DRIVER, is_listed
from ...._claims.claim_record import Phase
from ...._core.host import Host
from ...._core.problems import Problems
from ...._packages.catalog import Package
from ...._roles.driver import apply as driver_apply
from ...._roles.driver.driver_plan import DriverPlan
from ...._settings.settings import Settings
from ...._text.outside_text import without_backticks
from .driver import driver_planner, planned_driver
from .interface import Changes, Component, ComponentChange, PlanInputs

POWER_CYCLE_310P = "23.0.7"


def _change_to(package: Package, node: Inspection) -> ComponentChange[Package]:
    return ComponentChange(
        package,
        target=package.label.version,
        description=f"firmware {node.driver.firmware or 'as shipped'} to {package.label.version}",
        packages=[package],
        disturbs_chips=True,
        needs_reboot=True,
        # Firmware goes before the driver, but only a running driver can flash it.
        goes_last=not node.driver.has_chips,
    )


def _old_package(inputs: PlanInputs, version: str, driver_version: str) -> Package | None:
    """Return that firmware's package if it is there. The factory's firmware has none, so it cannot be demanded."""
    if not version:
        return None
    try:
        return driver_planner(inputs, Problems()).firmware_package(version, driver_version)
    except AscendError:
        return None


def _require_suited_pair(inputs: PlanInputs, new_driver: DriverPlan | None, new_firmware: Package | None) -> None:
    """Raise if the node would get a driver and a firmware of which neither lists the other. npu-smi judges so too.

    With only one list nothing is known, and the check firmware.compatibility decides on the upgraded node.
    """
    found, catalog = inputs.node.driver, inputs.catalog
    driver, suited_firmware = found.version, found.suited_firmware
    firmware, suited_drivers = found.firmware, found.suited_drivers
    if new_driver:
        source = new_driver.installer or next(iter(new_driver.bundles), None)
        driver = new_driver.version
        suited_firmware = catalog.version_info(source).get(FIRMWARE_OF_DRIVER, "") if source else ""
    if new_firmware:
        firmware = new_firmware.label.version
        suited_drivers = catalog.version_info(new_firmware).get(DRIVERS_OF_FIRMWARE, "")
    if (
        not (suited_firmware and suited_drivers)
        or is_listed(firmware, suited_firmware)
        or is_listed(driver, suited_drivers)
    ):
        return
    raise AscendError(
        without_backticks(
            f"Driver {driver} and firmware {firmware} do not suit each other. "
            f"The driver lists firmware {suited_firmware}, and the firmware lists drivers {suited_drivers}."
        ),
        "Set npu_driver_version and npu_driver_firmware_version to a pair that Huawei has released together.",
        code=Code.INCOMPATIBLE,
    )


class Firmware(Component[Package]):
    name = "firmware"
    phase = Phase.FIRMWARE
    check_id = "firmware.version"
    is_named_first = True

    def installed_version(self, node: Inspection) -> str:
        return node.driver.firmware

    def wanted_version(self, settings: Settings) -> str:
        return settings.npu_driver_firmware_version

    def plan(self, inputs: PlanInputs, earlier: Changes, problems: Problems) -> ComponentChange[Package] | None:
        found, new_driver = inputs.node.driver, planned_driver(earlier)
        if not (new_driver or found.mode.is_ours):
            return None
        package = None
        with problems.collecting():
            package = driver_planner(inputs, problems).firmware((new_driver or found).version)
            if new_driver or package:
                _require_suited_pair(inputs, new_driver, package)
        return _change_to(package, inputs.node) if package else None

    def rollback_packages(self, inputs: PlanInputs, missing: Problems) -> list[Package]:
        package = _old_package(inputs, inputs.node.driver.firmware, inputs.node.driver.version)
        return [package] if package else []

    def plan_rollback(self, inputs: PlanInputs, previous: PreviousVersions) -> ComponentChange[Package] | None:
        if versions.same(inputs.node.driver.firmware, previous.firmware):
            return None
        package = _old_package(inputs, previous.firmware, previous.driver)
        return _change_to(package, inputs.node) if package else None

    def apply(self, host: Host, node: Inspection, details: Package) -> None:
        driver_apply.flash(host, node, details, replace=True)

    def check_reboot(self, inputs: PlanInputs, changes: Changes, problems: Problems) -> None:
        node, new_driver = inputs.node, planned_driver(changes)
        if node.family != "310p" or self.name not in changes or new_driver is None:
            return
        was_past = versions.at_least(node.driver.version, POWER_CYCLE_310P)
        if was_past != versions.at_least(new_driver.version, POWER_CYCLE_310P):
            problems.add(
                f"A 310P that crosses driver {POWER_CYCLE_310P} needs a power cycle between firmware and driver.",
                "Upgrade the firmware alone, power-cycle the node, then upgrade the driver.",
            )

    def rollback_remark(self, previous: PreviousVersions, node: Inspection) -> str:
        if node.driver.firmware in ("", previous.firmware):
            return ""
        return "It keeps the new firmware, since there is no package of the old."
