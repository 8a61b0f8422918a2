"""Find what a restart of containerd would do besides loading our handler. Each `of_` function lists such hazards."""

from __future__ import annotations

import glob
import os
import re
from typing import Any

from ..._base.errors import short_list
from ..._system import files, procfs, systemd
from .. import cri, kubelet
from .config import Config, ConfigDump
from .daemon import RANCHER_SOCKET, Daemon
from .toml_reader import dotted, flatten

# Tables whose keys are names that users choose, so that a key which only the daemon has was deleted from the file.
NAMED_TABLES = ("runtimes", "mirrors", "configs", "options", "headers")
# A process's start is known to a hundredth of a second, and a file's change to a few thousandths.
CLOCK_SLACK = 0.02
RANCHER_CONFIG = "/etc/rancher"


def _dependent_units(daemon: Daemon) -> list[str]:
    """List the units that restart with containerd, but for targets, which run nothing, and the kubelet: see `of_kubelet`."""
    pid = kubelet.find_pid()
    kubelets_unit = procfs.service_of(pid) if pid else ""
    dependents = systemd.restarted_with(daemon.unit)
    return [unit for unit in dependents if unit != kubelets_unit and not unit.endswith(".target")]


def of_unit(daemon: Daemon) -> list[str]:
    """Check that systemd would restart the same command, and stop nothing else."""
    unit = systemd.show(daemon.unit, "KillMode", "MainPID", "ExecStart")
    found = []
    if unit["KillMode"] not in ("process", "none"):
        found.append(f"{daemon.unit} has KillMode={unit['KillMode']}, so a restart kills every container")
    dependents = _dependent_units(daemon)
    if dependents:
        found.append(f"systemd would restart {short_list(dependents)} with {daemon.unit}, which stops what runs there")
    command = re.search(r"path=(\S+) ; argv\[\]=\S+(.*?) ; ignore_errors", unit.get("ExecStart", ""))
    if command and unit["MainPID"] == str(daemon.pid) and "containerd" in os.path.basename(command.group(1)):
        running = procfs.arguments(daemon.pid)
        other_arguments = "$" not in command.group(2) and command.group(2).split() != " ".join(running[1:]).split()
        other_program = os.path.isabs(command.group(1)) and os.path.realpath(command.group(1)) != daemon.binary
        if other_arguments or other_program:
            found.append(f"{daemon.unit} now starts containerd with another command than the running one")
    return found


def _restarted_kubelet(daemon: Daemon) -> int | None:
    """Return the kubelet's pid if it restarts with containerd, as under k3s and RKE2 or with Requires=."""
    pid = kubelet.find_pid()
    if not (pid and daemon.unit):
        return None
    unit = procfs.service_of(pid)
    return pid if unit == daemon.unit or unit in systemd.restarted_with(daemon.unit) else None


def restarts_kubelet(daemon: Daemon) -> bool:
    return _restarted_kubelet(daemon) is not None


def restarts_control_plane(daemon: Daemon) -> bool:
    """Return True if containerd's unit also runs a k3s or RKE2 server."""
    pid = _restarted_kubelet(daemon)
    if pid is None:
        return False
    return procfs.name(pid) == "k3s-server" or procfs.service_of(pid).startswith("rke2-server")


def of_kubelet(daemon: Daemon) -> list[str]:
    """Check for Pods with a device, which several releases of the kubelet end when they restart."""
    if not _restarted_kubelet(daemon):
        return []
    granted = {grant.uid for grant in kubelet.checkpoint()}
    pods = [f"{box.namespace}/{box.name}" for box in cri.sandboxes(daemon.socket) if box.uid in granted]
    if not pods:
        return []
    return [
        f"the kubelet restarts with {daemon.unit}, which can end Pods with a device, so it waits for {short_list(pods)} to end"
    ]


def of_binary(daemon: Daemon) -> list[str]:
    running = f"{procfs.PROC}/{daemon.pid}/exe"
    if os.path.exists(daemon.binary) and (
        os.path.samefile(running, daemon.binary) or files.sha256(running) == files.sha256(daemon.binary)
    ):
        return []
    return [f"{daemon.binary} on disk is not the binary that is running"]


