"""Install and remove CANN and the toolbox with the vendor's own scripts."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from .._base import versions
from .._base.errors import AscendError, Code, short_list
from .._base.operation import changes, require_root
from .._system import files, kept_packages, process, records
from .._system.kept_packages import PackageRef
from .._vendor import cann_tree
from .._vendor.cann_tree import CannPart
from .cann_state import RECORD, Install, is_foreign, users_in_the_way, users_of_ours

# All three must fit in the hour for which another run waits for the node's lock.
TIMEOUT = 1100
LOGS = "See /var/log/ascend_seclog on the node."
HALF_DONE = "The next run installs it again."


@dataclass(frozen=True)
class CannPackage:
    part: CannPart
    version: str
    package: PackageRef


def _run(what: str, argv: list[str], impact: str) -> None:
    # A .run file unpacks gigabytes and runs from there; /tmp is often small or noexec.
    scratch = f"{records.FOLDER}/unpacked"
    files.remove(scratch)
    files.make_folder(scratch)
    try:
        done = process.run(argv, TIMEOUT, {"TMPDIR": scratch})
    except AscendError as error:
        raise AscendError(error.detail, LOGS, impact, error.code) from error
    finally:
        files.remove(scratch)
    if done.status:
        errors = " ".join(error.strip() for error in re.findall(r"\[ERROR\](.*)", done.output)[-3:])
        raise AscendError(f"{what} exited with {done.status}: {errors or process.tail(done.output)}", LOGS, impact)


def _note(install: Install) -> None:
    with RECORD.edited() as record:
        earlier = record.find(install.part, install.version)
        record.installs = [*(own for own in record.installs if own != earlier), install]


def _require_unused(users: list[str]) -> None:
    if users:
        raise AscendError(f"CANN is in use by {short_list(users)}.", "Let that end.", code=Code.CHIPS_BUSY)


def _install_one(wanted: CannPackage, for_all: bool) -> None:
    path, name = kept_packages.keep(wanted.package), wanted.package.name
    try:
        _require_unused(users_in_the_way(wanted.part, wanted.version))
        if is_foreign(wanted.part, wanted.version, RECORD.load()):
            raise AscendError(f"Someone else has installed version {wanted.version}, and we do not change it.")
        _note(Install(wanted.part, wanted.version))
        # --quiet accepts the licence, which the bastion has made the user do.
        _run(name, ["bash", path, "--install", "--quiet", *["--install-for-all"] * for_all], HALF_DONE)
    finally:
        kept_packages.drop(wanted.package.sha256)
    current = cann_tree.current_version(wanted.part)
    if not versions.same(current, wanted.version):
        detail = f"{name} reported success, but {cann_tree.current(wanted.part)} has {current or 'no such part'}."
        raise AscendError(detail, LOGS, HALF_DONE)
    _note(Install(wanted.part, wanted.version, is_complete=True))


@changes()
def install(packages: list[CannPackage], for_all: bool) -> None:
    """Install the packages in turn. None is kept on the node, since they are large and need no rollback."""
    require_root("Installing CANN")
    try:
        for wanted in packages:
            _install_one(wanted, for_all)
    finally:
        for wanted in packages:
            kept_packages.delete_uploads(wanted.package)


@changes()
def remove() -> None:
    """Remove each version that we have installed, the newest first."""
    _require_unused(users_of_ours())
    for own in reversed(RECORD.load().installs):
        script = cann_tree.uninstaller(own.part, own.version)
        if own.part != CannPart.OPS and os.path.isfile(script):
            _run(script, [script], "It is removed in part.")
        if own.part != CannPart.OPS:
            # An install that was killed may have no script yet.
            files.remove(cann_tree.home(own.part, own.version))
        with RECORD.edited() as record:
            record.installs.remove(own)
    RECORD.save(None)
    records.remove_empty_folders()
