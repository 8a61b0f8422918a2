"""Stage the precompiled Ascend driver for the running kernel and load it. Written by npuops.ascend.

It runs at each boot, alone and with only the standard library. Every step can be repeated.
With --undo it takes its mounts and files away, and leaves the modules loaded.
"""

from __future__ import annotations

import contextlib
import glob
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
STAGED = Path("/run/ascend/driver")
USUAL = Path("/usr/local/Ascend/driver")
DCMI = Path("/usr/local/dcmi")
NPU_SMI = Path("/usr/local/bin/npu-smi")
PLACEHOLDERS = Path("/run/ascend/usr-local")
OVERLAY_NAME = "npuops-ascend"
LOADER_CONFIG = Path("/etc/ld.so.conf.d/npuops-ascend.conf")
HOME_SETTING = Path("/lib/davinci.conf")
FALLBACK_HOME = Path("/home/bios/driver")
CHIP_START_SECONDS = 120


class StagingError(Exception):
    pass


def attempt(*argv: object, timeout: int = 120) -> str:
    """The program's complaint, or nothing if it succeeded."""
    environment = {
        "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "LD_LIBRARY_PATH": f"{STAGED}/lib64/common:{STAGED}/lib64/driver" if isinstance(argv[0], Path) else "",
        "LC_ALL": "C",
    }
    words = [str(word) for word in argv]
    try:
        done = subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout, env=environment, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (
        (done.stderr + done.stdout).decode(errors="replace").strip() or f"{words[0]} failed" if done.returncode else ""
    )


def run(*argv: object) -> None:
    complaint = attempt(*argv)
    if complaint:
        raise StagingError(complaint)


def mounts() -> list[tuple[Path, str]]:
    """Each mount point with its source."""
    rows = [line.split() for line in Path("/proc/self/mountinfo").read_text().splitlines()]
    return [(Path(row[4]), row[row.index("-") + 2]) for row in rows]


def is_mounted(path: Path) -> bool:
    return any(point == path.resolve() for point, _source in mounts())


def make_mount_point(path: Path, like: Path) -> None:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        if like.is_dir():
            path.mkdir()
        else:
            path.touch()


def bind(source: Path, target: Path) -> None:
    """The runtime refuses a symlink. A bind inherits noexec, which would keep libdcmi.so from loading."""
    if not is_mounted(target):
        make_mount_point(target, source)
        run("mount", "--bind", source, target)
    run("mount", "-o", "remount,bind,ro,exec", target)


def open_usr_local(binds: dict[Path, Path]) -> None:
    """Where /usr/local is read-only, lay the missing mount points over it."""
    local = Path("/usr/local")
    if all(target.exists() for target in binds) or not os.statvfs(local).f_flag & os.ST_RDONLY:
        return
    for target, source in binds.items():
        make_mount_point(PLACEHOLDERS / "points" / target.relative_to(local), source)
    merged = PLACEHOLDERS / "merged"
    merged.mkdir(exist_ok=True)
    inside = [point for point, _source in mounts() if local in point.parents]
    run("mount", "-t", "overlay", OVERLAY_NAME, "-o", f"ro,lowerdir={PLACEHOLDERS}/points:{local}", merged)
    run("mount", "--make-private", merged)
    for point in inside:
        run("mount", "--bind", point, merged / point.relative_to(local))
    run("mount", "--rbind", merged, local)
    run("umount", "--lazy", merged)


def point_kernel_at_boot_images() -> None:
    """The module reads the chips' boot images from the tree that /lib/davinci.conf names, or else from /home/bios."""
    setting = f"DAVINCI_HOME_PATH={STAGED.parent}\n"
    try:
        if not HOME_SETTING.exists() or HOME_SETTING.read_text() != setting:
            HOME_SETTING.write_text(setting)
    except OSError:
        bind(STAGED, FALLBACK_HOME)