def of_rancher_config(daemon: Daemon) -> list[str]:
    """Check that the config of k3s or RKE2 is older than the daemon. They do not tell what they run with."""
    if daemon.socket != RANCHER_SOCKET:
        return []
    names = ("config.yaml", "config.yaml.d/*.y*ml", "registries.yaml")
    patterns = [f"{RANCHER_CONFIG}/{product}/{name}" for product in ("k3s", "rke2") for name in names]
    paths = [path for pattern in patterns for path in glob.glob(pattern) if os.path.exists(path)]
    newer = [path for path in paths if os.path.getmtime(path) > daemon.started_at() + CLOCK_SLACK]
    return [f"{short_list(newer)} was changed after {daemon.unit} started"] if newer else []


def moved_folders(settings: dict[str, Any], live: dict[str, Any]) -> list[tuple[str, ...]]:
    """List the folders that the daemon has elsewhere than the files say. A restart would lose track of its containers."""
    running = {"root": live.get("containerdRootDir"), "state": os.path.dirname(live.get("stateDir") or "")}
    return [
        (key,) for key, path in running.items() if path and os.path.normpath(path) != os.path.normpath(settings[key])
    ]


def of_config(daemon: Daemon, config: Config, dump: ConfigDump, live: dict[str, Any], name: str) -> list[str]:
    """Check that the files hold no change that the daemon has not loaded, apart from our handler."""
    loaded = config.loaded_files()
    # A folder changes when an imported file is deleted.
    folders = [
        os.path.dirname(pattern)
        for path, content in loaded.items()
        for pattern in config.import_patterns(path, content)
    ]
    paths = [files.nearest_existing(path) for path in (*loaded, *folders) if path in loaded or os.path.exists(path)]
    started = daemon.started_at() + CLOCK_SLACK
    newer = [path for path in paths if max(os.stat(path).st_ctime, os.lstat(path).st_ctime) > started]
    if not newer:
        return []
    differing, confirmed = compare(dump.cri, live, dump.cri_path)
    differing += moved_folders(dump.settings, live)
    of_handler = set(flatten(dump.settings)) - set(dump.without_handler(name))
    handler = (*dump.cri_path, "containerd", "runtimes", name)
    differing = [path for path in differing if path not in of_handler and path[: len(handler)] != handler]
    if differing:
        return [
            f"{newer[0]} differs from what the running daemon loaded, in {short_list([dotted(p) for p in differing], 4)}"
        ]
    # The daemon reports only its CRI settings and its folders. Any other setting that has its default is assumed unchanged.
    defaults = config.defaults().without_handler(name)
    unproven = [
        dotted(path)
        for path, value in dump.without_handler(name).items()
        if path not in confirmed and (value or None) != (defaults.get(path) or None)
    ]
    if unproven:
        return [
            f"{newer[0]} was changed after containerd started, and the daemon cannot confirm {short_list(unproven, 4)}"
        ]
    return []


def _normalized(key: str) -> str:
    return key.replace("_", "").lower()


def compare(
    on_disk: dict[str, Any], live: dict[str, Any], prefix: tuple[str, ...]
) -> tuple[list[tuple[str, ...]], set[tuple[str, ...]]]:
    """Return the settings that differ, and those that agree. The daemon has camelCase where the file has snake_case."""
    reported = {_normalized(key): value for key, value in live.items()}
    differing, confirmed = [], set()
    if prefix[-1] in NAMED_TABLES:
        differing += [
            (*prefix, key) for key, value in live.items() if value and _normalized(key) not in map(_normalized, on_disk)
        ]
        reported = {**{_normalized(key): None for key in on_disk}, **reported}
    for key, value in on_disk.items():
        if _normalized(key) not in reported:
            continue
        running = reported[_normalized(key)]
        if isinstance(value, dict) and (running or prefix[-1] not in NAMED_TABLES):
            differing_below, confirmed_below = compare(value, running or {}, (*prefix, key))
            differing += differing_below
            confirmed |= confirmed_below
        elif (value or None) == (running or None) or (not value and running == "podsandbox"):
            confirmed.add((*prefix, key))
        else:
            differing.append((*prefix, key))
    return differing, confirmed
