"""What could stop a driver from being installed on this node."""

from __future__ import annotations

import os
from dataclasses import dataclass

from .._system import accounts, boot, files, os_packages, procfs, records
from .._system.accounts import Account
from .._vendor import driver_tree
from .mounted_files import folders_for_files


@dataclass(frozen=True)
class Readiness:
    package_manager: str
    missing_packages: list[str]
    secure_boot: bool
    virtual_machine: bool
    usr_read_only: bool
    free_mb: dict[str, int]
    # Files that a container's mount of a missing path has turned into folders.
    folders_for_files: list[str]
    leftovers: list[str]
    account_conflicts: list[str]


def read(account: Account) -> Readiness:
    return Readiness(
        package_manager=os_packages.manager(),
        missing_packages=os_packages.missing(procfs.kernel()),
        secure_boot=boot.has_secure_boot(),
        virtual_machine=boot.is_virtual_machine(),
        usr_read_only=files.is_read_only("/usr/local"),
        free_mb={path: files.free_mb(path) for path in ("/usr/local", records.FOLDER)},
        folders_for_files=folders_for_files(),
        leftovers=[driver_tree.DKMS_STATE] if os.path.exists(driver_tree.DKMS_STATE) else [],
        account_conflicts=accounts.conflicts(account),
    )
