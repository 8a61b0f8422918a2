"""What Huawei's device plugin says of a Node's chips. It judges by fault code, and may differ from npu-smi."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field, replace

from ..._data import Json, dig
from ..._kube import nodes as kube_nodes
from ..._kube import resources
from ..._kube.client import CONFIG_MAP, ApiError, Cluster
from ..usage import device_ids
from ..usage.device_ids import parsed
from .fault_levels import normalize
from .scheduler_holds import Holds, SchedulerHolds

# The plugin writes here, in whichever namespace it runs.
NAMESPACE = "kube-system"
TABLE = "mindx-dl-fault-config"
ISOLATED = "ManuallySeparateNPU"
REASONS = "UpgradeFaultReason"
PREFIX = "mindx-dl-deviceinfo-"
GRANT = "Let the bastion get and list ConfigMaps in kube-system; docs/cluster.md has the role."


@dataclass(frozen=True)
class PluginChip:
    """A chip that the device plugin withholds, isolates, or lists a fault for."""

    name: str
    number: int
    is_withheld: bool
    is_isolated: bool
    # The level of each fault code.
    levels: dict[str, str]
    # The codes that led to its isolation. From release 26.0 on, the plugin lists them as faults until that is lifted.
    isolated_for: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PluginView:
    chips: list[PluginChip] = field(default_factory=list)
    # The cluster's own level for each code.
    table: dict[str, str] = field(default_factory=dict)
    # Why it is not known which chips the plugin withholds. Empty if it is known.
    doubt: str = "The API server was not asked."
    is_forbidden: bool = False
    # False on a host with no cluster.
    exists: bool = True
    # It is in the middle of a reset of its own.
    is_resetting: bool = False
    # The free chips whose port is down. They are offered, but Volcano gives none to a job of several Pods.
    without_network: list[str] = field(default_factory=list)
    # What is withheld above the plugin, in Volcano.
    holds: Holds = field(default_factory=Holds)

    @property
    def isolated(self) -> list[PluginChip]:
        return [chip for chip in self.chips if chip.is_isolated]

    def chip(self, number: int | None) -> PluginChip | None:
        return next((chip for chip in self.chips if chip.number == number), None)


def shortfall(node: Json) -> int:
    """Return how many of its devices the Node does not offer."""
    return sum(resources.offered(node, "capacity").values()) - sum(resources.offered(node).values())


def config_map_of(node: str) -> str:
    return f"{PREFIX}{node}"


def names_in(text: object) -> list[str]:
    return [name.strip() for name in str(text or "").split(",") if name.strip()]


def _levels(fault: Json) -> dict[str, str]:
    by_code = parsed(fault.get("fault_time_and_level_map"), dict)
    codes = names_in(fault.get("fault_code"))
    # Older plugins give only the chip's worst level.
    alone = fault.get("fault_level", "") if len(codes) == 1 else ""
    return {normalize(code): str(parsed(by_code.get(code), dict).get("fault_level", alone)) for code in codes}


def _lists(data: Json) -> Json:
    info = parsed(parsed(data.get("DeviceInfoCfg"), dict).get("DeviceInfo"), dict)
    return dict(parsed(info.get("DeviceList"), dict))


def _isolated_for(data: Json, name: str) -> list[str]:
    reasons = [parsed(reason, dict) for reason in parsed(parsed(data.get(REASONS), dict).get(name), list)]
    return [normalize(str(reason.get("fault_code"))) for reason in reasons if reason.get("fault_level") == ISOLATED]


def chips_in(data: Json) -> list[PluginChip]:
    """Read the chips from the data of the plugin's ConfigMap."""
    lists = _lists(data)
    withheld = {name for key, text in lists.items() if key.endswith("-Unhealthy") for name in names_in(text)}
    isolated = set(names_in(data.get(ISOLATED)))
    levels: dict[str, dict[str, str]] = {name: {} for name in withheld | isolated}
    for fault in (entry for key, text in lists.items() if key.endswith("-Fault") for entry in parsed(text, list)):
        if isinstance(fault, dict):
            levels.setdefault(str(fault.get("npu_name")), {}).update(_levels(fault))
    chips = [
        PluginChip(name, device.number, name in withheld, name in isolated, codes, _isolated_for(data, name))
        for name, codes in levels.items()
        if (device := device_ids.parse(name))
    ]
    return sorted(chips, key=lambda chip: (chip.number, chip.name))


