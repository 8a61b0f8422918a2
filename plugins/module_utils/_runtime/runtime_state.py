"""What ascend-docker-runtime a node has."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from .._engine.interface import RuntimeCaller
from .._engine.wanted import VENDOR_BINARY
from .._system import files, older_formats, process, procfs, seal
from .._system.records import Record
from .._system.seal import Seal
from .._vendor import driver_tree
from . import chip_wait as runtime_chip_wait
from . import driver_mount, rules
from .chip_wait import ChipWaitState
from .rules import Violation

USUAL_FOLDER = "/usr/local/Ascend/Ascend-Docker-Runtime"
FOLDER_WHEN_READ_ONLY = "/opt/Ascend/Ascend-Docker-Runtime"
INFO_FILE = "ascend_docker_runtime_install.info"
PROGRAMS = (VENDOR_BINARY, "ascend-docker-hook", "ascend-docker-cli")
MOUNT_LIST = "/etc/ascend-docker-runtime.d/base.list"
LOGS = "/var/log/ascend-docker-runtime"
NEEDED_MOUNTS = (f"{driver_tree.USUAL}/lib64", driver_tree.NPU_SMI_PATHS[0])
STANDARD_MOUNTS = (NEEDED_MOUNTS[0], f"{driver_tree.USUAL}/include", "/usr/local/dcmi", NEEDED_MOUNTS[1])


@dataclass
class RuntimeRecord:
    # Empty unless we have put the programs there.
    folder: str = ""
    version: str = ""
    # Only release 0.1.0 needs them. They are not read once there is a seal.
    sizes: dict[str, int] = field(default_factory=dict)
    # None in a record of release 0.1.0, which kept only sizes.
    seal: Seal | None = None
    # Whether the programs and the mount list were there before our first change. None until that change.
    was_there: bool | None = None
    list_was_there: bool | None = None
    package_mounts: list[str] = field(default_factory=list)
    extra_mounts: list[str] = field(default_factory=list)
    # The device plugin's folders that did not exist before.
    absent_folders: list[str] = field(default_factory=list)


RECORD = Record("runtime", RuntimeRecord)


@dataclass(frozen=True)
class RuntimeState:
    folder: str
    # Empty where none is installed, and "unknown" where its info file is missing.
    version: str
    intact: bool
    needs_sealing: bool
    has_checksums: bool
    mount_list: str | None
    # The lines of the list that we put there: the package's, and the user's extra ones.
    package_mounts: list[str]
    extra_mounts: list[str]
    existing_mounts: list[str]
    violations: list[Violation]
    has_driver_at_usual_path: bool
    has_outdated_driver_mount: bool
    # None on a host that has no Docker.
    chip_wait: ChipWaitState | None = None

    @property
    def binary(self) -> str:
        return f"{self.folder}/{VENDOR_BINARY}"


def _find_folder(caller: RuntimeCaller | None) -> str:
    """Return the folder that has the runtime or, if none has, the one where it should go."""
    recorded = RECORD.load().folder
    in_use = [os.path.dirname(binary) for binary in caller.binaries] if caller else []
    for folder in (recorded, *in_use, USUAL_FOLDER, FOLDER_WHEN_READ_ONLY):
        if folder and os.path.isfile(f"{folder}/{VENDOR_BINARY}"):
            return folder
    if recorded:
        return recorded
    return FOLDER_WHEN_READ_ONLY if files.is_read_only("/usr/local") else USUAL_FOLDER


def violations(folder: str, mounts: list[str], caller: RuntimeCaller | None) -> list[Violation]:
    """List what would make the runtime refuse to start a container."""
    environment = procfs.environment(caller.pid) if caller and caller.pid else {}
    found = rules.of_runc(environment.get("PATH", process.SYSTEM_PATH))
    for program in PROGRAMS:
        found += rules.of_trusted(f"{folder}/{program}", "its own programs")
    found += rules.of_trusted(MOUNT_LIST, "its mount list")
    if caller:
        found += rules.of_trusted(os.path.realpath(caller.bundles), "containerd's bundles")
    for path in mounts:
        found += rules.of_mounted(path)
    if driver_tree.is_loaded() and driver_tree.find():
        found += rules.of_libdcmi(environment.get("LD_LIBRARY_PATH", ""))
    if os.path.islink(LOGS):
        found.append(Violation(f"{LOGS} is a symlink, so the runtime exits at once.", "Make it a folder."))
    # One bad folder is on the way to many things, and is named only the first time.
    distinct: dict[object, Violation] = {}
    for violation in found:
        distinct.setdefault((violation.path, violation.fix), violation)
    return list(distinct.values())


def integrity(folder: str) -> seal.Integrity:
    """Compare the programs with our record. Those that someone else installed have none, and pass."""
    record, info = RECORD.load(), files.key_values(files.read_text(f"{folder}/{INFO_FILE}"))
    if record.folder != folder or info.get("version", "v")[1:] not in ("", record.version):
        return seal.Integrity([], False)
    if not info:
        return seal.Integrity([INFO_FILE], False)
    if record.seal is not None:
        return seal.verify_checksums(folder, record.seal)
    damaged = older_formats.files_with_wrong_size(folder, record.sizes)
    return seal.Integrity(damaged, not damaged)


def program_stamps(folder: str) -> list[list[int]]:
    """Return the size and times of each program, which change with any write."""
    paths = (f"{folder}/{name}" for name in PROGRAMS)
    return [seal.stamp_of(path) for path in paths if os.path.exists(path)]


def read(caller: RuntimeCaller | None, wanted_folder: str = "", extra_mounts: tuple[str, ...] = ()) -> RuntimeState:
    folder = wanted_folder or _find_folder(caller)
    record = RECORD.load()
    info = files.key_values(files.read_text(f"{folder}/{INFO_FILE}"))
    present = [name for name in PROGRAMS if os.access(f"{folder}/{name}", os.X_OK)]
    found = integrity(folder)
    version = info.get("version", "").lstrip("v")
    if present and not version:
        recorded = record.version if record.folder == folder else ""
        version = recorded or "unknown"
    listed = files.read_text(MOUNT_LIST) if os.path.isfile(MOUNT_LIST) else None
    entries = [line for line in (*STANDARD_MOUNTS, *(listed or "").splitlines(), *extra_mounts) if line.startswith("/")]
    return RuntimeState(
        folder=folder,
        version=version,
        intact=len(present) == len(PROGRAMS) and not found.damaged,
        needs_sealing=found.is_stale,
        has_checksums=record.seal is not None,
        mount_list=listed,
        package_mounts=record.package_mounts,
        extra_mounts=record.extra_mounts,
        existing_mounts=[entry for entry in entries if os.path.exists(entry)],
        violations=violations(folder, [os.path.normpath(entry) for entry in dict.fromkeys(entries)], caller),
        has_driver_at_usual_path=os.path.isdir(NEEDED_MOUNTS[0]),
        has_outdated_driver_mount=driver_mount.is_outdated(),
        chip_wait=runtime_chip_wait.read(),
    )
