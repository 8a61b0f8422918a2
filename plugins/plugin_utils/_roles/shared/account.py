"""The account that owns the chips' device nodes."""

from __future__ import annotations

from ....module_utils._system.accounts import Account
from ..._settings.settings import Settings


def account(settings: Settings) -> Account:
    return Account(
        settings.npu_driver_user, settings.npu_driver_group, settings.npu_driver_uid, settings.npu_driver_gid
    )