def load_modules() -> None:
    """No order is published, so those that fail are tried again for as long as others succeed."""

    def is_loaded(module: Path) -> bool:
        return Path("/sys/module", module.name.split(".")[0].replace("-", "_")).is_dir()

    waiting = [module for module in sorted((STAGED / "host").glob("*.ko*")) if not is_loaded(module)]
    complaints: dict[Path, str] = {}
    while waiting:
        complaints = {module: attempt("insmod", module) for module in waiting}
        failed = [module for module in waiting if complaints[module]]
        if failed == waiting:
            break
        waiting = failed
    if not any(Path("/sys/module", name).is_dir() for name in ("drv_pcie_host", "drv_vpcie")):
        reasons = {complaint.rpartition(": ")[2] for complaint in complaints.values() if complaint}
        raise StagingError(f"The driver's modules do not load: {'; '.join(sorted(reasons))}.")
    for module in waiting:
        print(f"Not loaded, which is harmless for an optional module such as npu_peermem: {complaints[module]}")


def wait_for_chips() -> None:
    """Until every card has started, or for a limited time if some have: one dead card must not cost the others."""
    deadline = time.monotonic() + CHIP_START_SECONDS
    while True:
        counts = [Path(path).read_text().strip() for path in glob.glob("/sys/bus/pci/devices/*/davinci_dev_num")]
        started = glob.glob("/dev/davinci[0-9]*")
        if started and ("0" not in counts or time.monotonic() > deadline):
            return
        if time.monotonic() > deadline:
            raise StagingError(f"The modules are loaded, but no chip started in {CHIP_START_SECONDS} s.")
        time.sleep(0.5)


def stage() -> None:
    record = json.loads((HERE / "driver.json").read_text())
    kernel = Path("/proc/sys/kernel/osrelease").read_text().strip()
    bundle = HERE / "bundles" / record["version"].lower() / kernel
    if not bundle.is_dir():
        others = ", ".join(sorted(path.name for path in bundle.parent.glob("[0-9]*"))) or "none"
        raise StagingError(
            f"There is no bundle of driver {record['version']} for kernel {kernel}. There are: {others}."
        )
    bind(bundle / "driver", STAGED)
    binds = {USUAL: STAGED, DCMI: bundle / "dcmi", NPU_SMI: STAGED / "tools/npu-smi"}
    open_usr_local(binds)
    for target, source in binds.items():
        bind(source, target)
    LOADER_CONFIG.write_text("".join(f"{USUAL}/lib64/{name}\n" for name in ("common", "driver", "inner")))
    run("ldconfig", "-X")
    point_kernel_at_boot_images()
    load_modules()
    wait_for_chips()
    for name in os.listdir("/dev"):
        if re.fullmatch(r"davinci\w+|devmm_svm|hisi_hdc|dvpp_cmdlist", name):
            shutil.chown(f"/dev/{name}", record["user"], record["group"])
            os.chmod(f"/dev/{name}", 0o666 if record["for_all"] else 0o660)
    # An installed driver has a hook in /usr/bin for this; a staged one does not.
    addresses, tool = Path("/etc/hccn.conf"), STAGED / "tools/hccn_tool"
    if tool.exists() and addresses.is_file() and addresses.read_bytes().strip():
        print(attempt(tool, "-a", "-cfg", "recovery", timeout=300) or "The chips have their addresses.")


def undo() -> None:
    for target in (FALLBACK_HOME, NPU_SMI, DCMI, USUAL, STAGED):
        if is_mounted(target):
            run("umount", "--lazy", target)
    if (Path("/usr/local"), OVERLAY_NAME) in mounts():
        run("umount", "--lazy", "/usr/local")
    shutil.rmtree(PLACEHOLDERS, ignore_errors=True)
    for path in (LOADER_CONFIG, HOME_SETTING, NPU_SMI):
        with contextlib.suppress(OSError):
            if path != NPU_SMI or path.stat().st_size == 0:
                path.unlink()
    for path in (FALLBACK_HOME, FALLBACK_HOME.parent, DCMI, USUAL, USUAL.parent, STAGED, STAGED.parent):
        with contextlib.suppress(OSError):
            path.rmdir()
    run("ldconfig", "-X")


if __name__ == "__main__":
    os.umask(0o022)
    try:
        if sys.argv[1:] == ["--undo"]:
            undo()
        else:
            stage()
    except (StagingError, OSError, LookupError) as failure:
        sys.exit(str(failure))
