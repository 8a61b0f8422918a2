"""Real software for the lab, downloaded once: root file systems, containerd, etcd and Kubernetes."""

from __future__ import annotations

import fcntl
import hashlib
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from .host import CACHE, SOURCES, run, say

NODE_PACKAGES = (
    "systemd,systemd-sysv,dbus,udev,openssh-server,sudo,procps,iproute2,iptables,e2fsprogs,"
    "python3,python3-fusepy,python3-grpcio,containerd,runc,containernetworking-plugins"
)
CONTAINERD_SUITES = {"1.6": "bookworm", "1.7": "trixie", "2": "forky"}
SLIM = ("--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-exclude=/usr/share/locale/*")


def cached(name: str, recipe: str, build: Callable[[Path], object]) -> Path:
    """A folder that `build` fills once for each recipe. A killed build is never taken for a finished one."""
    target = CACHE / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not target.exists():
            say(f"building {name} (once)")
            partial = CACHE / f"{name}.partial"
            run("rm", "-rf", "--one-file-system", partial)
            partial.mkdir()
            build(partial)
            partial.rename(target)
    return target


def bootstrap(suite: str, target: Path, *options: str) -> None:
    # In a mount namespace of its own, a killed mmdebstrap leaves nothing mounted.
    run("unshare", "--mount", "mmdebstrap", "--quiet", *options, suite, target)


def extract(suite: str, packages: str, target: Path) -> None:
    # A caching mirror can serve the testing suite's index past its date; the signature is still checked.
    bootstrap(
        suite, target, "--variant=extract", f"--include={packages}", '--aptopt=Acquire::Check-Valid-Until "false"'
    )


def programs(suite: str, package: str, *names: str) -> Path:
    """A layer with only these programs of a newer Debian: they run on bookworm, its systemd would not."""

    def build(target: Path) -> None:
        extract(suite, package, target / "whole")
        for name in names:
            path = Path("usr", name if "/" in name else f"bin/{name}")
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(target / "whole" / path, target / path)
        shutil.rmtree(target / "whole")

    return cached(f"{package}-{suite}", " ".join(names), build)


def node_root(extra_packages: str = "") -> Path:
    packages = ",".join(filter(None, (NODE_PACKAGES, extra_packages)))
    return cached(
        "node-root",
        packages,
        lambda target: bootstrap("bookworm", target, "--variant=minbase", f"--include={packages}", *SLIM),
    )


def containerd(generation: str) -> Path:
    """A tree whose usr/bin has this generation of containerd."""
    suite = CONTAINERD_SUITES[generation]
    if suite == "bookworm":
        return node_root()
    return programs(suite, "containerd", "containerd", "containerd-shim-runc-v2", "ctr")


def newer_docker() -> Path:
    """A layer with the daemon of Docker 26. It serves the older client too."""
    return programs("trixie", "docker.io", "sbin/dockerd")


def etcd() -> Path:
    return programs("trixie", "etcd-server", "etcd") / "usr/bin/etcd"


def monitoring() -> dict[str, Path]:
    """Unpacked and not installed, since the packages would start services on the host."""
    server = programs("bookworm", "prometheus", "prometheus", "promtool") / "usr/bin"
    exporter = programs("bookworm", "prometheus-node-exporter", "prometheus-node-exporter") / "usr/bin"
    return {path.name: path for folder in (server, exporter) for path in folder.iterdir()}


def conda(name: str, *specs: str) -> Path:
    return cached(name, " ".join(specs), lambda target: run(sys.executable, SOURCES / "conda.py", target, *specs))


def kubernetes(version: str) -> Path:
    parts = (f"kubernetes-{part}={version}" for part in ("server", "node", "client"))
    return conda(f"kubernetes-{version}", *parts) / "bin"


def python(version: str) -> Path:
    return conda(f"python-{version}", f"python={version}")


def simulator_sources() -> str:
    """A recipe that changes whenever the simulator or its packaging does."""
    paths = (*sorted((SOURCES / "vendor").glob("*.*")), SOURCES / "packages.py", SOURCES / "images.py")
    return "".join(path.read_text() for path in paths)
