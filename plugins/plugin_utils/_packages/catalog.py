"""The bastion's folder of packages. Each is chosen by its name, and checked once for a run, when a node needs it."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field, replace

from ...module_utils._base import versions as base_versions
from ...module_utils._base.errors import AscendError, short_list
from ...module_utils._driver import bundle
from ...module_utils._runtime.runtime_state import PROGRAMS
from ...module_utils._system import archive as system_archive
from ...module_utils._system import files as system_files
from ...module_utils._system import makeself
from .._core.store import RunStore, Slot
from . import package_names, sources
from .package_names import PackageLabel

MAGIC = {"deb": b"!<arch>\n", "rpm": b"\xed\xab\xee\xdb"}
IMAGE_SUFFIXES = (".tar", ".tar.gz", ".tgz")
NOUNS = {
    "driver": "driver package",
    "bundle": "driver bundle",
    "firmware": "firmware package",
    "mcu": "MCU package",
    "runtime": "ascend-docker-runtime package",
    "toolkit": "CANN toolkit package",
    "ops": "CANN ops (or kernels) package",
    "toolbox": "toolbox package",
}


@dataclass(frozen=True)
class Package:
    path: str
    label: PackageLabel
    # These are known once it has been checked.
    sha256: str = ""
    mounts: list[str] = field(default_factory=list)
    has_licence: bool = False

    @property
    def name(self) -> str:
        return package_names.without_query(os.path.basename(self.path))


# Each of these is keyed by `cache_key`, and so lasts until its file changes.
BUNDLE_LABEL = Slot("bundle-label", PackageLabel)
CHECKED = Slot("checked-package", Package)
UNZIPPED: Slot[list[str]] = Slot("unzipped", list)
VERSION_INFO: Slot[dict[str, str]] = Slot("version-info", dict)
# Keyed by address and checksum. Lasts until the process ends.
DOWNLOADED = Slot("download", str)


def cache_key(path: str) -> str:
    """Return a key that changes whenever the file does."""
    found = os.stat(path)
    return f"{found.st_size} {found.st_mtime_ns} {path}"


class Catalog:
    def __init__(self, store: RunStore, folder: str, ca_file: str = "") -> None:
        self.store = store
        self.folder = os.path.abspath(folder) if folder else ""
        self.ca_file = ca_file
        self._files: list[str] | None = None

    def files(self) -> list[str]:
        if not self.folder:
            raise AscendError("ascend_packages_dir is not set.", "Set it to the bastion's folder of vendor packages.")
        if not os.path.isdir(self.folder):
            raise AscendError(
                f"ascend_packages_dir, {self.folder}, is not a folder on the bastion.", "Correct it in the inventory."
            )
        if self._files is None:
            self._files = _listing(self.folder)
        return self._files

    def all(self, kind: str) -> list[Package]:
        return [Package(path, label) for path in self.files() if (label := self._label(path)) and label.kind == kind]

    def _label(self, path: str) -> PackageLabel | None:
        name = os.path.basename(path)
        if not (name.startswith(bundle.PREFIX) and name.endswith(".tar.gz")):
            return package_names.parse(name)
        try:
            return BUNDLE_LABEL.once(self.store, cache_key(path), lambda: _bundle_label(path))
        except (AscendError, OSError):
            # Its name still says which nodes it is for; those get the error, and the others carry on.
            named = re.fullmatch(r"([^_]+)_([^_]+)_(.+)_(x86_64|aarch64)\.tar\.gz", name.removeprefix(bundle.PREFIX))
            return PackageLabel("bundle", named[1], "bundle", named[2], named[4], named[3]) if named else None

    def matching(self, kind: str, version: str, family: str, arch: str, kernel: str = "") -> list[Package]:
        return [package for package in self.all(kind) if fits(package.label, version, family, arch, kernel)]

    def describe_unused_files(self) -> str:
        """Return a sentence on the files that look meant for us and cannot be used, or the empty string."""
        used = {package.path for kind in NOUNS for package in self.all(kind)}
        unused = [os.path.relpath(path, self.folder) for path in self.files() if path not in used]
        listed = [f"{name} ({why})" for name in unused if (why := _why_unused(name))]
        return f"Passed over: {short_list(listed)}." if listed else ""

    def no_match_error(self, kind: str, version: str, *wanted: str, fix: str = "") -> AscendError:
        """Return the error for a package that the folder lacks. It lists what the folder has."""
        missing = f"{NOUNS[kind]} {version}".strip()
        present = short_list([os.path.basename(package.path) for package in self.all(kind)]) or "none"
        detail = f"{self.folder} has no {missing} for {', '.join(wanted)}. It has: {present}."
        return AscendError(
            f"{detail} {self.describe_unused_files()}".strip(),
            fix or "Copy it there under the vendor's own file name.",
        )

    def checked(self, package: Package) -> Package:
        """Verify the package, once for each run. Return it with its checksum and what was read from it."""
        return CHECKED.once(self.store, cache_key(package.path), lambda: _check(package))

    def unzipped(self, package: Package) -> list[Package]:
        """Return the packages inside a vendor's .zip, after checking its signature if there is a CA file."""
        key = f"{self.ca_file} {cache_key(package.path)}"
        folder = UNZIPPED.path(self.store, key, "d")
        paths = UNZIPPED.once(self.store, key, lambda: sources.unzip(package.path, folder, self.ca_file))
        return [Package(path, label) for path in paths if (label := package_names.parse(os.path.basename(path)))]

    def version_info(self, package: Package) -> dict[str, str]:
        """Return what the version.info of a .run file or a bundle says. Other formats give nothing."""
        if package.label.format not in ("run", "bundle"):
            return {}
        return VERSION_INFO.once(self.store, cache_key(package.path), lambda: _version_info(package))

    def downloaded(self, url: str, checksum: str) -> Package:
        path = DOWNLOADED.once(self.store, f"{checksum} {url}", lambda: sources.download(url, checksum))
        label = package_names.parse(os.path.basename(path))
        if label is None:
            raise AscendError(
                f"npu_driver_url ends in {os.path.basename(path)}, which is no driver package's name.",
                "Keep the vendor's file name.",
            )
        return Package(path, label)

    def plain_file(self, path: str) -> Package:
        return self.checked(Package(path, PackageLabel("file", "", "file")))

    def os_files(self, platform: str, suffix: str) -> list[str]:
        if not self.folder:
            return []
        folder = os.path.join(self.folder, "os", platform, "")
        return [path for path in self.files() if path.startswith(folder) and path.endswith(suffix)]


