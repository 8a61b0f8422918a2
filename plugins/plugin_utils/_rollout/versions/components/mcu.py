"""Flash the firmware of the cards' MCUs, one card at a time, and flash the old one again if its package is there."""

from __future__ import annotations

from .....module_utils._base import versions
from .....module_utils._base.errors import AscendError
from .....module_utils._driver import mcu
from .....module_utils._node.inspection import Inspection
from .....module_utils._node.upgrade_record import PreviousVersions
from ...._chips.usage.questions import question
from ...._claims.claim_record import Phase
from ...._core import long_steps
from ...._core.host import Host
from ...._core.problems import Problems
from ...._packages import delivery
from ...._packages.catalog import Package
from ...._roles.driver import chip_wait
from ...._roles.shared import npu_inspection
from ...._settings.settings import Settings
from .driver import planned_driver
from .interface import Changes, Component, ComponentChange, PlanInputs

# npu-smi takes a .bin image for the other chips.
TAKE_HPM = ("310b", "310p", "910b", "a3")


def _package(inputs: PlanInputs, version: str) -> Package:
    """Find the image of that version, as a file of its own or in the vendor's zip archive."""
    catalog, node = inputs.catalog, inputs.node
    suffix = "hpm" if node.family in TAKE_HPM else "bin"
    found = catalog.matching("mcu", version, node.family, node.arch)
    # Only the archive carries a signature that we can check.
    images = [] if catalog.ca_file else list(found)
    images += [image for archive in found if archive.label.format == "zip" for image in catalog.unzipped(archive)]
    for image in images:
        if (image.label.kind, image.label.format) == ("mcu", suffix) and versions.same(image.label.version, version):
            return catalog.checked(image)
    wanted = "a signed .zip" if catalog.ca_file else f"a .{suffix} image or its .zip"
    raise catalog.no_match_error("mcu", version, node.family, f"as {wanted}")


def _old_package(inputs: PlanInputs, version: str) -> Package | None:
    """Return that firmware's package if it is there. The factory's firmware has none, so it cannot be demanded."""
    try:
        return _package(inputs, version) if version else None
    except AscendError:
        return None


def _cards_without(node: Inspection, version: str) -> list[int]:
    return [int(card) for card, running in node.mcu.items() if not versions.same(running, version)]


def _change_to(package: Package, node: Inspection) -> ComponentChange[Package]:
    version = package.label.version
    before = ", ".join(sorted({node.mcu[str(card)] for card in _cards_without(node, version)} - {""}))
    return ComponentChange(
        package,
        target=version,
        description=f"MCU firmware {before or 'as found'} to {version}",
        packages=[package],
        disturbs_chips=True,
        # An old npu-smi may not understand a new image.
        goes_last=True,
    )


class Mcu(Component[Package]):
    name = "mcu"
    phase = Phase.FIRMWARE
    check_id = "mcu.version"

    def installed_version(self, node: Inspection) -> str:
        """Return the version that all cards have, or the empty string."""
        found = set(node.mcu.values())
        return found.pop() if len(found) == 1 else ""

    def wanted_version(self, settings: Settings) -> str:
        return settings.npu_driver_mcu_version

    def plan(self, inputs: PlanInputs, earlier: Changes, problems: Problems) -> ComponentChange[Package] | None:
        node, wanted = inputs.node, self.wanted_version(inputs.settings)
        is_ours = planned_driver(earlier) or node.driver.mode.is_ours
        if not wanted or not is_ours or node.readiness.virtual_machine:
            return None
        if node.mcu and not _cards_without(node, wanted):
            return None
        # After an interrupted flash, a card may not answer until it is flashed again.
        if node.mcu and not any(node.mcu.values()) and not node.upgrade:
            problems.add(
                "npu-smi tells the MCU version of no card, so a flash could not be confirmed.",
                "Leave npu_driver_mcu_version out for cards that have no MCU.",
            )
        with problems.collecting():
            return _change_to(_package(inputs, wanted), node)
        return None

    def rollback_packages(self, inputs: PlanInputs, missing: Problems) -> list[Package]:
        package = _old_package(inputs, self.installed_version(inputs.node))
        return [package] if package else []

    def plan_rollback(self, inputs: PlanInputs, previous: PreviousVersions) -> ComponentChange[Package] | None:
        version = previous.others.get(self.name, "")
        package = _old_package(inputs, version) if _cards_without(inputs.node, version) else None
        return _change_to(package, inputs.node) if package else None

    def apply(self, host: Host, node: Inspection, details: Package) -> None:
        chip_wait.await_chips(host)
        # The driver may have been replaced since `node` was inspected.
        node, version = npu_inspection.inspect(host), details.label.version
        for card in _cards_without(node, version):
            package = delivery.send(host, details, node.kept_packages)
            name = f"the flash of MCU firmware {version} on NPU ID {card}"
            host.say(name)
            long_steps.run(
                host, name, mcu.flash, card, package, version, host.settings.npu_driver_mcu_wait, question(host)
            )

    def rollback_remark(self, previous: PreviousVersions, node: Inspection) -> str:
        version = previous.others.get(self.name, "")
        if not version or not _cards_without(node, version):
            return ""
        return "Some cards keep the new MCU firmware, since there is no package of the old."
