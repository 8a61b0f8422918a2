"""The bastion's folder of vendor packages, and the nodes' repository of build tools."""

from __future__ import annotations

import hashlib
import json
import tarfile
import tempfile
from pathlib import Path

from . import cache
from .host import SOURCES, run, write
from .spec import KERNEL
from .vendor import archives
from .vendor.archives import ARCH, driver_name

__all__ = ["bundle", "driver_name", "repository", "vendor_packages"]

RUNTIME = "7.3.0"
NEXT_KERNEL = "6.1.0-31-lab"
# Real apt and dnf install these, but they are empty shells: the simulated installer only looks for them.
TOOLS = {"gcc": "gcc", "make": "make", "dkms": "dkms", "net-tools": "ifconfig", "pciutils": "lspci"}


def _sources() -> str:
    """Changes whenever the simulator does, so that packages built from an older one are not used."""
    return "".join(path.read_text() for path in (*sorted((SOURCES / "vendor").glob("*.*")), Path(__file__)))


def bundle(folder: Path, family: str, version: str, kernel: str = KERNEL) -> Path:
    """A driver bundle in format 1, written from its description in docs/driver.md and not by the product."""
    output = folder / f"ascend-driver-bundle_{version}_{family}_{kernel}_{ARCH}.tar.gz"
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        archives.built_driver_tree(root / "driver", family, version, kernel)
        files = sorted(path for path in root.rglob("*") if path.is_file())
        checksums = {str(path.relative_to(root)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
        manifest = {"format": 1, "driver_version": version, "family": family, "kernel": kernel, "arch": ARCH}
        write(root / "manifest.json", json.dumps({**manifest, "checksums": checksums}))
        with tarfile.open(output, "w:gz") as archive:
            archive.add(root / "manifest.json", "manifest.json")
            archive.add(root / "driver", "driver")
    return output


def vendor_packages() -> Path:
    def build(folder: Path) -> None:
        archives.runtime(folder, RUNTIME)
        for version in ("24.1.0", "25.2.0"):
            bundle(folder, "310p", version)
            for family in ("910b", "310p", "a3"):
                archives.driver(folder, family, version)

    return cache.cached("vendor-packages", _sources(), build)


def _deb(folder: Path, name: str, path: str) -> str:
    """Build a package with one file, and give its entry for the repository's index."""
    control = f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: npuops.ascend\nDescription: stand-in\n"
    output = folder / f"{name}_1_all.deb"
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        write(Path(scratch, "DEBIAN/control"), control)
        write(Path(scratch, path), "#!/bin/sh\n", 0o755)
        run("dpkg-deb", "--build", scratch, output)
    digest = hashlib.sha256(output.read_bytes()).hexdigest()
    return f"{control}Filename: ./{output.name}\nSize: {output.stat().st_size}\nSHA256: {digest}\n"


def repository() -> Path:
    def build(folder: Path) -> None:
        (folder / "deb").mkdir()
        files = {name: f"usr/bin/{program}" for name, program in TOOLS.items()}
        files |= {
            f"linux-headers-{kernel}": f"usr/lib/modules/{kernel}/build/Makefile" for kernel in (KERNEL, NEXT_KERNEL)
        }
        write(folder / "deb/Packages", "\n".join(_deb(folder / "deb", name, path) for name, path in files.items()))

    return cache.cached("repository", _sources(), build)