def _why_unused(name: str) -> str:
    """Return why a file of the folder cannot be used, or the empty string if there is nothing to say of it."""
    if name.startswith("images/"):
        return "" if name.endswith(IMAGE_SUFFIXES) else "an image archive is a .tar, .tar.gz or .tgz"
    if name.startswith("os/"):
        return "OS packages go in os/ID-VERSION_ID-ARCH/" if name.count("/") == 1 else ""
    return package_names.why_unused(os.path.basename(name))


def _bundle_label(path: str) -> PackageLabel:
    manifest = bundle.read_manifest(path)
    return PackageLabel("bundle", manifest.driver_version, "bundle", manifest.family, manifest.arch, manifest.kernel)


def _listing(folder: str) -> list[str]:
    """List the folder's files, and follow each linked folder once.

    A broken link is listed, so that it gets an error of its own.
    """
    paths, seen = [], set()
    for below, folders, names in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(below))
        folders[:] = sorted(name for name in folders if os.path.realpath(os.path.join(below, name)) not in seen)
        paths += [os.path.join(below, name) for name in names if not name.startswith(".")]
    return sorted(path for path in paths if os.path.isfile(path) or not os.path.exists(path))


def fits(label: PackageLabel, version: str, family: str, arch: str, kernel: str = "") -> bool:
    """Return True if the package suits the node. An empty version or kernel matches any."""
    right_version = not version or base_versions.same(label.version, version)
    return (
        right_version
        and label.family in ("", family)
        and label.arch in ("", arch)
        and (not kernel or label.kernel == kernel)
    )


def require_one_version(packages: list[Package], variable: str) -> None:
    """Raise if there are several versions. Taking the newest would make a node's version depend on when it was added."""
    versions = sorted({package.label.version.lower() for package in packages}, key=base_versions.key)
    if len(versions) > 1:
        raise AscendError(
            f"The packages folder has several versions for this node: {short_list(versions)}.",
            f"Choose one with {variable}.",
        )


def _check(package: Package) -> Package:
    label = package.label
    if label.format == "run":
        package = replace(package, sha256=makeself.verify(package.path))
        return _look_inside(package) if label.kind in ("driver", "runtime") else package
    if label.format == "bundle":
        bundle.verify(package.path)
    with open(package.path, "rb") as source:
        if not source.read(8).startswith(MAGIC.get(label.format, b"")):
            raise AscendError(f"{package.name} is corrupt: it is no .{label.format} file.", system_archive.COPY_AGAIN)
    return replace(package, sha256=system_files.sha256(package.path))


def _version_info(package: Package) -> dict[str, str]:
    is_run = package.label.format == "run"
    with (
        makeself.payload(package.path) if is_run else open(package.path, "rb") as stream,
        system_archive.opened(stream, package.name) as archive,
    ):
        for name, member in system_archive.members(archive, package.name, confined=False):
            if name in ("version.info", "driver/version.info", "firmware/version.info"):
                text = system_archive.content(archive, member, 1 << 16).decode(errors="replace")
                return system_files.key_values(text)
    return {}


def _look_inside(package: Package) -> Package:
    """Check that the package holds what its name says, and read the runtime's mount list."""
    label = package.label
    wanted = (*PROGRAMS, "base.list", "agreement.txt", "driver/scene.info", "version.info")
    with makeself.payload(package.path) as stream, system_archive.opened(stream, package.name) as archive:
        members = system_archive.members(archive, package.name, confined=label.kind == "runtime")
        inside = {
            name: system_archive.content(archive, member, 1 << 16)
            for name, member in members
            if name in wanted and member.isfile()
        }
    facts = system_files.key_values(b"\n".join(inside.get(name, b"") for name in wanted[-2:]).decode(errors="replace"))
    arch = bundle.elf_architecture(inside.get(PROGRAMS[0], b"")) or facts.get("arch", label.arch).replace("-", "_")
    version = facts.get("Version", label.version) if label.kind == "driver" else label.version
    if arch != label.arch or not base_versions.same(version, label.version):
        raise AscendError(
            f"{package.name} holds version {version} for {arch}, which is not what its name says.",
            "Give it back its own name.",
        )
    lacking = [name for name in (*PROGRAMS, "base.list") if name not in inside]
    if label.kind == "runtime" and lacking:
        raise AscendError(f"{package.name} lacks {short_list(lacking)}.", "Use the vendor's own package.")
    return replace(
        package,
        mounts=inside.get("base.list", b"").decode(errors="replace").split(),
        has_licence="agreement.txt" in inside,
    )
