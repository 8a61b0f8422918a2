"""The bastion's folder of vendor packages, and the nodes' repository of build tools."""

from __future__ import annotations

import hashlib
import json
import shutil
import tarfile
import tempfile
from pathlib import Path

from . import cache
from .host import run, write
from .spec import KERNEL
from .vendor import archives, driver_tree, launcher, system_packages
from .vendor.archives import ARCH, driver_name

__all__ = ["bundle", "driver_name", "repository", "vendor_packages"]

RUNTIME = "7.3.0"
CANN, OLD_CANN, TOOLBOX = "8.5.0", "8.2.RC1", "7.3.0"
NEXT_KERNEL = "6.1.0-31-lab"
# Real apt and dnf install these, but they are empty shells: the simulated installer only looks for them.
TOOLS = {"gcc": "gcc", "make": "make", "net-tools": "ifconfig", "pciutils": "lspci"}


def bundle(folder: Path, family: str, version: str, kernel: str = KERNEL, built_for: str = "") -> Path:
    """A driver bundle in format 1, written from its description in docs/driver.md and not by the product."""
    output = folder / f"ascend-driver-bundle_{version}_{family}_{kernel}_{ARCH}.tar.gz"
    with tempfile.TemporaryDirectory() as scratch:
        root, payload = Path(scratch, "bundle"), Path(scratch, "payload")
        driver_tree.built(payload, root / "driver", family, version, built_for or kernel)
        (root / "etc").mkdir()
        shutil.copy(payload / "driver" / driver_tree.SEVERITY_TABLE, root / "etc")
        files = sorted(path for path in root.rglob("*") if path.is_file())
        checksums = {str(path.relative_to(root)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
        manifest = {"format": 1, "driver_version": version, "family": family, "kernel": kernel, "arch": ARCH}
        write(root / "manifest.json", json.dumps({**manifest, "checksums": checksums}))
        with tarfile.open(output, "w:gz") as archive:
            archive.add(root / "manifest.json", "manifest.json")
            archive.add(root / "driver", "driver")
            archive.add(root / "etc", "etc")
    return output


def vendor_packages() -> Path:
    def build(folder: Path) -> None:
        archives.runtime(folder, RUNTIME)
        archives.toolbox(folder, TOOLBOX)
        for version in (CANN, OLD_CANN):
            archives.cann(folder, "910b", version)
        for version in ("24.1.0", "25.2.0"):
            bundle(folder, "310p", version)
            for family in ("910b", "310p", "a3"):
                archives.driver(folder, family, version)

    return cache.cached("vendor-packages", cache.simulator_sources(), build)


def repository() -> Path:
    def build(folder: Path) -> None:
        tools = {name: f"usr/bin/{program}" for name, program in TOOLS.items()}
        builds = {kernel: f"usr/lib/modules/{kernel}/build/Makefile" for kernel in (KERNEL, NEXT_KERNEL)}
        debs = tools | {f"linux-headers-{kernel}": path for kernel, path in builds.items()}
        debs["gcc-12"] = "usr/bin/gcc-12"
        rpms = tools | {f"kernel-devel-{kernel}": path for kernel, path in builds.items()}
        rpms |= {f"kernel-headers-{kernel}": f"usr/include/linux/{kernel}.h" for kernel in builds}
        rpms["elfutils-libelf-devel"] = "usr/include/libelf.h"
        write(folder / "dkms", launcher("dkms"), 0o755)
        for kind, files in (("deb", debs), ("rpm", rpms)):
            system_packages.stand_in(folder / kind, kind, "dkms", "usr/bin/dkms", program=folder / "dkms")
            for name, path in files.items():
                system_packages.stand_in(folder / kind, kind, name, path)
        system_packages.stand_in(folder / "rpm", "rpm", "tar", "usr/bin/tar", program=cache.node_root() / "usr/bin/tar")
        entries = [
            f"{run('dpkg-deb', '--field', path)}Filename: ./{path.name}\nSize: {path.stat().st_size}\n"
            f"SHA256: {hashlib.sha256(path.read_bytes()).hexdigest()}\n"
            for path in sorted(folder.glob("deb/*.deb"))
        ]
        write(folder / "deb/Packages", "\n".join(entries))
        run("createrepo_c", folder / "rpm")

    return cache.cached("repository", Path(__file__).read_text() + Path(system_packages.__file__).read_text(), build)
