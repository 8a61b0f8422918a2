"""The npu_sharing role's variables."""

from __future__ import annotations

from ..._data import Json
from ..._settings.variables import Variables
from .sharing_plan import SharingConfig


class SharingSettings(Variables):
    npu_sharing_device_share: bool | None
    npu_sharing_hami: bool
    npu_sharing_vnpus: list[Json] | None

    def config(self) -> SharingConfig:
        return SharingConfig.of(self.npu_sharing_vnpus, self.npu_sharing_device_share, self.npu_sharing_hami)
