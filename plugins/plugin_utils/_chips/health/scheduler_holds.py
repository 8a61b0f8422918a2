"""The chips that ClusterD withholds and the faults that NodeD reports. Only Volcano heeds them, so the Node's offer does not show them."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

from ....module_utils._base import chip_names, commands
from ..._data import Json, dig
from ..._kube import volcano
from ..._kube.client import CONFIG_MAP, ApiError, Cluster
from ..usage import device_ids
from ..usage.device_ids import parsed

CLUSTERD, NODED = "ClusterD", "NodeD"
SEPARATED, SEPARATED_IN = "clusterd-manual-info-cm", "cluster-system"
DEVICES, OF_NODE, HOST_FAULTS = "cluster-info-device-", "mindx-dl-deviceinfo-", "mindx-dl-nodeinfo-"
HARMLESS_LEVELS = ("NotHandleFault", "SubHealthFault", "NormalNPU")
CLOSING_STATES = ("PreSeparate", "UnHealthy")


@dataclass(frozen=True)
class Hold:
    """Its keys are public."""

    source: str
    # None for the whole node.
    physical_id: int | None
    # Volcano gives no new job the chip, or the node.
    withheld: bool
    detail: str
    fix: str


@dataclass(frozen=True)
class Holds:
    entries: list[Hold] = field(default_factory=list)
    # The cluster has Volcano, and the bastion may not read all of this.
    is_forbidden: bool = False
    # Whether ClusterD has told the scheduler of the node's chips. None if it tells of no node.
    is_listed: bool | None = None

    @property
    def withheld(self) -> list[Hold]:
        return [hold for hold in self.entries if hold.withheld]

    @property
    def chips(self) -> list[int]:
        return sorted({hold.physical_id for hold in self.withheld if hold.physical_id is not None})

    @property
    def closes_node(self) -> bool:
        return any(hold.physical_id is None for hold in self.withheld)

    @property
    def doubt(self) -> str:
        return f"What ClusterD and NodeD withhold is not known. {volcano.GRANT}" if self.is_forbidden else ""


def _of_separated(node: str, text: str) -> list[Hold]:
    entry, found = parsed(text, dict), []
    for name in map(str, parsed(entry.get("Total"), list)):
        faults = [parsed(fault, dict) for fault in parsed(parsed(entry.get("Detail"), dict).get(name), list)]
        codes = ", ".join(str(fault.get("FaultCode")) for fault in faults) or "codes not known"
        edit = commands.kubectl("edit", "configmap", "-n", SEPARATED_IN, SEPARATED)
        fix = f"That outlasts a reset, and by default ends after 48 hours. To end it now, take {name} out of the Total of {node} with {edit}."
        if device := device_ids.parse(name):
            detail = f"ClusterD withholds {chip_names.one(device.number)} after repeated faults ({codes})."
            found.append(Hold(CLUSTERD, device.number, True, detail, fix))
    return found


def _of_public_faults(lists: Json) -> list[Hold]:
    faults = [
        parsed(fault, dict) for key, text in lists.items() if key.endswith("-Fault") for fault in parsed(text, list)
    ]
    fix = "The program that has reported it must report it again, with the assertion recover. Deleting its ConfigMap does not lift it."
    return [
        Hold(
            CLUSTERD,
            device.number,
            True,
            f"ClusterD withholds {chip_names.one(device.number)} for the fault {fault.get('fault_code')}, which another program has reported.",
            fix,
        )
        for fault in faults
        if fault.get("fault_type") == "PublicFault" and fault.get("fault_level") not in HARMLESS_LEVELS
        if (device := device_ids.parse(str(fault.get("npu_name"))))
    ]


def _of_host(text: str) -> list[Hold]:
    info = parsed(parsed(text, dict).get("NodeInfo"), dict)
    faults = [parsed(fault, dict) for fault in parsed(info.get("FaultDevList"), list)]
    is_closed = info.get("NodeStatus") in CLOSING_STATES
    if not (faults or is_closed):
        return []
    parts = [
        f"{fault.get('DeviceType')} {fault.get('DeviceId')} ({', '.join(map(str, parsed(fault.get('FaultCode'), list)))})"
        for fault in faults[:4]
    ]
    effect = "so Volcano gives the node no new job" if is_closed else "and Volcano still uses the node"
    detail = f"NodeD reports a fault of the host's {', '.join(parts) or 'hardware'}, {effect}."
    return [
        Hold(
            NODED,
            None,
            is_closed,
            detail,
            "Repair that part; its BMC has the details. NodeD lifts this within a minute of the alarm's end.",
        )
    ]


class SchedulerHolds:
    """Reads the ConfigMaps of ClusterD and NodeD, once for all Nodes."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    @functools.cached_property
    def _data(self) -> tuple[dict[str, Json], bool]:
        """The data of each ConfigMap by name, and whether some may not be read."""
        data: dict[str, Json] = {}
        if not self.cluster.serves(volcano.POD_GROUP):
            return data, False
        try:
            data[SEPARATED] = dig(self.cluster.get(CONFIG_MAP, SEPARATED, SEPARATED_IN), "data", default={})
            for found in self.cluster.each(CONFIG_MAP, volcano.VENDORS_NAMESPACE):
                if (name := found["metadata"]["name"]).startswith((DEVICES, HOST_FAULTS)):
                    data[name] = dig(found, "data", default={})
        except ApiError as error:
            if error.status != 403:
                raise
            return data, True
        return data, False

    @functools.cached_property
    def _devices(self) -> Json:
        parts = [parsed(data.get(name), dict) for name, data in self._data[0].items() if name.startswith(DEVICES)]
        return {key: entry for part in parts for key, entry in part.items()}

    def of(self, node: str) -> Holds:
        data, is_forbidden = self._data
        entries = [
            *_of_separated(node, data.get(SEPARATED, {}).get(node, "")),
            *_of_public_faults(parsed(parsed(self._devices.get(OF_NODE + node), dict).get("DeviceList"), dict)),
            *_of_host(data.get(HOST_FAULTS + node, {}).get("NodeInfo", "")),
        ]
        return Holds(entries, is_forbidden, OF_NODE + node in self._devices if self._devices else None)
