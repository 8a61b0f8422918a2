"""Facts about how this node boots."""

from __future__ import annotations

import glob
import re

from . import _files, _process


def has_secure_boot() -> bool:
    return any(_files.read_text(path).endswith("\x01") for path in glob.glob("/sys/firmware/efi/efivars/SecureBoot-*"))


def is_virtual_machine() -> bool:
    if _process.which("systemd-detect-virt"):
        return _process.run(["systemd-detect-virt", "--vm", "--quiet"]).status == 0
    return " hypervisor" in _files.read_text("/proc/cpuinfo")


def installed_kernels() -> list[str]:
    """Oldest first."""
    names = [name[len("vmlinuz-") :] for name in _files.list_folder("/boot") if re.match(r"vmlinuz-\d", name)]
    kernels = [name for name in names if "rescue" not in name]
    return sorted(kernels, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])


def choose_kernel(kernels: list[str], grub_default: str, grub_environment: str) -> str:
    """The kernel that GRUB's settings name, or else the newest, which is its first entry. Empty if it cannot be told."""
    saved = _files.key_values(grub_environment)
    entry = saved.get("next_entry") or (saved.get("saved_entry", "") if grub_default in ("", "saved") else grub_default)
    named = [kernel for kernel in kernels if kernel in entry]
    if not named and re.search(r"(^|>)0*[1-9][0-9]*(>|$)", entry):
        # A place in the menu, which only GRUB's own scripts can tell.
        return ""
    return max(named, key=len) if named else kernels[-1] if kernels else ""


def next_kernel() -> str:
    """Empty if it cannot be told."""
    if _process.which("grubby"):
        default = re.search(r"vmlinuz-(\S+)", _process.run(["grubby", "--default-kernel"]).stdout)
        if default:
            return default.group(1)
    setting = _files.key_values(_files.read_text("/etc/default/grub")).get("GRUB_DEFAULT", "")
    environment = _files.read_text("/boot/grub/grubenv") or _files.read_text("/boot/grub2/grubenv")
    return choose_kernel(installed_kernels(), setting.strip("'"), environment)
