"""Facts about how this node boots."""

from __future__ import annotations

import glob
import re
import time

from .._base.errors import short_list
from . import files, grub, process, procfs


def has_secure_boot() -> bool:
    return any(files.read_text(path).endswith("\x01") for path in glob.glob("/sys/firmware/efi/efivars/SecureBoot-*"))


def uptime() -> float:
    return time.clock_gettime(procfs.CLOCK_BOOTTIME)


def is_starting() -> bool:
    """Return True until systemd has started the units of this boot."""
    return process.run(["systemctl", "is-system-running"]).stdout.strip() in ("initializing", "starting")


def is_virtual_machine() -> bool:
    if process.which("systemd-detect-virt"):
        return process.run(["systemd-detect-virt", "--vm", "--quiet"]).status == 0
    return " hypervisor" in files.read_text("/proc/cpuinfo")


def installed_kernels() -> list[str]:
    """Return the versions of the kernels in /boot, oldest first."""
    names = [name[len("vmlinuz-") :] for name in files.list_folder("/boot") if re.match(r"vmlinuz-\d", name)]
    kernels = [name for name in names if "rescue" not in name]
    return sorted(kernels, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])


def _grub_file(name: str) -> str:
    return files.read_text(f"/boot/grub/{name}") or files.read_text(f"/boot/grub2/{name}")


def next_kernel() -> str:
    """Return the kernel that the next boot starts, or the empty string if that is not known."""
    environment = _grub_file("grubenv")
    # grubby does not know of an entry that is chosen for one boot.
    if process.which("grubby") and not files.key_values(environment).get("next_entry"):
        default = re.search(r"vmlinuz-(\S+)", process.run(["grubby", "--default-kernel"]).stdout)
        if default:
            return default.group(1)
    paths = ["/etc/default/grub", *sorted(glob.glob("/etc/default/grub.d/*.cfg"))]
    config = _grub_file("grub.cfg")
    setting = grub.default_entry("\n".join(map(files.read_text, paths)), config)
    return grub.choose_kernel(installed_kernels(), setting, environment, config)


def next_kernel_problem(upcoming: str, installed: list[str], with_driver: list[str]) -> str:
    """Return why a reboot could leave the node without its driver, or "". If `upcoming` is empty, any kernel may boot."""
    candidates = [upcoming] if upcoming else installed
    without_driver = [kernel for kernel in candidates if kernel not in with_driver]
    if not without_driver:
        return ""
    start = "would start" if upcoming else "may start, as far as GRUB's files show,"
    return f"A reboot {start} kernel {short_list(without_driver)}, with no driver."
