"""Other people's edits of daemon.json that a reload would load too. It touches no file and asks no daemon."""

from __future__ import annotations

import ipaddress
from typing import Any

from .flags import DEFAULT, RUNTIMES, Settings

# A reload applies these as well, and docker info does not show them.
NOT_IN_INFO = (
    "allow-nondistributable-artifacts",
    "default-ipc-mode",
    "default-shm-size",
    "features",
    "max-concurrent-downloads",
    "max-concurrent-uploads",
    "max-download-attempts",
    "shutdown-timeout",
)
AUTHORIZATION = "authorization-plugins"
LOOPBACK = {"127.0.0.0/8", "::1/128"}


def served_runtimes(info: dict[str, Any]) -> dict[str, str]:
    """Return the path of each runtime in `docker info` that is not built in."""
    runtimes = info.get("Runtimes") or {}
    return {
        name: entry.get("path", "")
        for name, entry in runtimes.items()
        if name != "runc" and not name.startswith("io.containerd.")
    }


def _as_docker_spells(entry: str) -> str:
    """Write a registry or a network as `docker info` does."""
    name = entry.rpartition("://")[2].rstrip("/")
    if "/" not in name:
        return "docker.io" if name == "index.docker.io" else name
    try:
        return str(ipaddress.ip_network(name, strict=False))
    except ValueError:
        return name


def _names(values: object) -> set[str]:
    listed = values if isinstance(values, list) else []
    return {_as_docker_spells(str(value)) for value in listed} - LOOPBACK


def _differs(key: str, value: Any, info: dict[str, Any]) -> bool:
    registries = info.get("RegistryConfig") or {}
    insecure = [name for name, entry in (registries.get("IndexConfigs") or {}).items() if not entry.get("Secure")]
    lists = {
        "registry-mirrors": registries.get("Mirrors"),
        "insecure-registries": insecure + (registries.get("InsecureRegistryCIDRs") or []),
        "labels": info.get("Labels"),
        AUTHORIZATION: (info.get("Plugins") or {}).get("Authorization"),
    }
    switches = {"live-restore": "LiveRestoreEnabled", "debug": "Debug"}
    if key in lists:
        return _names(value) != _names(lists[key])
    return key in switches and bool(value) != bool(info.get(switches[key]))


def unloaded_keys(
    settings: Settings, by_flags: Settings, info: dict[str, Any], ours: str, is_newer_than_daemon: bool
) -> list[str]:
    """List the keys of the file that differ, or may differ, from what the daemon runs with."""
    # A reload leaves most settings alone when the file lacks them, but it empties this list.
    found = [key for key, value in {AUTHORIZATION: [], **settings}.items() if _differs(key, value, info)]
    runtimes = by_flags.get(RUNTIMES) or settings.get(RUNTIMES) or {}
    listed = {name: entry.get("path", "") for name, entry in runtimes.items()}
    served = served_runtimes(info)
    found += [
        f"{RUNTIMES}.{name}"
        for name in sorted({*listed, *served} - {ours})
        if listed.get(name) != served.get(name) and not name.startswith("io.containerd.")
    ]
    defaults = {by_flags.get(DEFAULT) or settings.get(DEFAULT) or "runc", info.get("DefaultRuntime")}
    if len(defaults) > 1 and ours not in defaults:
        found.append(DEFAULT)
    if is_newer_than_daemon:
        found += [f"perhaps {key}" for key in NOT_IN_INFO if key in settings]
    return found
