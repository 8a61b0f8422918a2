"""The checks of the driver and the firmware: the right ones run now, and will run after a reboot."""

from __future__ import annotations

from .._base import chip_names, commands, versions
from .._base.check import FAIL, PASS, SKIPPED, UNKNOWN, WARN, Check, Status
from .._base.commands import RUN_SITE, RUN_UPGRADE
from .._base.errors import short_list
from .._vendor import driver_tree, hccn
from .._vendor.smi_table import Chip
from .copies import Copies
from .driver_state import STAGE_UNIT, AtStartOnly, DriverState, Mode

AT_START_ONLY = {
    AtStartOnly.SEVERITIES: "the severity table",
    AtStartOnly.TUNING: "the tuning of huge pages and socket buffers",
}
REBOOT = f"Reboot the node, or run {commands.playbook('site', ascend_allow_reboot=True)}."


def loaded(driver: DriverState, kernel: str) -> Check:
    is_ours = driver.mode.is_ours
    if driver.mode == Mode.NONE:
        return Check("driver.loaded", FAIL, "No driver is installed.", RUN_SITE)
    if not driver.complete:
        return Check("driver.loaded", FAIL, f"The install of driver {driver.version} did not finish.", RUN_SITE)
    if driver.reboot_pending:
        return Check(
            "driver.loaded", FAIL, f"Driver {driver.version} or its firmware needs a reboot to take effect.", REBOOT
        )
    if not driver.loaded:
        why = "is not loaded" if kernel in driver.kernels else f"has no module for the running kernel, {kernel}"
        fix = RUN_SITE if is_ours else "Someone else installed it, so it is not repaired: reinstall it for this kernel."
        if driver.mode == Mode.PRECOMPILED and kernel not in driver.kernels:
            fix = f"Add a bundle for it to the packages folder, and run {commands.SITE}. {commands.make_bundle()}"
        return Check("driver.loaded", FAIL, f"Driver {driver.version} {why}.", fix)
    return Check("driver.loaded", PASS, f"Driver {driver.version} is loaded ({driver.mode}).")


def drift(driver: DriverState, mode: str, version: str, minimum: str) -> str:
    """Describe how the node's driver differs from the wanted one. Return "" if it does not."""
    if mode not in ("auto", driver.mode):
        return f"The driver is {driver.mode} {driver.version}, and the inventory wants {mode}."
    if version and not versions.same(driver.version, version):
        return f"The driver is {driver.version or 'of an unknown version'}, and the inventory wants {version}."
    if minimum and not versions.at_least(driver.version, minimum):
        return f"The driver is {driver.version or 'of an unknown version'}, older than the minimum, {minimum}."
    return ""


def version_check(driver: DriverState, running: str | None, mode: str, version: str, minimum: str) -> Check:
    if running and driver.version and not driver.reboot_pending and not versions.same(running, driver.version):
        fix = "Reboot. If that does not help, old modules are in the initramfs: rebuild it (dracut --force, update-initramfs -u)."
        return Check("driver.version", FAIL, f"Driver {driver.version} is on disk, but {running} is running.", fix)
    difference = drift(driver, mode, version, minimum)
    if difference:
        return Check("driver.version", FAIL, difference, RUN_UPGRADE)
    return Check("driver.version", PASS, driver.version)


def next_boot(driver: DriverState, kernel: str, rebuilds: bool) -> Check:
    """Check that the kernel that boots next has the driver. `rebuilds` is True if DKMS will build it."""
    if driver.owned_by_operator:
        return Check("driver.next_boot", SKIPPED, "An operator loads this driver at each boot.")
    if driver.mode == Mode.PRECOMPILED and not driver.stage_program:
        return Check("driver.next_boot", FAIL, f"{STAGE_UNIT} is not enabled, so a reboot leaves no driver.", RUN_SITE)
    if not kernel:
        return Check("driver.next_boot", WARN, "/boot does not tell which kernel boots next.")
    if kernel in driver.kernels:
        return Check("driver.next_boot", PASS, f"The next kernel, {kernel}, has the driver.")
    if driver.mode == Mode.PRECOMPILED:
        fix = f"Add a bundle for that kernel to the packages folder and run {commands.SITE}, or boot the old kernel."
        return Check("driver.next_boot", FAIL, f"The node will boot {kernel}, for which it has no bundle.", fix)
    if rebuilds:
        return Check(
            "driver.next_boot",
            WARN,
            f"The node will boot {kernel}; DKMS has yet to build its module.",
            f"dkms autoinstall -k {kernel}",
        )
    after = f"run {commands.SITE}" if driver.mode == Mode.OS_MANAGED else "reinstall the driver"
    return Check(
        "driver.next_boot",
        FAIL,
        f"The node will boot {kernel}, which has no NPU module.",
        f"Boot the old kernel, or {after} after the reboot.",
    )


def notices(driver: DriverState, messages: list[str]) -> list[Check]:
    """Turn npu-smi's own warnings, such as that the install is not complete, into checks."""
    fix = RUN_SITE if driver.mode == Mode.PRECOMPILED else "Reinstall the driver when the node is idle."
    return [Check("driver.notices", WARN, f"npu-smi says: {notice}", fix) for notice in messages]


def paths(folders: list[str]) -> list[Check]:
    """Warn of the driver's files that have become folders."""
    if not folders:
        return []
    return [
        Check(
            "driver.paths",
            WARN,
            f"There is a folder where a file belongs: {', '.join(folders)}. A container that mounts a missing path makes one.",
            "Remove it with rmdir, put back the file if there was one, and correct that container's mounts.",
        )
    ]


