"""Carry out a plan for the driver on a node. `site`, `upgrade` and `maintain` all use these functions."""

from __future__ import annotations

import dataclasses

from ....module_utils._base import wire
from ....module_utils._chips.in_use import Question
from ....module_utils._driver import driver_install
from ....module_utils._driver import stage as driver_stage
from ....module_utils._driver.request import DriverRequest, DriverResult
from ....module_utils._node.inspection import Inspection
from ....module_utils._vendor.chip_start import too_slow
from ..._chips.usage.questions import question
from ..._core import long_steps
from ..._core.host import Host
from ..._core.problems import Problems
from ..._packages import delivery
from ..._packages.catalog import Package
from ..._packages.delivery import send
from ..shared import npu_inspection
from ..shared.account import account
from . import chip_wait
from .driver_plan import STAGE_PROGRAM, DriverPlan, DriverPlanner, is_guest


def try_build_tools(host: Host, node: Inspection, driver: DriverPlan) -> None:
    """Raise if the node's repositories cannot supply the build tools. It installs nothing."""
    packages = sorted({*node.readiness.missing_packages, *host.settings.npu_driver_extra_packages})
    if driver.installer and packages and not driver.os_files:
        host.run(driver_install.dry_run_prepare, packages)


def _in_use_question(host: Host, replaces: bool) -> Question:
    """Return the in-use check that the node repeats just before the change.

    A first install ignores containers that are only privileged: with no driver, they cannot be using a chip.
    """
    asked = question(host)
    return asked if replaces else dataclasses.replace(asked, ignored_containers=["*"])


def install_driver(
    host: Host, node: Inspection, driver: DriverPlan, replace: bool = False, again: bool = False
) -> bool:
    """Install or stage the driver. Return True if the node then needs a reboot."""
    settings, kept = host.settings, node.kept_packages
    wanted = DriverRequest(
        version=driver.version,
        account=account(settings),
        for_all=settings.npu_driver_install_for_all,
        guest=is_guest(node, settings),
        extra_packages=settings.npu_driver_extra_packages,
        firmware=driver.firmware.label.version if driver.firmware and not replace else "",
        chip_wait=settings.npu_driver_chip_wait,
        await_links=settings.npu_verify_network,
        replace=replace,
        again=again,
    )
    name = f"the install of {driver.mode} driver {driver.version} on kernel {node.kernel}"
    asked = _in_use_question(host, replace)
    if driver.installer:
        os_files = [send(host, package, kept) for package in driver.os_files]
        installer = send(host, driver.installer, kept)
        name = f"{name}, for DKMS" if again else name
        return _needs_reboot(
            host, long_steps.run(host, name, driver_install.install, wanted, installer, os_files, asked)
        )
    bundles = [send(host, package, kept) for package in driver.bundles]
    if node.driver.loaded:
        # No chip has to start, so this is quick.
        return _needs_reboot(host, host.run(driver_stage.stage, wanted, bundles, STAGE_PROGRAM.content, asked))
    chip_wait.announce(host)
    return _needs_reboot(
        host, long_steps.run(host, name, driver_stage.stage, wanted, bundles, STAGE_PROGRAM.content, asked)
    )


def collect_install(host: Host) -> bool:
    """Wait for an install that `install_driver` has only started. Return True if the node then needs a reboot."""
    return _needs_reboot(host, wire.load(DriverResult, long_steps.collect(host)))


def _needs_reboot(host: Host, result: DriverResult) -> bool:
    if result.chips and not result.chips.is_complete:
        host.warn(f"{host.name}: {too_slow(result.chips, host.settings.npu_driver_chip_wait)}")
    return result.reboot_pending


def repair_copies(host: Host, node: Inspection, driver: DriverPlan) -> None:
    """Replace the node's damaged copy of the installer, if the plan has a spare, and record the checksums."""
    host.run(driver_install.repair_copies, [send(host, driver.spare, node.kept_packages)] if driver.spare else [])


def flash(host: Host, node: Inspection, firmware: Package, replace: bool = False) -> None:
    chip_wait.await_chips(host)
    package = send(host, firmware, node.kept_packages)
    version, asked = firmware.label.version, _in_use_question(host, replace)
    long_steps.run(host, f"the flash of firmware {version}", driver_install.flash, package, version, asked)


def continue_after_reboot(host: Host) -> bool:
    """Repair the driver if it did not come back, and flash firmware that waited for it. Return True to reboot again."""
    chip_wait.await_chips(host)
    node, problems = npu_inspection.inspect(host), Problems()
    plan = DriverPlanner(node, host.settings, delivery.catalog(host), problems).for_site()
    problems.refuse_if_any()
    needs_reboot = install_driver(host, node, plan) if plan.installer or plan.stage else node.driver.reboot_pending
    if plan.repair_copies:
        repair_copies(host, node, plan)
    if plan.firmware and not needs_reboot:
        flash(host, node, plan.firmware)
        return True
    return needs_reboot
