"""Give the kernel that boots next its modules. We never choose or install a kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from ...module_utils._base.commands import make_bundle
from ...module_utils._base.errors import short_list
from ...module_utils._driver import dkms
from ...module_utils._driver import install as driver_install
from ...module_utils._driver.state import Mode
from ...module_utils._node.inspection import Inspection
from ...module_utils._system import boot
from .._core.host import Host
from .._core.problems import Problems
from .._driver import apply as driver_apply
from .._driver.plan import Planner
from .._maintenance.vacate import Blocked
from .._npu import inspection as npu_inspection
from .._packages import delivery

T = TypeVar("T")


def _coming_without_driver(node: Inspection) -> list[str]:
    """Where GRUB's files do not tell which comes next, any installed kernel may."""
    if node.driver.owned_by_operator:
        return []
    coming = [node.next_kernel] if node.next_kernel else node.installed_kernels
    return [kernel for kernel in coming if kernel not in node.driver.kernels or kernel in node.copies.damaged_bundles]


def _refuse(node: Inspection, kernels: list[str], fix: str) -> Blocked:
    sound = [kernel for kernel in node.installed_kernels if kernel not in kernels]
    trouble = boot.kernel_trouble(node.next_kernel, node.installed_kernels, sound)
    return Blocked(f"{trouble} {fix} Or make {node.kernel} the default kernel again.")


def planned(host: Host, node: Inspection, make: Callable[[Planner], T]) -> T:
    """Return what the driver's planner makes, or raise all its problems."""
    problems = Problems()
    made = make(Planner(node, host.settings, delivery.catalog(host), problems))
    problems.refuse_if_any()
    return made


def foresee(host: Host, node: Inspection) -> str:
    """Say what `provide` would do, or raise Blocked if it could not."""
    kernels = _coming_without_driver(node)
    if not kernels:
        return ""
    if node.driver.mode == Mode.OS_MANAGED:
        return f"DKMS builds the driver for kernel {short_list(kernels)}"
    if node.driver.mode != Mode.PRECOMPILED:
        raise _refuse(node, kernels, "A pre-installed driver is its owner's to build: do that in your tasks.")
    bundled = {bundle.label.kernel for bundle in planned(host, node, Planner.repair).bundles}
    if lacking := [kernel for kernel in kernels if kernel not in bundled]:
        raise _refuse(
            node, lacking, f"Add its bundle of {node.driver.version} to the packages folder. {make_bundle(host.name)}"
        )
    return f"the bundle for kernel {short_list(kernels)} is staged"


def _install_tools(host: Host, node: Inspection, kernel: str, packages: list[str]) -> None:
    if packages:
        files = planned(host, node, lambda planner: planner.os_files(kernel, packages))
        host.run(driver_install.prepare, packages, [delivery.send(host, file, []) for file in files], kernel)


def _register_with_dkms(host: Host, node: Inspection, kernels: list[str], has_dkms: bool) -> None:
    driver = planned(host, node, lambda planner: planner.fresh(Mode.OS_MANAGED, node.driver.version))
    if not has_dkms:
        _install_tools(host, node, node.kernel, sorted({"dkms", *node.readiness.missing_packages}))
    host.say("installing the driver again, for DKMS")
    driver_apply.put_driver(host, node, driver, replace=True, again=True)
    if not host.run(dkms.needs, node.kernel).is_registered:
        raise _refuse(
            node,
            kernels,
            "This driver's package does not use DKMS, and builds only for the running kernel. "
            "Reboot the node yourself, and the next run builds the driver there.",
        )


def provide(host: Host, node: Inspection, before_changing: Callable[[], None]) -> None:
    if not foresee(host, node):
        return
    before_changing()
    if node.driver.mode == Mode.PRECOMPILED:
        driver_apply.put_driver(host, node, planned(host, node, Planner.repair))
        return
    kernels = _coming_without_driver(node)
    # Missing headers are found out while the running driver is still whole.
    for kernel in kernels:
        needs = host.run(dkms.needs, kernel)
        _install_tools(host, node, kernel, needs.missing_packages)
    if not needs.is_registered:
        _register_with_dkms(host, node, kernels, needs.has_dkms)
    for kernel in _coming_without_driver(npu_inspection.inspect(host)):
        host.say(f"building the driver for kernel {kernel}")
        host.run(dkms.build, kernel)
