"""What the lab needs from the machine it runs on, and how it runs programs there."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

HOME = Path(os.environ.get("NPUOPS_LAB_HOME", "/var/lib/npuops-lab"))
CACHE = HOME / "cache"
SOURCES = Path(__file__).resolve().parent
CHECKOUT = SOURCES.parent.parent

PACKAGES = (
    "binutils",
    "busybox-static",
    "ca-certificates",
    "createrepo-c",
    "debian-archive-keyring",
    "git",
    "iproute2",
    "makeself",
    "mmdebstrap",
    "openssh-client",
    "openssl",
    "rpm",
    "systemd-container",
)
CAPABILITIES = {"CAP_NET_ADMIN": 12, "CAP_SYS_ADMIN": 21, "CAP_MKNOD": 27}
NEEDED_DISK_GIB = 5


class LabError(Exception):
    """The lab cannot go on; the message says why."""


def say(message: str) -> None:
    print(f"lab: {message}\n", end="", file=sys.stderr, flush=True)  # in one piece, among threads


def run(*argv: object, timeout: float = 900, stdin: str = "", cwd: Path | None = None) -> str:
    words = [str(word) for word in argv]
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, timeout=timeout, cwd=cwd, check=False)
    if done.returncode:
        raise LabError(f"`{' '.join(words)}` exited {done.returncode}:\n{(done.stdout + done.stderr)[-3000:]}")
    return done.stdout


def wait_for(what: str, attempt: Callable[[], T], seconds: float = 90) -> T:
    """Repeat `attempt` until it gives something true. A LabError counts as "not yet"."""
    deadline = time.monotonic() + seconds
    last = ""
    while time.monotonic() < deadline:
        try:
            if found := attempt():
                return found
        except LabError as error:
            last = f" Last: {error}"
        time.sleep(0.25)
    raise LabError(f"Gave up after {seconds:.0f} s waiting for {what}.{last}")


def write(path: Path, text: str, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)


def obstacles() -> list[str]:
    """Every reason why the lab cannot run here."""
    if sys.platform != "linux":
        return ["it needs Linux"]
    found = []
    if not shutil.which("apt-get"):
        found.append("it installs its tools with apt-get, so it needs Debian 12 or a relative")
    if os.geteuid():
        return [*found, "it needs root"]
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    found += [
        f"it needs {name}, which an unprivileged container lacks"
        for name, bit in CAPABILITIES.items()
        if not int(status["CapEff"], 16) >> bit & 1
    ]
    if not os.access("/sys/fs/cgroup", os.W_OK) and not os.access("/sys/fs/cgroup/memory", os.W_OK):
        found.append("/sys/fs/cgroup is read-only")
    if "overlay" not in Path("/proc/filesystems").read_text() and not list(
        Path("/lib/modules", os.uname().release).glob("kernel/fs/overlayfs/*")
    ):
        found.append("the kernel has no overlay file system")
    existing = next(folder for folder in (HOME, *HOME.parents) if folder.exists())
    if run("stat", "--file-system", "--format=%T", existing).strip() == "overlayfs":
        found.append(f"{HOME} is on an overlay; set NPUOPS_LAB_HOME to a folder on a plain file system")
    if not CACHE.exists() and shutil.disk_usage(existing).free < NEEDED_DISK_GIB << 30:
        found.append(f"{HOME} has less than {NEEDED_DISK_GIB} GiB free; set NPUOPS_LAB_HOME to another disk")
    return found


def prepare() -> None:
    if found := obstacles():
        raise LabError("The lab cannot run on this machine: " + "; ".join(found) + ".")
    install(*PACKAGES)


def install(*packages: str) -> None:
    listing = run("dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n")
    installed = {line.split()[0] for line in listing.splitlines() if line.endswith(" installed")}
    if missing := [name for name in packages if name not in installed]:
        say("installing Debian packages: " + " ".join(missing))
        # Two labs may start at once, and `apt-get update` does not wait for its lock.
        apt = ("flock", "/run/npuops-lab-apt.lock", "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq")
        run(*apt, "update")
        run(*apt, "install", "-y", "--no-install-recommends", *missing)
