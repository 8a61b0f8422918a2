"""What the bastion asks for when it installs or stages a driver."""

from __future__ import annotations

from dataclasses import dataclass

from .._system.accounts import Account
from .._vendor.chip_start import BootProgress


@dataclass(frozen=True)
class DriverRequest:
    version: str
    account: Account
    for_all: bool
    guest: bool
    extra_packages: list[str]
    # The firmware that is to be flashed afterwards, so that an interrupted run still owes it.
    firmware: str
    chip_wait: int
    await_links: bool
    # Only an upgrade sets it. Without it, a live driver is left alone.
    replace: bool
    # Install it even though that very version runs.
    again: bool = False


@dataclass(frozen=True)
class DriverResult:
    reboot_pending: bool
    # None unless the chips were started now.
    chips: BootProgress | None = None
