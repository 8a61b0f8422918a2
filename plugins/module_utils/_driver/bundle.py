"""Driver bundles: a tar.gz with manifest.json first, then the driver's tree with its built modules in host/."""

from __future__ import annotations

import hashlib
import io
import json
import os
import re
import tarfile
from dataclasses import dataclass, replace

from .._base import commands, versions, wire
from .._base.errors import AscendError, short_list
from .._system import archive, files
from .._vendor import driver_tree

FORMAT = 1
MANIFEST = "manifest.json"
MAX_MANIFEST = 16 << 20
PREFIX = "ascend-driver-bundle_"
# The modules' sources and the installer's scripts are of no use to a node that compiles nothing.
LEFT_OUT = ("kernel", "script", "host")
SEVERITY_TABLE = driver_tree.SEVERITY_TABLE.lstrip("/")
# A boot image's name in the package. The kernel asks for it by another, which the installer gives it.
UNINSTALLED_IMAGE = "driver/device/device_sw.img"


@dataclass(frozen=True)
class Manifest:
    driver_version: str
    family: str
    kernel: str
    arch: str
    checksums: dict[str, str]
    # False for a driver that is known to come without a severity table.
    uses_severity_table: bool = True

    @property
    def lacks_severity_table(self) -> bool:
        return self.uses_severity_table and SEVERITY_TABLE not in self.checksums

    @property
    def file_name(self) -> str:
        return f"{PREFIX}{self.driver_version}_{self.family}_{self.kernel}_{self.arch}.tar.gz"


def parse_manifest(content: bytes, label: str) -> Manifest:
    damaged = AscendError(
        f"{label} is not a driver bundle: its manifest cannot be read.",
        f"Delete it, and make it again with {commands.BUNDLE}.",
    )
    try:
        fields = json.loads(content)
        version = fields["format"]
        if version != FORMAT:
            raise AscendError(
                f"{label} has format {str(version)[:20]}; this release reads {FORMAT}.", "Update the collection."
            )
        needed = (fields[key] for key in ("driver_version", "family", "kernel", "arch", "checksums"))
        manifest = replace(Manifest(*needed), uses_severity_table=fields.get("uses_severity_table") is not False)
        # These become parts of paths.
        plain = all(
            re.fullmatch(r"[A-Za-z0-9][\w.+~-]{0,99}", text, re.ASCII)
            for text in (manifest.family, manifest.kernel, manifest.arch)
        )
        if not plain or not versions.is_version(manifest.driver_version) or not isinstance(manifest.checksums, dict):
            raise damaged
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise damaged from error
    return manifest


def read_manifest(path: str) -> Manifest:
    label = os.path.basename(path)
    with open(path, "rb") as stream, archive.opened(stream, label) as tar:
        first = tar.next()
        content = b""
        if first and os.path.normpath(first.name) == MANIFEST:
            content = archive.content(tar, first, MAX_MANIFEST)
        return parse_manifest(content, label)


def verify(path: str) -> Manifest:
    """Check every file of a bundle against its manifest, and that it has a whole driver. Return the manifest."""
    label, manifest = os.path.basename(path), read_manifest(path)
    found: dict[str, str] = {}
    with open(path, "rb") as stream, archive.opened(stream, label) as tar:
        for name, member in archive.members(tar, label):
            if member.islnk():
                found[name] = found.get(os.path.normpath(member.linkname), "")
            elif member.isfile() and name != MANIFEST:
                found[name] = hashlib.sha256(archive.content(tar, member, member.size)).hexdigest()
    wrong = sorted(name for name in {*found, *manifest.checksums} if found.get(name) != manifest.checksums.get(name))
    if wrong:
        raise AscendError(
            f"{label} is corrupt: {short_list(wrong, 3)} does not match its manifest.", archive.COPY_AGAIN
        )
    _check_contents(list(found), label)
    return manifest


def _check_contents(names: list[str], label: str) -> None:
    needs = {
        "version.info": r"version\.info",
        "tools/npu-smi": r"tools/npu-smi",
        "the driver's libraries in lib64/": r"lib64/(driver/.+|[^/]+\.so.*)",
        "the chips' boot images in device/": r"device/.+(?<!\.crl)",
        "the module drv_pcie_host in host/": rf"host/({'|'.join(driver_tree.MAIN_MODULES)})\.ko.*",
    }
    lacking = [
        what for what, pattern in needs.items() if not any(re.fullmatch(f"driver/{pattern}", name) for name in names)
    ]
    if UNINSTALLED_IMAGE in names and not any(name.endswith("_device_sw.img") for name in names):
        raise AscendError(
            f"{label} has the boot images under their names in the package, so no chip would start.",
            "Make the bundle from the whole extracted package, with its script/ folder, or from a node.",
        )
    if lacking:
        raise AscendError(
            f"{label} lacks {short_list(lacking)}.", "A bundle needs a whole driver with its modules built."
        )


def contents_of(tree: str, modules: list[str], npu_smi: str = "", severity_table: str = "") -> dict[str, str]:
    """Return each name that a bundle of this driver has, with the file that it comes from."""
    sources = {}
    for folder, folders, names in os.walk(tree):
        if folder == tree:
            folders[:] = [name for name in folders if name not in LEFT_OUT]
        for name in names:
            sources[f"driver/{os.path.relpath(os.path.join(folder, name), tree)}"] = os.path.join(folder, name)
    sources.update({f"driver/host/{os.path.basename(path)}": path for path in modules})
    if npu_smi:
        sources.setdefault("driver/tools/npu-smi", npu_smi)
    sources[SEVERITY_TABLE] = severity_table
    # A link is packed as the file that it names, since older runtimes refuse to mount a folder with links in it.
    return {name: os.path.realpath(path) for name, path in sorted(sources.items()) if os.path.isfile(path)}


def pack(sources: dict[str, str], described: Manifest, folder: str) -> str:
    """Write a bundle to `folder`, and return its path. `described` is its manifest without the checksums."""
    _check_contents(list(sources), "The driver")
    manifest = replace(described, checksums={name: files.sha256(path) for name, path in sources.items()})
    text = json.dumps({"format": FORMAT, **wire.dump(manifest)}, indent=1).encode()
    output = os.path.join(folder, parse_manifest(text, "The driver").file_name)
    scratch = files.scratch_name(output)
    try:
        with tarfile.open(scratch, "w:gz", compresslevel=6) as tar:
            entry = tarfile.TarInfo(MANIFEST)
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text))
            for name, path in sources.items():
                entry = tarfile.TarInfo(name)
                entry.size, entry.mode = os.path.getsize(path), 0o755 if os.stat(path).st_mode & 0o100 else 0o644
                with open(path, "rb") as source:
                    tar.addfile(entry, source)
        os.replace(scratch, output)
    finally:
        files.remove(scratch)
    return output


def elf_architecture(image: bytes) -> str:
    """Return the CPU that a program or module is for, or the empty string if it is no ELF file."""
    if not image.startswith(b"\x7fELF") or image[4:5] not in (b"\1", b"\2"):
        return ""
    return {b"\x3e\0": "x86_64", b"\xb7\0": "aarch64"}.get(image[18:20], "another CPU")
