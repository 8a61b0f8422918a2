"""The npu_network role's variables."""

from __future__ import annotations

from ..._data import Json
from ..._settings.variables import OPTIONS, Variables
from .port_config import PortConfig

PREFIX = "npu_network_"
NAMES = list(OPTIONS["npu_network"])


class NetworkSettings(Variables):
    npu_network_addresses: list[str]
    npu_network_addresses_per_node: int
    npu_network_dscp: Json
    npu_network_first_address: list[str]
    npu_network_gateway: list[str]
    npu_network_mtu: int | None
    npu_network_netdetect: list[str]
    npu_network_node_index: int | None
    npu_network_pfc: list[int]
    npu_network_pool: str
    npu_network_subnet: list[str]
    npu_network_tls: bool | None

    def config(self) -> PortConfig:
        return PortConfig.of({name.removeprefix(PREFIX): getattr(self, name) for name in NAMES}, PREFIX)
