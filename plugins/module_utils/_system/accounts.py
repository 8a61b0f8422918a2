"""The account that owns the device nodes. It is created if missing, and never renumbered."""

from __future__ import annotations

import grp
import pwd
from dataclasses import dataclass

from .._base.errors import AscendError, Impact
from . import process


@dataclass(frozen=True)
class Account:
    user: str = "HwHiAiUser"
    group: str = "HwHiAiUser"
    uid: int | None = None
    gid: int | None = None


def _id_of(kind: str, name: str) -> int | None:
    """Return the uid or gid of this user or group, or None if it does not exist."""
    try:
        return pwd.getpwnam(name)[2] if kind == "uid" else grp.getgrnam(name)[2]
    except KeyError:
        return None


def _name_of(kind: str, number: int) -> str | None:
    """Return the user or group that has this uid or gid, or None."""
    try:
        return pwd.getpwuid(number)[0] if kind == "uid" else grp.getgrgid(number)[0]
    except KeyError:
        return None


def conflicts(account: Account) -> list[str]:
    """Return each reason why the account cannot have its wanted uid and gid."""
    found = []
    for kind, name, wanted in (("uid", account.user, account.uid), ("gid", account.group, account.gid)):
        if wanted is None:
            continue
        current, owner = _id_of(kind, name), _name_of(kind, wanted)
        if current not in (None, wanted):
            found.append(f"{name} exists with {kind} {current}, not {wanted}")
        elif current is None and owner:
            found.append(f"{kind} {wanted} belongs to {owner}")
    return found


def ensure(account: Account) -> None:
    """Create the group and the user if they are missing."""
    if _id_of("gid", account.group) is None:
        number = [] if account.gid is None else ["--gid", str(account.gid)]
        process.must_run(["groupadd", *number, "--", account.group])
    if _id_of("uid", account.user) is None:
        number = [] if account.uid is None else ["--uid", str(account.uid)]
        process.must_run(
            ["useradd", "--create-home", "--shell", "/bin/bash", "--gid", account.group, *number, "--", account.user]
        )
    if _id_of("gid", account.group) is None or _id_of("uid", account.user) is None:
        raise AscendError(
            f"The account {account.user}:{account.group} was added, but cannot be looked up.",
            "See that /etc/nsswitch.conf has files for passwd and group.",
            Impact.UNKNOWN,
        )
