"""Make a staged tree appear where the runtime, the loader and the kernel look for a driver."""

from __future__ import annotations

import contextlib
import os
import shutil
from pathlib import Path

from .._system import files
from .._system.process import must_run
from .._vendor import driver_tree

STAGED = Path(driver_tree.STAGED)
USUAL = Path(driver_tree.USUAL)
DCMI = Path("/usr/local/dcmi")
NPU_SMI = Path(driver_tree.NPU_SMI_PATHS[0])
PLACEHOLDERS = Path("/run/ascend/usr-local")
OVERLAY_NAME = "npuops-ascend"
LOADER_CONFIG = Path("/etc/ld.so.conf.d/npuops-ascend.conf")
HOME_SETTING = Path("/lib/davinci.conf")
FALLBACK_HOME = Path("/home/bios/driver")


def _run(*argv: object) -> None:
    must_run([str(word) for word in argv], 120)


def _mounts() -> list[tuple[Path, str]]:
    """Return each mount point with its source."""
    rows = [line.split() for line in files.read_text("/proc/self/mountinfo").splitlines()]
    return [(Path(row[4]), row[row.index("-") + 2]) for row in rows]


def _is_mounted(path: Path) -> bool:
    return any(point == path.resolve() for point, _source in _mounts())


def _make_mount_point(path: Path, like: Path) -> None:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        if like.is_dir():
            path.mkdir()
        else:
            path.touch()


def _bind(source: Path, target: Path) -> None:
    """Bind-mount `source` at `target`, read-only and with exec.

    The runtime refuses a symlink. A bind mount inherits noexec, which would keep libdcmi.so from loading.
    """
    # A bind keeps showing a file that has since been replaced.
    if _is_mounted(target) and not target.samefile(source):
        _run("umount", "--lazy", target)
    if not _is_mounted(target):
        _make_mount_point(target, source)
        _run("mount", "--bind", source, target)
    _run("mount", "-o", "remount,bind,ro,exec", target)


def _overlay_usr_local(binds: dict[Path, Path]) -> None:
    """If /usr/local is read-only, add the missing mount points to it with an overlay."""
    local = Path("/usr/local")
    if all(target.exists() for target in binds) or not files.is_read_only(str(local)):
        return
    for target, source in binds.items():
        _make_mount_point(PLACEHOLDERS / "points" / target.relative_to(local), source)
    merged = PLACEHOLDERS / "merged"
    merged.mkdir(exist_ok=True)
    inside = [point for point, _source in _mounts() if local in point.parents]
    _run("mount", "-t", "overlay", OVERLAY_NAME, "-o", f"ro,lowerdir={PLACEHOLDERS}/points:{local}", merged)
    _run("mount", "--make-private", merged)
    for point in inside:
        _run("mount", "--bind", point, merged / point.relative_to(local))
    _run("mount", "--rbind", merged, local)
    _run("umount", "--lazy", merged)


def _point_kernel_at_boot_images() -> None:
    """Tell the kernel module where the chips' boot images are.

    It reads them from the tree that /lib/davinci.conf names, or else from /home/bios.
    """
    try:
        files.write_if_different(str(HOME_SETTING), f"DAVINCI_HOME_PATH={STAGED.parent}\n")
    except OSError:
        _bind(STAGED, FALLBACK_HOME)


def mount(bundle: str) -> None:
    _bind(Path(bundle, "driver"), STAGED)
    binds = {USUAL: STAGED, DCMI: Path(bundle, "dcmi"), NPU_SMI: STAGED / "tools/npu-smi"}
    _overlay_usr_local(binds)
    for target, source in binds.items():
        _bind(source, target)
    files.write_if_different(str(LOADER_CONFIG), "".join(f"{USUAL}/{name}\n" for name in driver_tree.LIBRARY_FOLDERS))
    _run("ldconfig", "-X")
    _point_kernel_at_boot_images()


def unmount() -> None:
    for target in (FALLBACK_HOME, NPU_SMI, DCMI, USUAL, STAGED):
        if _is_mounted(target):
            _run("umount", "--lazy", target)
    if (Path("/usr/local"), OVERLAY_NAME) in _mounts():
        _run("umount", "--lazy", "/usr/local")
    shutil.rmtree(PLACEHOLDERS, ignore_errors=True)
    for path in (LOADER_CONFIG, HOME_SETTING, NPU_SMI):
        with contextlib.suppress(OSError):
            if path != NPU_SMI or path.stat().st_size == 0:
                path.unlink()
    folders = (FALLBACK_HOME, FALLBACK_HOME.parent, DCMI, USUAL, USUAL.parent, STAGED, STAGED.parent)
    files.remove_if_empty(*map(os.fspath, folders))
    _run("ldconfig", "-X")
