"""Put ascend-docker-runtime's files in place, or take them off, without running its installer."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass

from .._base.errors import AscendError
from .._base.operation import changes
from .._engine.choice import ENGINES
from .._engine.wanted import VENDOR_BINARY
from .._system import archive as system_archive
from .._system import files, kept_packages, makeself, records, seal, systemd
from .._system.exchange import exchange
from .._system.kept_packages import PackageRef
from . import driver_mount, plugin_folders, runtime_state
from .runtime_state import INFO_FILE, MOUNT_LIST, RECORD


def _lay_out(folder: str, payload: str, final: str, version: str) -> None:
    """Lay the files out as the vendor's installer does."""
    for name in os.listdir(payload):
        if name.startswith("ascend-docker-") or name == "README.md":
            os.replace(f"{payload}/{name}", f"{folder}/{name}")
            os.chmod(f"{folder}/{name}", 0o640 if name == "README.md" else 0o550)
    arch = os.uname().machine
    info = {
        "version": f"v{version}",
        "arch": arch,
        "os": "linux",
        "path": final,
        "build": f"Ascend-docker-runtime_{version}-{arch}",
    }
    info.update(dict.fromkeys(("a500", "a500a2", "a200", "a200isoc", "a200ia2"), "n"))
    info.update({"install-scene": "containerd", "config-file-path": ""})
    files.write(f"{folder}/{INFO_FILE}", "".join(f"{key}={value}\n" for key, value in info.items()).encode(), 0o640)


def _swap(new: str, folder: str) -> None:
    """Put the new folder in place, so that a container which starts meanwhile finds a whole set of programs."""
    if not os.path.exists(folder):
        os.rename(new, folder)
    elif not exchange(new, folder):
        # Without an atomic exchange each file is still replaced in one step, and the version is written last.
        for name in sorted(os.listdir(new), key=lambda name: name == INFO_FILE):
            if os.path.isfile(f"{new}/{name}"):
                os.replace(f"{new}/{name}", f"{folder}/{name}")
        files.sync(folder)
    files.sync(os.path.dirname(folder))


def _programs_in(folder: str) -> list[str]:
    return [name for name in files.list_folder(folder) if name.startswith("ascend-docker-")]


def _deploy(package: PackageRef, folder: str, version: str) -> None:
    """Unpack the package beside the folder, record its checksums, and swap it in."""
    path = kept_packages.keep(package)
    scratch = files.scratch_name(folder)
    files.remove(scratch)
    try:
        with makeself.payload(path) as stream:
            system_archive.unpack(stream, package.name, f"{scratch}/payload")
        if os.path.isdir(folder):
            shutil.copytree(folder, f"{scratch}/new", symlinks=True)
        files.make_folder(f"{scratch}/new", 0o750)
        _lay_out(f"{scratch}/new", f"{scratch}/payload", folder, version)
        sealed = seal.make(f"{scratch}/new", _programs_in(f"{scratch}/new"))
        with RECORD.edited() as record:
            record.folder, record.version, record.seal = folder, version, sealed
            if record.was_there is None:
                record.was_there = os.path.exists(f"{folder}/{VENDOR_BINARY}")
        _swap(f"{scratch}/new", folder)
    finally:
        files.remove(scratch)
    kept_packages.drop(package.sha256)


@dataclass(frozen=True)
class MountList:
    # The file as the plan saw it, and as it should be.
    before: str | None
    text: str
    # Its lines that are ours: the package's, and the user's extra ones.
    package: list[str]
    extra: list[str]


@changes()
def install(folder: str, version: str, package: PackageRef | None, mounts: MountList, driver_tree: str) -> None:
    """Write the mount list. Deploy the `package` and bind the `driver_tree`, where one is given."""
    current = files.read_text(MOUNT_LIST) if os.path.isfile(MOUNT_LIST) else None
    if current not in (mounts.before, mounts.text):
        raise AscendError(f"{MOUNT_LIST} changed on the node during this run.", "Run again.")
    if driver_tree:
        driver_mount.install(driver_tree)
    driver_mount.renew()
    with RECORD.edited() as record:
        if record.list_was_there is None:
            record.list_was_there, record.absent_folders = current is not None, plugin_folders.absent()
        record.package_mounts, record.extra_mounts = mounts.package, mounts.extra
    # The list comes first: it suits both versions, and no Pod with a chip starts without one.
    files.make_folder(os.path.dirname(MOUNT_LIST), 0o750)
    files.write_if_different(MOUNT_LIST, mounts.text, 0o440)
    if package:
        _deploy(package, folder, version)
    if runtime_state.integrity(folder).is_stale:
        with RECORD.edited() as record:
            record.seal = seal.make(folder, _programs_in(folder))
    files.remove(files.scratch_name(folder))


@changes()
def remove(handler: str, had_our_plugin: bool, chosen_engine: str) -> None:
    """Remove what we added. Programs and mount lines that were there before us stay."""
    record = RECORD.load()
    if record.folder and not record.was_there:
        for engine in ENGINES:
            engine.refuse_removal(record.folder, handler, is_chosen=engine.name == chosen_engine)
        files.remove(record.folder)
        files.remove_if_empty(os.path.dirname(record.folder))
    if RECORD.find():
        our_lines = list(record.extra_mounts)
        if not record.list_was_there:
            our_lines += record.package_mounts
        others = [line for line in files.read_text(MOUNT_LIST).splitlines() if line not in our_lines]
        if others:
            files.write_if_different(MOUNT_LIST, "\n".join(others))
        else:
            files.remove(MOUNT_LIST)
            files.remove_if_empty(os.path.dirname(MOUNT_LIST))
    if had_our_plugin:
        plugin_folders.remove(record.absent_folders)
    systemd.uninstall(driver_mount.UNIT_NAME)
    RECORD.save(None)
    records.remove_empty_folders()
