"""The bundles that lie unpacked on a node, one folder for each version and kernel."""

from __future__ import annotations

import os
import shutil

from .._base import commands
from .._base.errors import AscendError, Impact
from .._system import archive, files, older_formats, process, seal
from .._vendor.driver_tree import SEVERITY_TABLE, module_name
from . import bundle
from .driver_state import bundle_folder

# What /usr/local/dcmi gets. Some packages have every library directly in lib64.
DCMI_FILES = ("driver/lib64/driver/libdcmi.so", "driver/lib64/libdcmi.so", "driver/include/dcmi_interface_api.h")
# Under /var/lib an enforcing policy would neither load nor run them.
SELINUX_TYPES = {"driver/host": "modules_object_t", "driver/lib64": "lib_t", "driver/tools": "bin_t", "dcmi": "lib_t"}


def _manifest(folder: str) -> bundle.Manifest | None:
    try:
        return bundle.parse_manifest(files.read_bytes(f"{folder}/{bundle.MANIFEST}") or b"", folder)
    except AscendError:
        return None


def _dcmi_sources(manifest: bundle.Manifest) -> dict[str, str]:
    return {f"dcmi/{os.path.basename(name)}": name for name in reversed(DCMI_FILES) if name in manifest.checksums}


def _checksums(manifest: bundle.Manifest) -> dict[str, str]:
    return {**manifest.checksums, **{copy: manifest.checksums[name] for copy, name in _dcmi_sources(manifest).items()}}


def integrity(folder: str, hash_all: bool = False) -> seal.Integrity:
    """Compare a bundle's folder with its seal or, if it has none, with its manifest."""
    sealed = seal.load(folder)
    if not sealed:
        manifest = _manifest(folder)
        if manifest is None:
            return seal.Integrity([bundle.MANIFEST], False)
        sealed = {name: [checksum] for name, checksum in manifest.checksums.items()}
    return seal.verify_checksums(folder, sealed, hash_all)


def verify_all_files(folder: str) -> None:
    """Hash every file, and raise an error if one is damaged.

    A damaged file loses its stamp, so that later runs find the damage without hashing all files.
    """
    damaged = integrity(folder, hash_all=True).damaged
    if damaged:
        seal.save(folder, {name: entry[:1] if name in damaged else entry for name, entry in seal.load(folder).items()})
        raise AscendError(
            f"{folder} is damaged: {damaged[0]} does not match its checksum.", commands.RUN_SITE, Impact.UNKNOWN
        )


def gaps(folder: str) -> list[str]:
    """Return the files that a bundle of release 0.1.0 lacks. Such a bundle is known by its missing severity table."""
    manifest = _manifest(folder)
    if manifest is None or not manifest.lacks_severity_table:
        return []
    modules = older_formats.modules_missing_from_bundle(manifest.family, set(map(module_name, manifest.checksums)))
    if os.path.isfile(SEVERITY_TABLE):
        return modules
    return [os.path.basename(SEVERITY_TABLE), *modules]


def label(folder: str) -> None:
    """Set the files' SELinux labels, if SELinux is enabled."""
    if not process.which("getenforce") or process.run(["getenforce"]).stdout.strip() == "Disabled":
        return
    for part, kind in SELINUX_TYPES.items():
        context = f"system_u:object_r:{kind}:s0\0".encode()
        for below, _folders, names in os.walk(f"{folder}/{part}"):
            for path in (below, *(f"{below}/{name}" for name in names)):
                # Setting even the same label would count as a change of the file.
                if "security.selinux" not in os.listxattr(path) or os.getxattr(path, "security.selinux") != context:
                    os.setxattr(path, "security.selinux", context)


def _complete(folder: str, manifest: bundle.Manifest) -> None:
    """Add the dcmi folder and the SELinux labels, which the archive does not have."""
    files.make_folder(f"{folder}/dcmi")
    for copy, name in _dcmi_sources(manifest).items():
        if files.read_bytes(f"{folder}/{copy}") != files.read_bytes(f"{folder}/{name}"):
            shutil.copy(f"{folder}/{name}", files.scratch_name(f"{folder}/{copy}"))
            os.replace(files.scratch_name(f"{folder}/{copy}"), f"{folder}/{copy}")
    label(folder)


def reseal(folder: str) -> None:
    """Complete a folder whose files are known to be intact, and record their checksums."""
    manifest = _manifest(folder)
    if manifest:
        _complete(folder, manifest)
        seal.save(folder, seal.make(folder, [bundle.MANIFEST, *_checksums(manifest)]))


def _merge(new: str, folder: str, manifest: bundle.Manifest) -> None:
    """Update the folder from `new` file by file, since it may be mounted in running Pods.

    The manifest is written first, so that an interrupted update shows as damage.
    """
    earlier = _manifest(folder)
    files.remove(f"{folder}/{seal.FILE}")
    files.write(f"{folder}/{bundle.MANIFEST}", files.read_bytes(f"{new}/{bundle.MANIFEST}") or b"")
    for name in seal.verify_checksums(
        folder, {name: [checksum] for name, checksum in manifest.checksums.items()}
    ).damaged:
        files.make_folder(os.path.dirname(f"{folder}/{name}"))
        os.replace(f"{new}/{name}", f"{folder}/{name}")
    for name in set(earlier.checksums if earlier else ()) - set(manifest.checksums):
        files.remove(f"{folder}/{name}")


def unpack(path: str) -> None:
    """Make the folder of this bundle's version and kernel hold it, whatever it held."""
    manifest = bundle.read_manifest(path)
    folder = bundle_folder(manifest.driver_version, manifest.kernel)
    scratch = files.scratch_name(folder)
    files.remove(scratch)
    try:
        with open(path, "rb") as stream:
            archive.unpack(stream, os.path.basename(path), scratch)
        if os.path.isdir(folder):
            _merge(scratch, folder, manifest)
            reseal(folder)
        else:
            reseal(scratch)
            os.rename(scratch, folder)
            files.sync(os.path.dirname(folder))
    finally:
        files.remove(scratch)
