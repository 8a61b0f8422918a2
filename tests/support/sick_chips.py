"""A node's bad chips, as npu-smi and the device plugin tell of them."""

import json

from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage
from ansible_collections.npuops.ascend.plugins.module_utils._node.device_facts import DeviceFacts
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.smi import Fault

from support.inspections import IDENTITY, chip
from support.kube_objects import NPU


def facts(sick=None, count=2, identity=IDENTITY, **usage):
    """`sick` has a chip's health and codes as one text, by its number."""
    states = {number: (sick or {}).get(number, "OK").split() for number in range(count)}
    chips = [chip(number, health) for number, (health, *_codes) in states.items()]
    faults = [
        Fault(number, 0, " ".join(codes), dict.fromkeys(codes, "npu-smi's words"))
        for number, (health, *codes) in states.items()
        if health not in ("OK", "Missing")
    ]
    serials = {str(number): f"SN{number}" for number in states}
    return DeviceFacts(identity, Usage(chips=chips, ids_certain=True, **usage), faults, serials=serials)


def _names(numbers):
    return ",".join(f"Ascend910-{number}" for number in numbers)


def plugin_data(withheld=(), isolated=(), levels=None):
    """The data of its ConfigMap. `levels` has each chip's level for each code."""
    faults = [
        {
            "npu_name": _names([number]),
            "fault_code": ",".join(codes),
            "fault_time_and_level_map": {code: {"fault_level": level} for code, level in codes.items()},
        }
        for number, codes in (levels or {}).items()
    ]
    lists = {
        f"{NPU}-Unhealthy": _names(withheld),
        f"{NPU}-NetworkUnhealthy": _names([0]),
        f"{NPU}-Fault": json.dumps(faults),
    }
    return {"DeviceInfoCfg": json.dumps({"DeviceInfo": {"DeviceList": lists}}), "ManuallySeparateNPU": _names(isolated)}
