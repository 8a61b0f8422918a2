"""The packages that a node keeps, each in a folder that is named by its checksum."""

from __future__ import annotations

import glob
import os
import shutil
from dataclasses import dataclass, replace

from .._base.errors import AscendError, Impact
from . import files, seal
from .records import PACKAGES


@dataclass(frozen=True)
class PackageRef:
    """The name and checksum of a package. An instance with no checksum is false, and means no package."""

    name: str = ""
    sha256: str = ""
    # Where the bastion has put it, unless the node had an intact copy.
    upload: str = ""

    def __bool__(self) -> bool:
        return bool(self.sha256)


def checksums() -> list[str]:
    """List the checksums of all kept packages, damaged or not."""
    return [name for name in files.list_folder(PACKAGES) if not name.startswith(".")]


def _name(sha256: str) -> str:
    return next((name for name in files.list_folder(f"{PACKAGES}/{sha256}") if not name.startswith(".")), "nothing")


def integrity(sha256: str) -> seal.Integrity:
    """Compare a kept package with its checksum."""
    folder = f"{PACKAGES}/{sha256}"
    return seal.verify_checksums(folder, seal.load(folder) or {_name(sha256): [sha256]})


def intact_checksums() -> list[str]:
    """Return the checksums of the intact packages, which need not be uploaded again."""
    return [sha256 for sha256 in checksums() if not integrity(sha256).damaged]


def reseal(sha256: str) -> None:
    """Record the package's current size and times, so that later runs need not hash it."""
    folder = f"{PACKAGES}/{sha256}"
    seal.save(folder, seal.make(folder, [_name(sha256)]))


def path_of(package: PackageRef) -> str:
    return f"{PACKAGES}/{package.sha256}/{package.name}"


def keep(package: PackageRef) -> str:
    """Move an uploaded package among the kept ones, unless an intact copy is there already, and give its path."""
    try:
        if integrity(package.sha256).damaged:
            _take_upload(package)
        elif not os.path.exists(path_of(package)):
            # The same bytes, under another name.
            os.rename(path_of(replace(package, name=_name(package.sha256))), path_of(package))
            reseal(package.sha256)
    finally:
        delete_uploads(package)
    return path_of(package)


def _take_upload(package: PackageRef) -> None:
    """Copy an upload into the kept packages, check its checksum, and move it into place in one step."""
    name, folder, scratch = package.name, os.path.dirname(path_of(package)), f"{PACKAGES}/.incoming"
    if not package.upload:
        raise AscendError(f"The node's copy of {name} is gone or damaged.", "Run again, which uploads it again.")
    files.remove(scratch)
    files.make_folder(scratch, 0o700)
    try:
        shutil.copyfile(package.upload, f"{scratch}/{name}")
        sealed = seal.make(scratch, [name])
        if sealed[name][0] != package.sha256:
            raise AscendError(f"{name} was damaged on its way to the node.", "Run again.")
        seal.save(scratch, sealed)
        files.remove(folder)
        os.rename(scratch, folder)
        files.sync(PACKAGES)
    except FileNotFoundError as error:
        raise AscendError(f"Another run deleted the upload of {name}.", "Run again.") from error
    except OSError as error:
        # The error itself names the file that was being read.
        raise AscendError(
            f"Cannot keep {name} in {PACKAGES}: {error.strerror}.", "Fix that and run again.", Impact.UNKNOWN
        ) from error
    finally:
        files.remove(scratch)


def delete_uploads(package: PackageRef) -> None:
    """Delete this run's upload of the package, and any that a killed run left."""
    if package.upload:
        for path in glob.glob(glob.escape(package.upload.rpartition("-")[0]) + "-*"):
            files.remove(path)


def drop(sha256: str) -> None:
    files.remove(f"{PACKAGES}/{sha256}")
