"""Read the host's settings that change how fast a job runs."""

from __future__ import annotations

import glob
import os
import re

from . import files, procfs


def _chosen(path: str) -> str:
    """Return a file's value. Of a list such as "always [madvise] never", that is the word in brackets."""
    text = files.read_text(path).strip()
    marked = re.search(r"\[(\w+)\]", text)
    return marked.group(1) if marked else text


def _gibibytes(key: str) -> str:
    found = re.search(rf"(?m)^{key}:\s*([0-9]+) kB", files.read_text("/proc/meminfo"))
    return str(round(int(found.group(1)) / (1 << 20))) if found else ""


def settings() -> dict[str, str]:
    """Return each setting that the host tells, by its name in messages."""
    governors = set(map(_chosen, glob.glob("/sys/devices/system/cpu/cpu[0-9]*/cpufreq/scaling_governor")))
    found = {
        "CPU governor": " and ".join(sorted(governors)),
        "number of CPUs": str(os.cpu_count() or ""),
        "number of NUMA nodes": str(len(glob.glob("/sys/devices/system/node/node[0-9]*")) or ""),
        "memory in GiB": _gibibytes("MemTotal"),
        "swap in GiB": _gibibytes("SwapTotal"),
        "transparent huge pages": _chosen("/sys/kernel/mm/transparent_hugepage/enabled"),
        "NUMA balancing": _chosen("/proc/sys/kernel/numa_balancing"),
        "BIOS version": _chosen("/sys/class/dmi/id/bios_version"),
        "kernel": procfs.kernel(),
    }
    return {name: value for name, value in found.items() if value}
