"""Give the kernel that boots next its modules. We never choose or install a kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from ....module_utils._base.commands import make_bundle
from ....module_utils._base.errors import AscendError, short_list
from ....module_utils._driver import dkms, driver_install
from ....module_utils._driver.driver_state import Mode
from ....module_utils._node.inspection import Inspection
from ....module_utils._system import boot
from ..._claims.drain import Blocked
from ..._core import long_steps
from ..._core.host import Host
from ..._core.problems import Problems
from ..._packages import delivery
from ..._roles.driver import apply as driver_apply
from ..._roles.driver.driver_plan import DriverPlan, DriverPlanner
from ..._roles.shared import npu_inspection

T = TypeVar("T")
WITHOUT_DKMS = "Reboot the node yourself, and the next run builds the driver there."


def _next_kernels_without_driver(node: Inspection) -> list[str]:
    """Return the kernels that may boot next and have no driver. If GRUB's files do not tell, any installed one may."""
    if node.driver.owned_by_operator:
        return []
    coming = [node.next_kernel] if node.next_kernel else node.installed_kernels
    return [kernel for kernel in coming if kernel not in node.driver.kernels or kernel in node.copies.damaged_bundles]


def _refuse(node: Inspection, kernels: list[str], fix: str) -> Blocked:
    with_driver = [kernel for kernel in node.installed_kernels if kernel not in kernels]
    problem = boot.next_kernel_problem(node.next_kernel, node.installed_kernels, with_driver)
    return Blocked(f"{problem} {fix} Or make {node.kernel} the default kernel again.")


def planned(host: Host, node: Inspection, make: Callable[[DriverPlanner], T]) -> T:
    """Return what the driver's planner makes, or raise all its problems."""
    problems = Problems()
    made = make(DriverPlanner(node, host.settings, delivery.catalog(host), problems))
    problems.refuse_if_any()
    return made


def plan_modules(host: Host, node: Inspection) -> str:
    """Describe what `provide_modules` would do, or raise Blocked if it could not."""
    kernels = _next_kernels_without_driver(node)
    if not kernels:
        return ""
    if node.driver.mode == Mode.OS_MANAGED:
        return f"DKMS builds the driver for kernel {short_list(kernels)}"
    if node.driver.mode != Mode.PRECOMPILED:
        raise _refuse(node, kernels, "A pre-installed driver is its owner's to build: do that in your tasks.")
    bundled = {bundle.label.kernel for bundle in planned(host, node, DriverPlanner.repair).bundles}
    if lacking := [kernel for kernel in kernels if kernel not in bundled]:
        raise _refuse(
            node, lacking, f"Add its bundle of {node.driver.version} to the packages folder. {make_bundle(host.name)}"
        )
    return f"the bundle for kernel {short_list(kernels)} is staged"


def _install_tools(host: Host, node: Inspection, kernel: str, packages: list[str]) -> None:
    if packages:
        files = planned(host, node, lambda planner: planner.os_files(kernel, packages))
        host.run(driver_install.prepare, packages, [delivery.send(host, file, []) for file in files], kernel)


def _install_dkms_requirements(host: Host, node: Inspection, lacking: list[str]) -> str:
    """Install what the vendor's installer needs before it will use DKMS. Return why that failed, or nothing."""
    if not lacking:
        return ""
    cause = ""
    try:
        _install_tools(host, node, node.kernel, sorted({*lacking, *node.readiness.missing_packages}))
    except AscendError as error:
        cause = f"{error.detail} {error.fix}"
    if lacking := host.run(dkms.needs, node.kernel).to_register:
        return f"The installer uses DKMS only with {short_list(lacking)}, which could not be installed. {cause}".strip()
    return ""


def _install_again(host: Host, node: Inspection, driver: DriverPlan) -> None:
    host.say("installing the driver again, for DKMS")
    driver_apply.install_driver(host, node, driver, replace=True, again=True)


def _same_driver(host: Host, node: Inspection) -> DriverPlan:
    return planned(host, node, lambda planner: planner.fresh(Mode.OS_MANAGED, node.driver.version))


def _register_with_dkms(host: Host, node: Inspection, kernels: list[str], lacking: list[str]) -> None:
    driver = _same_driver(host, node)
    if obstacle := _install_dkms_requirements(host, node, lacking):
        raise _refuse(node, kernels, f"{obstacle} {WITHOUT_DKMS}")
    _install_again(host, node, driver)
    if not host.run(dkms.needs, node.kernel).is_registered:
        cause = "This driver's package does not use DKMS, and builds only for the running kernel."
        raise _refuse(node, kernels, f"{cause} {WITHOUT_DKMS}")


def may_register_early(node: Inspection) -> bool:
    return node.driver.mode == Mode.OS_MANAGED and node.readiness.package_manager in ("dnf", "yum")


def register_early(host: Host, node: Inspection, before_changing: Callable[[], None]) -> None:
    """Register the driver with DKMS before the user's tasks, since an update replaces the headers that this needs.

    If that cannot be done, the tasks still run, because they may install no kernel.
    """
    if not may_register_early(node) or (needs := host.run(dkms.needs, node.kernel)).is_registered:
        return
    try:
        driver = _same_driver(host, node)
        obstacle = _install_dkms_requirements(host, node, needs.to_register)
    except AscendError as error:
        obstacle = error.detail
    if obstacle:
        host.say(f"the driver stays unknown to DKMS. {obstacle}")
        return
    before_changing()
    _install_again(host, node, driver)


def prepare_for_dkms(host: Host, node: Inspection) -> None:
    """Install what makes the next install register the driver with DKMS, so that it need not be installed twice."""
    if obstacle := _install_dkms_requirements(host, node, host.run(dkms.needs, node.kernel).to_register):
        host.say(f"the driver stays unknown to DKMS. {obstacle}")


def provide_modules(host: Host, node: Inspection, before_changing: Callable[[], None]) -> None:
    """Stage the bundle, or build the driver with DKMS, for each kernel that may boot next."""
    if not plan_modules(host, node):
        return
    before_changing()
    if node.driver.mode == Mode.PRECOMPILED:
        driver_apply.install_driver(host, node, planned(host, node, DriverPlanner.repair))
        return
    kernels = _next_kernels_without_driver(node)
    # Missing headers are found out while the running driver is still whole.
    for kernel in kernels:
        needs = host.run(dkms.needs, kernel)
        _install_tools(host, node, kernel, needs.missing_packages)
    if not needs.is_registered:
        _register_with_dkms(host, node, kernels, needs.to_register)
    for kernel in _next_kernels_without_driver(npu_inspection.inspect(host)):
        host.say(f"building the driver for kernel {kernel}")
        long_steps.run(host, f"the build for kernel {kernel}", dkms.build, kernel)
