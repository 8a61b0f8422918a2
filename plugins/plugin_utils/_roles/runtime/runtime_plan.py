"""Decide what to do about a node's ascend-docker-runtime and its mount list."""

from __future__ import annotations

import os
from dataclasses import dataclass

from ....module_utils._base import versions
from ....module_utils._base.errors import AscendError, short_list
from ....module_utils._driver.driver_state import Mode
from ....module_utils._node.inspection import Inspection
from ....module_utils._runtime import runtime_checks
from ....module_utils._runtime.runtime_state import MOUNT_LIST, STANDARD_MOUNTS, RuntimeState
from ....module_utils._vendor import driver_tree
from ..._core.problems import Problems
from ..._packages.catalog import Catalog, Package, require_one_version
from ..._settings.settings import Settings

MAX_MOUNTS = 128
ANY_PATH_FROM = LICENCE_FROM = "26.1"
# The paths that older runtimes have compiled in, under the first version that has them.
ALLOWED_MOUNTS = {
    "0.0": (
        *STANDARD_MOUNTS,
        "/usr/local/Ascend/driver/tools",
        "/usr/local/sbin/npu-smi",
        "/home/data/miniD/driver/lib64",
        *(f"/etc/{name}" for name in ("hdcBasic.cfg", "sys_version.conf", "slog.conf", "ld.so.conf.d/mind_so.conf")),
        "/var/dmp_daemon",
        "/var/slogd",
        "/usr/lib64/aicpu_kernels",
        *(
            f"/usr/lib64/lib{name}.so"
            for name in ("adump", "dcmi", "drvdsmi", "mmpa", "mpi_dvpp_adapter", "stackcore", "tsd_eventclient")
        ),
        *(f"/usr/lib64/libaicpu_{name}.so" for name in ("processer", "prof", "scheduler", "sharder")),
        *(f"/usr/lib64/{name}" for name in ("libcrypto.so.1.1", "libsemanage.so.2", "libyaml-0.so.2")),
        *(f"/usr/lib/aarch64-linux-gnu/{name}" for name in ("libcrypto.so.1.1", "libyaml-0.so.2")),
    ),
    "6.0.0": ("/var/queue_schedule",),
    "26.0.0": ("/etc/hccl_rootinfo.json", "/usr/local/Ascend/driver/topo"),
}


@dataclass(frozen=True)
class RuntimePlan:
    folder: str
    version: str
    package: Package | None
    package_mounts: list[str]
    extra_mounts: list[str]
    mount_list: str
    # A pre-installed driver that lies elsewhere, to be bound at the usual path.
    driver_tree: str
    changes: bool


def mount_lines(found: RuntimeState, package_mounts: list[str], extra_mounts: list[str]) -> list[str]:
    """Return the wanted mount list. Lines that a user added stay, and existing lines keep their order."""
    wanted = [*package_mounts, *extra_mounts]
    existing = [line.strip() for line in (found.mount_list or "").splitlines() if line.strip()]
    kept = [line for line in existing if line in wanted or line not in (*found.package_mounts, *found.extra_mounts)]
    return list(dict.fromkeys(kept + wanted))


def refused_mounts(lines: list[str], version: str) -> list[str]:
    """List the lines of a mount list that this version of the runtime refuses."""
    if versions.is_version(version) and versions.at_least(version, ANY_PATH_FROM):
        return []
    allowed = {
        path
        for since, paths in ALLOWED_MOUNTS.items()
        if version == "unknown" or versions.at_least(version, since)
        for path in paths
    }
    return [line for line in lines if os.path.normpath(line) not in allowed]


def _package_to_copy_again(node: Inspection, catalog: Catalog) -> Package | None:
    """Find the installed version's package, if it is at hand. Programs with no recorded checksum may be damaged."""
    same = catalog.matching("runtime", node.runtime.version, "", node.arch) if os.path.isdir(catalog.folder) else []
    return catalog.checked(same[0]) if same else None


def _package(node: Inspection, settings: Settings, catalog: Catalog) -> Package | None:
    """Return the package to deploy, or None if the installed programs stay."""
    found, wanted = node.runtime, settings.npu_runtime_version
    if found.intact and (not wanted or versions.same(found.version, wanted)):
        return _package_to_copy_again(node, catalog) if found.needs_sealing and not found.has_checksums else None
    installed = "" if found.version == "unknown" else found.version
    return package_of(wanted or installed, node, settings, catalog)


def package_of(version: str, node: Inspection, settings: Settings, catalog: Catalog) -> Package:
    """Find and check that version's package. With no version, the folder must have only one."""
    candidates = catalog.matching("runtime", version, "", node.arch)
    if not candidates:
        raise catalog.no_match_error("runtime", version, node.arch)
    require_one_version(candidates, "npu_runtime_version")
    package = catalog.checked(candidates[0])
    has_licence = package.has_licence or versions.at_least(package.label.version, LICENCE_FROM)
    if has_licence and not settings.npu_runtime_accept_eula:
        raise AscendError(
            f"{package.name} comes under a licence agreement (EULA) that its installer would ask you to accept.",
            "Read agreement.txt in the package (docs/containerd.md says how); if you accept it, set npu_runtime_accept_eula: true.",
        )
    return package


def check_fit(node: Inspection, wanted: RuntimePlan, problems: Problems) -> None:
    """Refuse a runtime that is too old for the chips. `plan` does not, since an upgrade may always roll back."""
    if why := runtime_checks.why_too_old(wanted.version, node.family):
        problems.add(why, runtime_checks.NEWER_RUNTIME)


def plan(node: Inspection, settings: Settings, catalog: Catalog, problems: Problems) -> RuntimePlan:
    found = node.runtime
    package = None
    with problems.collecting():
        package = _package(node, settings, catalog)
    if package:
        version, package_mounts = package.label.version, package.mounts
    else:
        version = settings.npu_runtime_version or found.version
        package_mounts = found.package_mounts or list(STANDARD_MOUNTS)
    extra_mounts = [os.path.normpath(path) for path in settings.npu_runtime_extra_mounts]
    lines = mount_lines(found, package_mounts, extra_mounts)

    # The runtime skips a listed path that does not exist, so a line that is there already matters only if its path exists.
    doubtful = [
        line for line in lines if line in extra_mounts or (line not in package_mounts and line in found.existing_mounts)
    ]
    if version and (refused := refused_mounts(doubtful, version)):
        problems.add(
            f"Runtime {version} refuses to mount {short_list(refused)}, and would stop every Pod with a chip.",
            f"Use runtime 26.1 or later, or take it out of npu_runtime_extra_mounts and {MOUNT_LIST}.",
        )
    if len(lines) > MAX_MOUNTS:
        problems.add(
            f"The mount list would have {len(lines)} lines, and the runtime takes {MAX_MOUNTS}.",
            "Mount folders in place of files.",
        )
    for violation in found.violations:
        if violation.applies_to(version):
            problems.add(violation.detail, violation.fix)

    is_elsewhere = (
        node.driver.mode == Mode.PREINSTALLED
        and node.driver.root != driver_tree.USUAL
        and not found.has_driver_at_usual_path
    )
    is_listed = found.mount_list is not None and found.mount_list.removesuffix("\n").split("\n") == lines
    text = found.mount_list if is_listed and found.mount_list else "\n".join(lines)
    changes = bool(package) or not is_listed or is_elsewhere or found.needs_sealing or found.has_outdated_driver_mount
    return RuntimePlan(
        found.folder,
        version,
        package,
        package_mounts,
        extra_mounts,
        text,
        node.driver.root if is_elsewhere else "",
        changes,
    )
