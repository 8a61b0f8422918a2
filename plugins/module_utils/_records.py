"""Our notes on a node. They say what is ours, so each is written before the change that it describes."""

from __future__ import annotations

import glob
import json
import os
import shutil
from typing import Any

from . import _files
from ._errors import AscendError

FORMAT = 1
# Only containerd_handler is of use without root, to edit a file for an image.
FOLDER = "/var/lib/npuops/ascend" if os.geteuid() == 0 else os.path.expanduser("~/.local/state/npuops/ascend")
PACKAGES = f"{FOLDER}/packages"


def load(name: str) -> dict[str, Any]:
    path = f"{FOLDER}/{name}.json"
    content = _files.read_bytes(path)
    if content is None:
        return {}
    try:
        record: dict[str, Any] = json.loads(content)
        version = record.pop("format")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise AscendError(f"{path} is damaged.", "Restore it, or delete it to disown what it describes.") from error
    if version != FORMAT:
        raise AscendError(f"{path} has format {version}; this release reads {FORMAT}.", "Update the collection.")
    return record


def save(name: str, record: dict[str, Any]) -> None:
    # A copy of containerd's config may hold registry passwords.
    _files.write(f"{FOLDER}/{name}.json", json.dumps({"format": FORMAT, **record}, indent=1).encode(), 0o600)


def forget(name: str) -> None:
    _files.remove(f"{FOLDER}/{name}.json")


def restore(name: str, record: dict[str, Any]) -> None:
    """To what `load` once gave, which may be nothing."""
    if record:
        save(name, record)
    else:
        forget(name)


def remove_empty_folders() -> None:
    _files.remove_if_empty(PACKAGES, FOLDER, os.path.dirname(FOLDER))


def kept_packages() -> list[str]:
    """The checksums of the packages that are already on this node."""
    return [name for name in _files.list_folder(PACKAGES) if not name.startswith(".")]


def package_path(package: dict[str, str]) -> str:
    return f"{PACKAGES}/{package['sha256']}/{package['name']}"


def keep_package(package: dict[str, str]) -> str:
    """Move an uploaded package among the kept ones, unless it is there already, and give its path."""
    path = package_path(package)
    if not os.path.exists(path):
        scratch = f"{PACKAGES}/.incoming"
        _files.remove(scratch)
        _files.make_folder(scratch, 0o700)
        try:
            copy = shutil.copyfile(package["upload"], f"{scratch}/{package['name']}")
            if _files.sha256(copy) != package["sha256"]:
                raise AscendError(f"{package['name']} was damaged on its way to the node.", "Run again.")
            _files.remove(os.path.dirname(path))
            os.rename(scratch, os.path.dirname(path))
        except FileNotFoundError as error:
            raise AscendError(f"Another run took the upload of {package['name']} away.", "Run again.") from error
        except OSError as error:
            # The error itself names the file that was being read.
            raise AscendError(
                f"Cannot keep {package['name']} in {PACKAGES}: {error.strerror}.", "Put that right and run again.", ""
            ) from error
        finally:
            _files.remove(scratch)
            _delete_uploads(package)
    _delete_uploads(package)
    return path


def _delete_uploads(package: dict[str, str]) -> None:
    """This run's, and any that a killed run left."""
    if "upload" in package:
        for path in glob.glob(glob.escape(package["upload"].rpartition("-")[0]) + "-*"):
            _files.remove(path)


def drop_package(sha256: str) -> None:
    _files.remove(f"{PACKAGES}/{sha256}")