def modules(copies: Copies) -> Check:
    if copies.modules_must_wait:
        detail = f"While a workload runs, these modules wait for the next boot: {short_list(copies.missing_modules)}."
        return Check("driver.modules", WARN, detail, f"Reboot or run {commands.SITE} when the node is idle.")
    if copies.missing_modules:
        detail = f"Workloads may fail, because these modules are not loaded: {short_list(copies.missing_modules)}."
        return Check("driver.modules", FAIL, detail, RUN_SITE)
    return Check("driver.modules", PASS, "Every module that the staged driver needs is loaded.")


def files(driver: DriverState, copies: Copies) -> list[Check]:
    """Check our copies of the driver's files."""
    from_folder = f"{RUN_SITE} The packages folder must have it."
    found: list[tuple[Status, str, str]] = [
        (FAIL, f"The bundle for kernel {kernel} is damaged: {short_list(names, 3)}.", from_folder)
        for kernel, names in copies.damaged_bundles.items()
    ]
    if copies.is_installer_damaged:
        found.append((WARN, f"The node's copy of {driver.installer.name} is gone or damaged.", from_folder))
    if driver.stage_program and copies.program_checksum not in ("", driver.stage_program):
        found.append((FAIL, "The program that stages the driver at boot is damaged.", RUN_SITE))
    if copies.is_record_lost:
        found.append((FAIL, "Our record of the driver is gone, so the next boot would not stage it.", RUN_SITE))
    elif driver.stage_program and not copies.program_checksum:
        found.append(
            (WARN, "The program that stages the driver at boot is old, and does not wait for all chips.", RUN_SITE)
        )
    if copies.outdated_files:
        found.append((WARN, f"{short_list(copies.outdated_files)} is missing or is not this driver's.", RUN_SITE))
    elif copies.loses_addresses_on_reset:
        detail = "The node has no boot hook (/usr is read-only, or the bundle has none), so a chip that is reset loses its address."
        found.append((WARN, detail, f"After a reset, run {hccn.recovery_command(driver_tree.STAGED)}."))
    if copies.late_nodes:
        found.append(
            (WARN, f"{short_list(copies.late_nodes)} appeared too late to be given its owner and address.", RUN_SITE)
        )
    for kernel, names in copies.bundle_gaps.items():
        effect = "" if copies.rates_faults(kernel) else ", so the driver rates every fault as a Warning"
        fix = (
            f"Delete the bundle, make it again with {commands.BUNDLE} from an os_managed node, and run {commands.SITE}."
        )
        found.append((WARN, f"The bundle for kernel {kernel} lacks {short_list(names)}{effect}.", fix))
    if copies.waits_for_boot:
        found.append(
            (
                WARN,
                f"These wait for the next boot: {short_list([AT_START_ONLY[what] for what in copies.waits_for_boot])}.",
                "Reboot when the node is idle.",
            )
        )
    if not found:
        return [Check("driver.files", PASS, "Our copies match their checksums.")]
    return [Check("driver.files", *entry) for entry in found]


def firmware(running: dict[int, str], wanted: str, is_virtual: bool) -> Check:
    if is_virtual:
        return Check("firmware.version", SKIPPED, "A virtual machine's firmware is managed by its host.")
    if not all(version and version != "NA" for version in running.values()):
        return Check(
            "firmware.version",
            UNKNOWN,
            "npu-smi does not tell every card's firmware version.",
            "See npu-smi info -t board.",
        )
    others = sorted({version for version in running.values() if not versions.same(version, wanted)})
    if others:
        return Check(
            "firmware.version",
            FAIL,
            f"The firmware is {', '.join(others)}, and the inventory wants {wanted}.",
            RUN_UPGRADE,
        )
    return Check("firmware.version", PASS, wanted)


def mcu_version(running: dict[str, str], wanted: str, is_virtual: bool) -> Check:
    """Check the firmware of the cards' MCUs. `running` has each one's version by NPU id, or the empty string."""
    if is_virtual:
        return Check("mcu.version", SKIPPED, "A virtual machine's MCUs are managed by its host.")
    if not running or not all(running.values()):
        fix = "See npu-smi upgrade -b mcu -i NPU_ID. Leave npu_driver_mcu_version out for cards that have no MCU."
        return Check("mcu.version", UNKNOWN, "npu-smi does not tell every card's MCU version.", fix)
    others = {card: version for card, version in running.items() if not versions.same(version, wanted)}
    if others:
        found = f"The MCU firmware of NPU ID {short_list(list(others))} is {', '.join(sorted(set(others.values())))}"
        return Check("mcu.version", FAIL, f"{found}, and the inventory wants {wanted}.", RUN_UPGRADE)
    return Check("mcu.version", PASS, wanted)


def firmware_compatibility(verdicts: dict[int, str], chips: list[Chip]) -> Check:
    """Check that firmware and driver are compatible.

    `verdicts` has npu-smi's word for each card: OK, NOK, UNKNOWN, NOT SUPPORT, or nothing.
    """
    unsuited = [
        chip_names.on_card([chip.physical_id for chip in chips if chip.npu_id == card], card)
        for card, verdict in verdicts.items()
        if verdict == "NOK"
    ]
    if unsuited:
        return Check(
            "firmware.compatibility",
            FAIL,
            f"npu-smi says that the firmware of {short_list(unsuited)} is not compatible with the driver.",
            f"Set npu_driver_version and npu_driver_firmware_version to a pair that Huawei has released together. {RUN_UPGRADE}",
        )
    if set(verdicts.values()) == {"OK"}:
        return Check("firmware.compatibility", PASS, "npu-smi says that firmware and driver are compatible.")
    return Check("firmware.compatibility", SKIPPED, "npu-smi does not tell whether firmware and driver are compatible.")
