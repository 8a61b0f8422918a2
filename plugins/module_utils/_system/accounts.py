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


def _lookups(kind: str, name: str, number: int | None) -> tuple[int | None, str | None]:
    """Return the uid or gid that `name` has, and the name that `number` has."""
    by_name, by_number = (pwd.getpwnam, pwd.getpwuid) if kind == "uid" else (grp.getgrnam, grp.getgrgid)
    try:
        has = by_name(name)[2]
    except KeyError:
        has = None
    try:
        holder = None if number is None else by_number(number)[0]
    except KeyError:
        holder = None
    return has, holder


def conflicts(account: Account) -> list[str]:
    found = []
    for kind, name, number in (("uid", account.user, account.uid), ("gid", account.group, account.gid)):
        has, holder = _lookups(kind, name, number)
        if number is not None and has not in (None, number):
            found.append(f"{name} exists with {kind} {has}, not {number}")
        elif has is None and holder:
            found.append(f"{kind} {number} belongs to {holder}")
    return found


def ensure(account: Account) -> None:
    if _lookups("gid", account.group, None)[0] is None:
        number = [] if account.gid is None else ["--gid", str(account.gid)]
        process.must_run(["groupadd", *number, "--", account.group])
    if _lookups("uid", account.user, None)[0] is None:
        number = [] if account.uid is None else ["--uid", str(account.uid)]
        process.must_run(
            ["useradd", "--create-home", "--shell", "/bin/bash", "--gid", account.group, *number, "--", account.user]
        )
    if None in (_lookups("gid", account.group, None)[0], _lookups("uid", account.user, None)[0]):
        raise AscendError(
            f"The account {account.user}:{account.group} was added, but cannot be looked up.",
            "See that /etc/nsswitch.conf has files for passwd and group.",
            Impact.UNKNOWN,
        )
