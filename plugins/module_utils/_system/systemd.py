"""Units of our own, and questions about other people's."""

from __future__ import annotations

import contextlib
import os

from .._base.errors import AscendError, Impact
from . import files, process

UNITS = "/etc/systemd/system"
# Two units of ours, which other code must come after or ask about.
STAGE_UNIT = "npuops-ascend-driver.service"
CHIP_WAIT_UNIT = "npuops-ascend-chip-wait.service"
ENGINES = "containerd.service docker.service crio.service isulad.service"
KUBELETS = "kubelet.service k3s.service k3s-agent.service rke2-server.service rke2-agent.service"

# The properties that list the units to which systemd passes a restart on. An older systemd lacks the last.
FOLLOWERS = ("RequiredBy", "RequisiteOf", "BoundBy", "ConsistsOf", "PropagatesStopTo")


def show(unit: str, *properties: str) -> dict[str, str]:
    return files.key_values(process.must_run(["systemctl", "show", f"--property={','.join(properties)}", "--", unit]))


def restarted_with(unit: str) -> list[str]:
    """List the running units that a restart of this one restarts too, directly or through others."""
    found, seen, waiting = [], {unit}, [unit]
    while waiting:
        name = waiting.pop(0)
        properties = show(name, "ActiveState", *FOLLOWERS)
        if name != unit:
            if properties["ActiveState"] in ("inactive", "failed"):
                continue
            found.append(name)
        for word in " ".join(properties.get(key, "") for key in FOLLOWERS).split():
            # systemctl quotes a name that has a backslash.
            follower = word.strip('"').replace("\\\\", "\\")
            if follower not in seen:
                seen.add(follower)
                waiting.append(follower)
    return found


def is_starting(unit: str) -> bool:
    """Return True while systemd has a job for the unit, also one that still waits for other units."""
    with contextlib.suppress(AscendError):
        return show(unit, "Job").get("Job", "") not in ("", "0")
    return False


def _link(unit: str) -> str:
    return f"{UNITS}/multi-user.target.wants/{unit}"


def is_installed(unit: str, text: str | None = None) -> bool:
    """Return True if the unit is enabled and, if `text` is given, has that text."""
    if not os.path.exists(_link(unit)):
        return False
    return text is None or text == files.read_text(f"{UNITS}/{unit}")


def install(unit: str, text: str) -> None:
    """Write a unit and enable it, without reloading systemd.

    A reload can take devices from running containers. systemd reads a new unit when it is first used, and a changed one
    at the next boot.
    """
    if os.path.realpath(f"{UNITS}/{unit}") == os.devnull:
        raise AscendError(
            f"{unit} is masked.",
            f"Run `systemctl unmask --no-reload {unit}` on the node, and run again.",
            Impact.UNKNOWN,
        )
    files.write_if_different(f"{UNITS}/{unit}", text)
    if not is_installed(unit):
        process.must_run(["systemctl", "enable", "--no-reload", unit])
        if not is_installed(unit):
            raise AscendError(
                f"systemctl reported success, but {unit} is not enabled.",
                f"See what systemctl cat {unit} shows.",
                Impact.UNKNOWN,
            )
        files.sync(os.path.dirname(_link(unit)))


def uninstall(unit: str) -> None:
    """Stop the unit, and delete its file and its link."""
    if os.path.exists(f"{UNITS}/{unit}"):
        process.run(["systemctl", "stop", unit])
        if show(unit, "ActiveState")["ActiveState"] not in ("inactive", "failed"):
            raise AscendError(
                f"{unit} does not stop.",
                f"journalctl -u {unit} says why. A mount stays while a process uses it: stop that, and run again.",
                "The unit is still installed.",
            )
        process.run(["systemctl", "reset-failed", unit])
        files.remove(_link(unit))
        files.remove(f"{UNITS}/{unit}")


def journal(unit: str, since: float) -> list[str]:
    """Return the unit's log lines since that time, or none if they cannot be read quickly.

    The log only explains a failure, and must not hold up the rollback.
    """
    argv = ["journalctl", "--quiet", "--output=cat", "--lines=400", f"--since=@{since:.6f}", f"--unit={unit}"]
    with contextlib.suppress(AscendError):
        process.run(["journalctl", "--sync"], 10)
    with contextlib.suppress(AscendError):
        return process.run(argv, 20).stdout.splitlines()
    return []
