"""The kae role's variables."""

from __future__ import annotations

from ..._data import Json
from ..._settings.variables import Variables


class KaeSettings(Variables):
    kae_device_plugin_image: str
    kae_device_plugin_qos: bool
    kae_engines: list[Json]
    kae_qos: list[Json]
