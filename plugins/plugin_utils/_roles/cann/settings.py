"""The npu_cann role's variables."""

from __future__ import annotations

from ..._settings.variables import Variables


class CannSettings(Variables):
    npu_cann_accept_eula: bool
    npu_cann_toolbox_version: str
    npu_cann_version: str
