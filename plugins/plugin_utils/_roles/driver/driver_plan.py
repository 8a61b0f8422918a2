"""Decide what to do about a node's driver. It reads the inspection and the packages folder, and touches no node."""

from __future__ import annotations

import contextlib
import os
import re
from dataclasses import dataclass, field, replace

from ....module_utils._base import commands, versions
from ....module_utils._base.errors import AscendError, short_list
from ....module_utils._driver import bundle, driver_checks
from ....module_utils._driver.driver_state import Mode
from ....module_utils._node.inspection import Inspection
from ....module_utils._system import boot
from ....module_utils._system.accounts import Account
from ....module_utils._system.os_packages import headers_package
from ..._core.problems import Problems
from ..._packages.catalog import Catalog, Package, fits, require_one_version
from ..._settings.settings import Settings
from ..shared import boot_programs
from ..shared.account import account

STAGE_PROGRAM = boot_programs.build("_driver.stage_boot", "main")
# The free space that the installer demands. A package also needs room to be kept and unpacked.
INSTALLER_MB = 300
UNPACKED_FACTOR = 5


@dataclass(frozen=True)
class DriverPlan:
    mode: Mode
    version: str
    installer: Package | None = None
    os_files: list[Package] = field(default_factory=list)
    stage: bool = False
    bundles: list[Package] = field(default_factory=list)
    firmware: Package | None = None
    # Record the checksums of the node's copies, after replacing a damaged installer with `spare`.
    repair_copies: bool = False
    spare: Package | None = None

    @property
    def changes(self) -> bool:
        return bool(self.installer or self.stage or self.firmware or self.repair_copies)


def is_guest(node: Inspection, settings: Settings) -> bool:
    """Whether the node is a virtual machine with a vNPU, which needs the guest's modules."""
    return bool(settings.npu_driver_vnpu_guest or any(function.is_slice for function in node.pci))


def wants_other_firmware(node: Inspection, settings: Settings) -> bool:
    wanted = settings.npu_driver_firmware_version
    return bool(wanted) and not node.readiness.virtual_machine and not versions.same(node.driver.firmware, wanted)


def next_kernel_problem(node: Inspection, kernels_with_driver: list[str]) -> str:
    """Return why the kernel that boots next would have no driver, or an empty string."""
    problem = boot.next_kernel_problem(node.next_kernel, node.installed_kernels, kernels_with_driver)
    if not problem:
        return ""
    return f"{problem} Make {node.kernel} the default kernel, by its name, or add a bundle for the other."