def _free_without_network(data: Json) -> list[str]:
    lists, suffix = _lists(data), "-NetworkUnhealthy"
    return [
        name
        for key, text in lists.items()
        if key.endswith(suffix)
        for name in names_in(text)
        # The list under the resource's own name has the free chips.
        if name in names_in(lists.get(key.removesuffix(suffix)))
    ]


def given_up(node: Json) -> list[object]:
    """Return the physical ids of the chips that the plugin has tried to reset itself, in vain."""
    info = parsed(dig(node, "metadata", "annotations", "ResetInfo"), dict)
    lists = [parsed(info.get(key), list) for key in ("ThirdPartyResetDevs", "ManualResetDevs")]
    return [parsed(entry, dict).get("PhyID", "") for entries in lists for entry in entries]


def view_of(node: Json, data: Json | None, table: dict[str, str]) -> PluginView:
    """Build the view from a Node and its ConfigMap's data. That outlives its plugin, so it counts only where the Node's offer agrees."""
    chips, short = chips_in(data or {}), shortfall(node)
    if not short:
        # A plugin from 26.0 on offers its isolated chips again after a restart, and still lists them as unhealthy.
        chips = [replace(chip, is_withheld=False) if chip.is_isolated else chip for chip in chips]
    listed, doubt = sum(chip.is_withheld for chip in chips), ""
    if not any(resources.offered(node, "capacity").values()):
        doubt = "No device plugin reports this node's chips."
    elif short and data is None:
        doubt = f"The plugin has written no ConfigMap {config_map_of(kube_nodes.name_of(node))}."
    elif short < listed or (short and not listed):
        doubt = f"The plugin's ConfigMap lists {listed} as unhealthy, and the Node's offer is {short} short."
    is_resetting = any(text for key, text in _lists(data or {}).items() if key.endswith("-Recovering"))
    return PluginView(chips, table, doubt, is_resetting=is_resetting, without_network=_free_without_network(data or {}))


class PluginViews:
    """Reads the device plugin's ConfigMaps. With `is_for_fleet`, one list request serves all Nodes."""

    def __init__(self, cluster: Cluster, is_for_fleet: bool = False) -> None:
        self.cluster = cluster
        self.is_for_fleet = is_for_fleet
        self.is_forbidden = False
        self.holds = SchedulerHolds(cluster)

    @functools.cached_property
    def _listed(self) -> dict[str, Json] | None:
        """The data of the plugin's ConfigMaps by name, or None if the bastion may not list them."""
        try:
            return {
                name: dig(found, "data", default={})
                for found in self.cluster.each(CONFIG_MAP, NAMESPACE)
                if (name := found["metadata"]["name"]) == TABLE or name.startswith(PREFIX)
            }
        except ApiError as error:
            if error.status != 403:
                raise
            return None

    def _data(self, name: str) -> Json | None:
        if self.is_for_fleet and self._listed is not None:
            return self._listed.get(name)
        found = self.cluster.get(CONFIG_MAP, name, NAMESPACE)
        return found and dig(found, "data", default={})

    @functools.cached_property
    def _table(self) -> dict[str, str]:
        lists = parsed((self._data(TABLE) or {}).get("faultCode.json"), dict)
        return {
            normalize(str(code)): name.removesuffix("Codes")
            for name, codes in lists.items()
            for code in parsed(codes, list)
        }

    def of(self, node: Json) -> PluginView:
        return replace(self._of_plugin(node), holds=self.holds.of(kube_nodes.name_of(node)))

    def _of_plugin(self, node: Json) -> PluginView:
        try:
            if not self.is_forbidden:
                return view_of(node, self._data(config_map_of(kube_nodes.name_of(node))), self._table)
        except ApiError as error:
            if error.status != 403:
                raise
            self.is_forbidden = True
        if not shortfall(node):
            # No chip is withheld, but one may be isolated.
            return replace(view_of(node, None, {}), is_forbidden=bool(resources.offered(node, "capacity")))
        return PluginView(doubt="The bastion may not read the plugin's ConfigMap.", is_forbidden=True)
