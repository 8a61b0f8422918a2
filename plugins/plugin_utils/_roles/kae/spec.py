"""Turn the kae role's variables into the set-up that a node is given."""

from __future__ import annotations

import re

from ....module_utils._base.errors import AscendError
from ....module_utils._kae.kae_record import EngineSpec, KaeSpec
from ....module_utils._kae.qos import parse_address, parse_value
from ..._data import Json
from .settings import KaeSettings


def _engine(entry: Json) -> EngineSpec:
    name = entry["name"]
    parameters = {str(key): str(value).strip() for key, value in (entry["parameters"] or {}).items()}
    if not all(re.fullmatch(r"\w+=[\w,.-]+", f"{key}={value}", re.ASCII) for key, value in parameters.items()):
        raise AscendError(f"The parameters of {name} must be plain names and values.", "Correct kae_engines.")
    if not 0 <= (entry["vfs"] or 0) <= 63:
        raise AscendError(f"vfs of {name} is {entry['vfs']}; an engine has 0 to 63.", "Correct kae_engines.")
    vf_qos, pf_qos = (None if entry[key] is None else parse_value(entry[key], name) for key in ("vf_qos", "pf_qos"))
    return EngineSpec(parameters, entry["vfs"], vf_qos, pf_qos)


def wanted(settings: KaeSettings) -> KaeSpec:
    engines = {entry["name"]: _engine(entry) for entry in settings.kae_engines}
    values = {parse_address(entry["device"]): parse_value(entry["qos"], entry["device"]) for entry in settings.kae_qos}
    if len(engines) < len(settings.kae_engines) or len(values) < len(settings.kae_qos):
        raise AscendError(
            "kae_engines or kae_qos lists something twice.", "Give each engine and each device one entry."
        )
    if settings.kae_device_plugin_qos and not settings.kae_device_plugin_image:
        raise AscendError("kae_device_plugin_qos is set, but no image is named.", "Set kae_device_plugin_image.")
    return KaeSpec(engines, values, settings.kae_device_plugin_qos)