class DriverPlanner:
    def __init__(self, node: Inspection, settings: Settings, catalog: Catalog, problems: Problems) -> None:
        self.node = node
        self.settings = settings
        self.catalog = catalog
        self.problems = problems

    def for_site(self) -> DriverPlan:
        """Plan a first install or a repair. `site` never replaces a driver, so any other difference is refused."""
        driver, mode = self.node.driver, self.settings.npu_driver_mode
        if driver.owned_by_operator and mode != Mode.PREINSTALLED:
            raise AscendError(
                f"An operator manages this node's driver ({driver.root or '/var/lib/ascend'}).",
                "Set npu_driver_mode: preinstalled to use it as it is, or take the operator off the node first.",
            )
        if driver.mode == Mode.NONE:
            return self._first_install(mode)
        wanted = self.settings.npu_driver_version
        if (
            driver.mode == Mode.OS_MANAGED
            and not driver.complete
            and not driver.loaded
            and mode in ("auto", Mode.OS_MANAGED)
        ):
            # An install that failed may be tried with another version.
            return self._with_firmware(self.fresh(Mode.OS_MANAGED, wanted or driver.version))
        if difference := driver_checks.drift(driver, mode, wanted, self.settings.npu_driver_min_version):
            raise AscendError(f"{difference} site never replaces a driver.", commands.RUN_UPGRADE)
        plan = self.repair()
        # The cards may have had that version all along, which shows only once the driver runs.
        is_owed = driver.firmware_owed and not versions.same(driver.firmware_owed, driver.firmware)
        if is_owed or not driver.complete:
            return self._with_firmware(plan)
        if driver.mode != Mode.PREINSTALLED and wants_other_firmware(self.node, self.settings):
            firmware = driver.firmware or "not known"
            found = f"The firmware is {firmware}, and the inventory wants {self.settings.npu_driver_firmware_version}."
            raise AscendError(f"{found} site never flashes a live node.", commands.RUN_UPGRADE)
        return plan

    def _first_install(self, mode: str) -> DriverPlan:
        driver = self.node.driver
        if mode == Mode.PREINSTALLED:
            raise AscendError(
                "npu_driver_mode is preinstalled, but the node has no driver.", "Install one, or choose another mode."
            )
        if driver.loaded and not driver.removed_version:
            raise AscendError(
                "A driver is loaded, but its files are nowhere that we know of.",
                "Reboot the node if it was uninstalled.",
            )
        if self.node.readiness.leftovers:
            leftovers = short_list(self.node.readiness.leftovers)
            self.problems.add(
                f"An earlier install, not ours, left {leftovers}, which fails the next.", f"Delete {leftovers}."
            )
        plan = self.fresh(mode, self.settings.npu_driver_version)
        if driver.loaded and plan.mode == Mode.OS_MANAGED:
            self.problems.add("The modules of the driver that was removed are still loaded.", "Reboot the node first.")
        return self._with_firmware(plan)

    def repair(self) -> DriverPlan:
        """Plan to keep the node's driver version, and to restore what it lacks."""
        driver = self.node.driver
        if driver.mode == Mode.OS_MANAGED and not driver.runs_now_or_after_reboot:
            return self.fresh(Mode.OS_MANAGED, driver.version)
        if driver.mode == Mode.PRECOMPILED:
            bundles = self._bundles(driver.version, self._kernels_with_intact_bundle()) + self._fuller_bundles()
            return DriverPlan(
                Mode.PRECOMPILED, driver.version, stage=bool(bundles) or not self._is_staged(), bundles=bundles
            )
        spare = self._spare_installer() if self.node.copies.is_installer_damaged else None
        return DriverPlan(
            driver.mode, driver.version, repair_copies=bool(spare or self.node.copies.needs_sealing), spare=spare
        )

    def _kernels_with_intact_bundle(self) -> list[str]:
        return [kernel for kernel in self.node.driver.kernels if kernel not in self.node.copies.damaged_bundles]

    def _is_staged(self) -> bool:
        """Whether the precompiled driver is fully set up, with this release's boot program."""
        driver, copies = self.node.driver, self.node.copies
        return (
            driver.runs_now_or_after_reboot
            and bool(driver.root or driver.reboot_pending)
            and driver.stage_program == copies.program_checksum == STAGE_PROGRAM.digest
            and driver.chip_wait == self.settings.npu_driver_chip_wait
            and (not copies.missing_modules or copies.modules_must_wait)
            and not (copies.needs_sealing or copies.outdated_files or copies.late_nodes)
        )

    def _fuller_bundles(self) -> list[Package]:
        """Return the bundles that have been packed again with the severity table, which the node's copies lack."""
        node, catalog = self.node, self.catalog
        kernels = [kernel for kernel in node.copies.bundle_gaps if kernel in self._kernels_with_intact_bundle()]
        if not kernels or not os.path.isdir(catalog.folder):
            return []
        return [
            catalog.checked(package)
            for kernel in kernels
            for package in catalog.matching("bundle", node.driver.version, node.family, node.arch, kernel)[:1]
            if not bundle.read_manifest(package.path).lacks_severity_table
        ]

    def _spare_installer(self) -> Package | None:
        """Return the very installer that the node once got, if the folder still has it.

        The driver runs without its installer, so a missing file is no error.
        """
        with contextlib.suppress(AscendError):
            package = self.installer(self.node.driver.version)
            return package if package.sha256 == self.node.driver.installer.sha256 else None
        return None

    def fresh(self, wanted_mode: str, version: str) -> DriverPlan:
        """Plan to install this version, whatever the node has now."""
        node = self.node
        if wanted_mode != "auto":
            mode = Mode(wanted_mode)
        else:
            has_bundle = not self.settings.npu_driver_url and self.catalog.matching(
                "bundle", version, node.family, node.arch, node.kernel
            )
            mode = Mode.PRECOMPILED if has_bundle or node.readiness.usr_read_only else Mode.OS_MANAGED
        self._check_node(mode)
        if mode == Mode.PRECOMPILED:
            is_this = node.driver.mode == Mode.PRECOMPILED and versions.same(node.driver.version, version)
            bundles = self._bundles(version, self._kernels_with_intact_bundle() if is_this else [])
            plan = DriverPlan(mode, bundles[0].label.version if bundles else version, stage=True, bundles=bundles)
        else:
            installer = self.installer(version)
            lacking = [*node.readiness.missing_packages, *self.settings.npu_driver_extra_packages]
            plan = DriverPlan(mode, installer.label.version, installer, self.os_files(node.kernel, lacking))
        minimum = self.settings.npu_driver_min_version
        if minimum and not versions.at_least(plan.version, minimum):
            self.problems.add(
                f"Driver {plan.version} is older than npu_driver_min_version, {minimum}.",
                "Use a newer one, or lower the minimum.",
            )
        self._check_space(plan)
        return plan

    def _check_node(self, mode: Mode) -> None:
        """Add the problems of the node that would make an install in this mode fail."""
        ready, recorded, wanted = self.node.readiness, self.node.driver.recorded_account, account(self.settings)
        if ready.secure_boot:
            self.problems.add(
                "Secure Boot is on, so the kernel would reject the driver's unsigned modules.",
                "Turn it off in the firmware's settings.",
            )
        for path in ready.folders_for_files:
            self.problems.add(
                f"{path} is a directory; a container that mounted the missing file made it one.", f"rmdir {path}"
            )
        for conflict in ready.account_conflicts:
            self.problems.add(
                f"{conflict}, and accounts are never renumbered.", "Change npu_driver_uid or npu_driver_gid."
            )
        if mode == Mode.OS_MANAGED and recorded not in ("", f"{wanted.user}:{wanted.group}"):
            self.problems.add(
                f"/etc/ascend_install.info records the account {recorded}, and the installer accepts no other.",
                "Set npu_driver_user and npu_driver_group to it.",
            )
        if mode == Mode.OS_MANAGED and wanted.user == "root" and not self.settings.npu_driver_install_for_all:
            self.problems.add(
                "The installer takes root as the driver's account only together with npu_driver_install_for_all.",
                "Set it.",
            )
        if mode == Mode.OS_MANAGED and ready.usr_read_only:
            self.problems.add(
                "/usr is read-only, so the vendor's installer cannot run.", "Use npu_driver_mode: precompiled."
            )

    def _check_space(self, plan: DriverPlan) -> None:
        packages = [*filter(None, [plan.installer]), *plan.bundles]
        unpacked_mb = sum(os.path.getsize(package.path) for package in packages) * UNPACKED_FACTOR // 2**20
        for path, free in self.node.readiness.free_mb.items():
            needed = unpacked_mb + (INSTALLER_MB if plan.installer else 1)
            if free <= needed and (plan.installer or not path.startswith("/usr")):
                self.problems.add(f"{path} has {free} MB free, and the driver needs {needed}.", "Free some space.")

    def _bundles(self, version: str, kept: list[str]) -> list[Package]:
        """Return the bundles to send: the running kernel's first, then those of the node's other kernels.

        The kernels in `kept` already have theirs.
        """
        node, catalog = self.node, self.catalog
        running = []
        if node.kernel not in kept:
            running = catalog.matching("bundle", version, node.family, node.arch, node.kernel)
            if not running:
                fix = commands.make_bundle(self.settings.host_name)
                raise catalog.no_match_error(
                    "bundle", version, node.family, node.arch, f"kernel {node.kernel}", fix=fix
                )
            require_one_version(running, "npu_driver_version")
            version = running[0].label.version
        others = [
            kernel
            for kernel in node.installed_kernels
            if kernel not in (*kept, node.kernel) and os.path.isdir(catalog.folder)
        ]
        choices = [running, *(catalog.matching("bundle", version, node.family, node.arch, kernel) for kernel in others)]
        return [catalog.checked(found[0]) for found in choices if found]

    def _sources(self, version: str) -> list[Package]:
        """Return the driver packages that fit the node, with the preferred format first."""
        node, settings = self.node, self.settings
        if settings.npu_driver_url:
            package = self.catalog.downloaded(settings.npu_driver_url, settings.npu_driver_checksum)
            if fits(package.label, version, node.family, node.arch):
                return [package]
            if not self.catalog.folder:
                raise AscendError(
                    f"npu_driver_url gives {package.name}; this node needs {version} {node.family}, {node.arch}.",
                    "Set it for each kind of node.",
                )
        formats = ["run", "zip", self._os_package_format()]
        found = [
            package
            for package in self.catalog.matching("driver", version, node.family, node.arch)
            if package.label.format in formats
        ]
        return sorted(found, key=lambda package: formats.index(package.label.format))

    def installer(self, version: str) -> Package:
        """Find and check the vendor's installer of that version."""
        node, settings = self.node, self.settings
        found = self._sources(version)
        if not found:
            raise self.catalog.no_match_error("driver", version, node.family, node.arch)
        require_one_version(found, "npu_driver_version")
        signed = [package for package in found if package.label.format == "zip"]
        if self.catalog.ca_file and not signed:
            raise AscendError(
                f"npu_driver_ca_file is set, but {found[0].name} carries no signature.",
                "Use the vendor's .zip, which does.",
            )
        package = signed[0] if self.catalog.ca_file else found[0]
        if package.label.format == "zip":
            package = self._inside(package, "driver", package.label.version)
        if package.label.format != "run" and (
            settings.npu_driver_install_for_all or account(settings).user != Account().user
        ):
            raise AscendError(
                f"{package.name} takes neither another account nor npu_driver_install_for_all.", "Use the .run package."
            )
        if package.label.format != "run" and is_guest(node, settings):
            raise AscendError(f"{package.name} cannot install the modules of a vNPU's guest.", "Use the .run package.")
        return self.catalog.checked(package)

    def _inside(self, archive: Package, kind: str, version: str) -> Package:
        """Return the package of that kind from the vendor's zip archive."""
        inside = self.catalog.unzipped(archive)
        found = [
            package
            for package in inside
            if package.label.kind == kind and fits(package.label, version, self.node.family, self.node.arch)
        ]
        if not found:
            raise AscendError(
                f"{archive.name} has no {kind} {version} for this node. It has: {short_list([p.name for p in inside]) or 'no .run file'}.",
                "Check the version.",
            )
        return found[0]

    def os_files(self, kernel: str, lacking: list[str]) -> list[Package]:
        """Return the folder's OS packages from which to install `lacking`, for a build for that kernel."""
        ready = self.node.readiness
        if not lacking:
            return []
        paths = self.catalog.os_files(self.node.platform, f".{self._os_package_format()}")
        names = {path: os.path.basename(path) for path in paths}
        headers = headers_package(ready.package_manager, kernel)
        # An RPM flavour has its own name, as in kernel-lt-devel, and may add to the release, as in +64k.
        fitting = (headers, f"-devel-{kernel.partition('+')[0]}")
        own = [path for path, name in names.items() if any(sign in name for sign in fitting)]
        if paths and headers in lacking and not own:
            raise AscendError(
                f"os/{self.node.platform}/ in the packages folder lacks {headers}.",
                "Add it: the kernel is never changed to fit other headers.",
            )
        # Kernels and other kernels' headers are large, and would never be installed.
        usable = [
            path
            for path, name in names.items()
            if path in own or not name.startswith(("kernel-", "linux-image")) or re.match(r"kernel.*-headers", name)
        ]
        return [self.catalog.plain_file(path) for path in usable]

    def firmware(self, driver_version: str) -> Package | None:
        """Return the package of the firmware that the inventory wants, unless the node has that already."""
        if not wants_other_firmware(self.node, self.settings):
            return None
        return self.firmware_package(self.settings.npu_driver_firmware_version, driver_version)

    def firmware_package(self, version: str, driver_version: str) -> Package:
        """Find the firmware as a file of its own, or else in the driver's zip archive."""
        node = self.node
        if self.catalog.folder and not self.catalog.ca_file:
            for package in self.catalog.matching("firmware", version, node.family, node.arch):
                if package.label.format in ("run", self._os_package_format()):
                    return self.catalog.checked(package)
        for package in self._sources(driver_version):
            if package.label.format == "zip":
                return self.catalog.checked(self._inside(package, "firmware", version))
        raise self.catalog.no_match_error("firmware", version, node.family)

    def _os_package_format(self) -> str:
        return "deb" if self.node.readiness.package_manager == "apt" else "rpm"

    def _with_firmware(self, plan: DriverPlan) -> DriverPlan:
        return replace(plan, firmware=self.firmware(plan.version))
