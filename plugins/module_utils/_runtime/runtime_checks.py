"""Can a Pod start under the handler, and will it get the driver?"""

from __future__ import annotations

import os

from .._base import commands, versions
from .._base.check import FAIL, PASS, WARN, Check
from .._base.commands import RUN_SITE
from .._base.errors import short_list
from .._system.systemd import CHIP_WAIT_UNIT
from .chip_wait import ChipWaitState
from .runtime_state import MOUNT_LIST, NEEDED_MOUNTS, RuntimeState

OLDEST_FOR_FAMILY = {"950": "26.0"}
NEWER_RUNTIME = f"Put a newer one in the packages folder, set npu_runtime_version, and run {commands.SITE}."


def why_too_old(version: str, family: str) -> str:
    """Return why this runtime cannot serve these chips, or the empty string."""
    floor = OLDEST_FOR_FAMILY.get(family)
    if floor and versions.is_version(version) and not versions.at_least(version, floor):
        return f"A {family} needs runtime {floor} or later, and {version} starts no Pod with a chip."
    return ""


def files(runtime: RuntimeState, wanted: str, family: str) -> Check:
    """Check that the runtime is installed, whole, and of the wanted version."""
    if not runtime.version:
        return Check("runtime.files", FAIL, "ascend-docker-runtime is not installed.", RUN_SITE)
    if not runtime.intact:
        return Check("runtime.files", FAIL, f"A program in {runtime.folder} is missing or damaged.", RUN_SITE)
    if why_too_old(runtime.version, family):
        return Check("runtime.files", FAIL, why_too_old(runtime.version, family), NEWER_RUNTIME)
    if wanted and not versions.same(runtime.version, wanted):
        return Check(
            "runtime.files", FAIL, f"The runtime is {runtime.version}, and the inventory wants {wanted}.", RUN_SITE
        )
    return Check("runtime.files", PASS, runtime.version)


def paths(runtime: RuntimeState) -> Check:
    """Check the rules by which the runtime refuses paths."""
    found = [violation for violation in runtime.violations if violation.applies_to(runtime.version)][:5]
    if found:
        return Check(
            "runtime.paths", FAIL, " ".join(f.detail for f in found), "; ".join(dict.fromkeys(f.fix for f in found))
        )
    return Check("runtime.paths", PASS, "The runtime's path rules hold.")


def _has_content(path: str) -> bool:
    if "npu-smi" in path:
        return os.path.isfile(path)
    return os.path.isdir(path) and bool(os.listdir(path))


def mounts(runtime: RuntimeState) -> Check:
    """Check that Pods get the driver. They start even when nothing on the mount list exists."""
    lines = (runtime.mount_list or "").splitlines()
    unlisted = [path for path in NEEDED_MOUNTS if path not in lines]
    absent = [path for path in NEEDED_MOUNTS if not _has_content(path)]
    if unlisted:
        return Check("runtime.mounts", FAIL, f"{MOUNT_LIST} lacks {short_list(unlisted)}.", RUN_SITE)
    if "" in lines:
        return Check(
            "runtime.mounts", FAIL, f"{MOUNT_LIST} has a blank line, which stops every Pod with a chip.", RUN_SITE
        )
    if absent:
        fix = (
            f"Copy npu-smi there if it is only in /usr/local/sbin or the driver's tools; otherwise run {commands.SITE}."
        )
        return Check(
            "runtime.mounts", FAIL, f"{short_list(absent)} is not on the node, so Pods would start without it.", fix
        )
    return Check("runtime.mounts", PASS, f"{len(lines)} paths are listed.")


def docker_boot(wait: ChipWaitState, is_needed: bool) -> Check:
    """Check that Docker waits for the chips at boot. It only warns unless the wait `is_needed`."""
    if not wait.problem:
        return Check("runtime.boot", PASS, f"At boot, Docker waits up to {wait.seconds} s for the chips.")
    detail = f"{CHIP_WAIT_UNIT} {wait.problem}. If Docker starts before the chips at boot, containers that need them stay down."
    return Check("runtime.boot", FAIL if is_needed else WARN, detail, RUN_SITE)


def no_engine(why: str, has_cluster: bool) -> Check:
    """Warn that we configure no engine on this node, and say what is left for the user to do."""
    by_hand = "Give containers the chips with --device and the driver's mounts, as docs/docker.md shows."
    in_cluster = "For Pods, install ascend-docker-runtime, register it with the engine and deploy a device plugin yourself: see docs/docker.md."
    detail = f"No runtime is set up and no container has tested the node, since {why}."
    return Check("runtime.engine", WARN, detail, in_cluster if has_cluster else by_hand)
