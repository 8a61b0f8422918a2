"""What the vendor's installer and boot script do outside the driver's tree, done for a staged driver."""

from __future__ import annotations

import contextlib
import os
import re
import shutil

from .._system import files, process
from .._vendor import driver_tree, hccn_recovery
from .._vendor.driver_tree import INSTALL_INFO, SEVERITY_TABLE
from .._vendor.smi_sharing import CONFIG as VNPU_CONFIG
from .driver_state import DriverRecord

# The kernel runs it whenever a chip has booted. It gives the chip its owner and its address.
BOOT_HOOK = "/usr/bin/device_boot_init.sh"
NO_VNPUS = "vnpu_config_recover:enable\n[vnpu-config start]\n[vnpu-config end]\n"
DEVICE_NODE = r"davinci\w+|devmm_svm|hisi_hdc|dvpp_cmdlist|lqdcmi_pcidev"
CHIP_NODE = r"/dev/davinci(\d+)"
HUGE_PAGES = "/sys/kernel/mm/transparent_hugepage"
SYSCTL_FLOORS = {"/proc/sys/net/core/wmem_max": 2097152, "/proc/sys/net/unix/max_dgram_qlen": 51200}


def _lines(values: dict[str, str]) -> bytes:
    return "".join(f"{key}={value}\n" for key, value in values.items()).encode()


def _wanted(bundle: str, record: DriverRecord) -> dict[str, bytes]:
    """Return the content that each file outside the tree should have.

    npu-smi and the firmware's installer read the install info, so its firmware lines are kept.
    """
    info = {
        **driver_tree.install_info(),
        "UserName": record.user,
        "UserGroup": record.group,
        "Driver_Install_Type": "full",
        "Driver_Install_Path_Param": os.path.dirname(driver_tree.USUAL),
        "Driver_Install_For_All": "yes" if record.for_all else "no",
        "Driver_Install_Mode": "vnpu_guest" if record.guest else "normal",
        "Driver_Install_Status": "complete",
    }
    hook = f"{bundle}/driver/tools/{os.path.basename(BOOT_HOOK)}"
    contents = {
        INSTALL_INFO: _lines(info),
        SEVERITY_TABLE: files.read_bytes(f"{bundle}{SEVERITY_TABLE}"),
        BOOT_HOOK: None if files.is_read_only(BOOT_HOOK) else files.read_bytes(hook),
    }
    return {path: content for path, content in contents.items() if content is not None}


def outdated(bundle: str, record: DriverRecord) -> dict[str, bytes]:
    """Return the files that are missing or differ, with the content that they should have."""
    return {
        path: content
        for path, content in _wanted(bundle, record).items()
        if not os.path.isfile(path) or files.read_bytes(path) != content
    }


def put_files(bundle: str, record: DriverRecord) -> None:
    for path, content in outdated(bundle, record).items():
        # A container's mount of a missing file makes it a folder.
        files.remove_if_empty(path)
        files.write(path, content, 0o550 if path == BOOT_HOOK else 0o644)
    if not os.path.exists(VNPU_CONFIG):
        files.write(VNPU_CONFIG, NO_VNPUS.encode(), 0o600)


def remove_files() -> None:
    info = {key: value for key, value in driver_tree.install_info().items() if not key.startswith("Driver_")}
    keeps_firmware = any(key.startswith("Firmware_") for key in info)
    unwanted = [SEVERITY_TABLE, BOOT_HOOK]
    if keeps_firmware:
        files.write(INSTALL_INFO, _lines(info))
    else:
        unwanted.append(INSTALL_INFO)
    if files.read_text(VNPU_CONFIG) in ("", NO_VNPUS):
        unwanted.append(VNPU_CONFIG)
    for path in unwanted:
        with contextlib.suppress(OSError):
            os.unlink(path)


def device_nodes() -> list[str]:
    return [f"/dev/{name}" for name in files.list_folder("/dev") if re.fullmatch(DEVICE_NODE, name)]


def late_device_nodes() -> list[str]:
    """Return the device nodes that still have the kernel's default mode, because their chips started after the wait had ended."""
    return [path for path in device_nodes() if os.stat(path).st_mode & 0o777 == 0o600]


def set_device_permissions(record: DriverRecord, paths: list[str]) -> None:
    for path in paths:
        shutil.chown(path, record.user, record.group)
        os.chmod(path, 0o666 if record.for_all else 0o660)
        # The kernel takes a chip's owner and mode at its first opening, and keeps them when it makes the node anew.
        if re.fullmatch(CHIP_NODE, path):
            with contextlib.suppress(OSError):
                os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))


def set_up_late_chips(record: DriverRecord) -> None:
    """Give the chips that started late their device permissions and their network settings."""
    late = late_device_nodes()
    set_device_permissions(record, late)
    hccn_recovery.recover([int(chip) for chip in re.findall(CHIP_NODE, " ".join(late))])


def _set(path: str, value: object) -> None:
    with contextlib.suppress(OSError), open(path, "w", encoding="ascii") as setting:
        setting.write(f"{value}\n")


def tune() -> None:
    """Enlarge the socket buffers, and allow huge pages for programs that ask.

    Higher values that someone has set stay.
    """
    for path, floor in SYSCTL_FLOORS.items():
        if int(files.read_text(path) or floor) < floor:
            _set(path, floor)
    if "[never]" in files.read_text(f"{HUGE_PAGES}/enabled"):
        _set(f"{HUGE_PAGES}/enabled", "madvise")
    if "[never]" in files.read_text(f"{HUGE_PAGES}/shmem_enabled"):
        _set(f"{HUGE_PAGES}/shmem_enabled", "advise")
        process.run(["mount", "-o", "remount,huge=advise", "/dev/shm"])
