"""Read the chips' RoCE ports."""

from __future__ import annotations

import contextlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from .._base.errors import AscendError
from .._base.operation import reads, require_root
from .._system import pci, process
from .._system.identity import Identity, identity
from .._vendor import driver_tree, gateway_groups, hccn, hccn_settings, hccn_status, hccn_tls
from .._vendor.buses import KNOWN_CHIPS
from .._vendor.hccn_settings import ADDRESS, ADDRESSES, GATEWAY, IPV6, MTU, NETDETECT, TLS
from .._vendor.hccn_tls import Certificate
from .._vendor.smi import NpuSmi
from .port_record import RECORD, PortRecord

AT_ONCE = 8


@dataclass
class Port:
    physical_id: int
    # Why it could not be read; empty if it could.
    problem: str = ""
    # Its settings by name, on the chip and in /etc/hccn.conf.
    live: dict[str, str] = field(default_factory=dict)
    saved: dict[str, str] = field(default_factory=dict)
    has_link: bool = False
    speed: int | None = None
    switch: str = ""
    switch_port: str = ""
    losses_of_link: int = 0
    weak_light: str = ""
    # Only of a port with no link, since not every port takes a module.
    lacks_optical_module: bool = False
    # Why its netdetect address does not answer, in the tool's words.
    net_health: str = ""
    # Only `fabric` pings the gateway.
    is_gateway_silent: bool = False
    super_pod: str = ""
    sdid: str = ""
    # The chips that have one default gateway between them, this one included. Empty if it has its own.
    gateway_group: list[int] = field(default_factory=list)
    # The settings for which /etc/hccn.conf has several values.
    conflicts: list[str] = field(default_factory=list)
    lacks_ipv6: bool = False
    certificate: Certificate = Certificate.NO_FAULT

    def to_save(self, wanted: dict[str, str]) -> dict[str, str]:
        """Return what the file should have. A TLS line can fail the recovery of a chip that has no certificate."""
        if self.certificate == Certificate.MISSING and TLS in wanted:
            return {**wanted, TLS: ""}
        return wanted

    def differences(self, wanted: dict[str, str]) -> list[str]:
        """Return the names of the settings that the chip lacks now, or would lack after a reset."""
        to_save = self.to_save(wanted)
        names = [
            name
            for name in wanted
            if self.live.get(name) != wanted[name]
            or self.saved.get(name, "") != to_save[name]
            or name in self.conflicts
        ]
        return hccn_settings.in_order(names)

    def needs_live_change(self, wanted: dict[str, str]) -> bool:
        """Return True if the chip itself must change. If only the file differs, it can be fixed under a running job."""
        return any(self.live.get(name) != value for name, value in wanted.items())

    def disturbed_by(self, wanted: dict[str, str]) -> list[int]:
        """Return the chips whose traffic the change may break. A new address also takes the gateway away for a moment."""
        changing = {name for name, value in wanted.items() if self.live.get(name) != value}
        for side in ("", IPV6):
            if side + GATEWAY in changing or (side + ADDRESS in changing and side + GATEWAY in self.live):
                return self.gateway_group or [self.physical_id]
        return [self.physical_id] if changing else []


@dataclass(frozen=True)
class Network:
    identity: Identity
    family: str
    # Empty for a node whose chips have no port, or that was not to be read.
    ports: list[Port]


def _physical_ids(on_bus: int) -> list[int]:
    """Return the chips' physical ids.

    Chips that are missing now are included, so that the others keep their places in a list.
    """
    known = [chip.physical_id for chip in KNOWN_CHIPS.load().chips or [] if chip.physical_id is not None]
    seen = {*known, *driver_tree.chip_nodes()}
    return sorted(seen if len(seen) >= on_bus else seen | set(range(on_bus)))


def _unreadable(chip: int, answer: str) -> Port:
    return Port(chip, process.tail(answer, 1).rstrip(".!") or "hccn_tool printed nothing")


def _ask_settings(chip: int, further_names: list[str]) -> dict[str, str]:
    """Ask for the gateway and the netdetect address only of an IP version that the port has."""
    answers = hccn_settings.ask(chip, [*ADDRESSES, MTU, TLS, *further_names])
    sides = [side for side in ("", IPV6) if hccn_settings.parse_answer(side + ADDRESS, answers[side + ADDRESS])]
    names = [side + name for side in sides for name in (GATEWAY, NETDETECT) if side + name not in answers]
    return {**answers, **hccn_settings.ask(chip, names)}


def read_port(chip: int, further_names: list[str], record: PortRecord) -> Port:
    if chip not in driver_tree.chip_nodes():
        return Port(chip, f"there is no /dev/davinci{chip}")
    link = hccn.on_chip(chip, "-link", "-g")
    has_link = hccn_status.has_link(link)
    if has_link is None:
        return _unreadable(chip, link)
    answers = _ask_settings(chip, further_names)
    for answer in answers.values():
        if hccn.NO_ANSWER.search(answer):
            return _unreadable(chip, answer)
    live = hccn_settings.parse_answers(answers)
    is_watching = has_link and (NETDETECT in live or IPV6 + NETDETECT in live)
    switch, switch_port = hccn_status.neighbour(hccn.on_chip(chip, "-lldp", "-g"))
    if not has_link and not switch:
        switch, switch_port = record.switch, record.switch_port
    optics = hccn.on_chip(chip, "-optical", "-g")
    config = hccn.read_config()
    return Port(
        chip,
        live=live,
        saved=hccn_settings.parse_config(config, chip),
        conflicts=hccn_settings.conflicts(config, chip),
        has_link=has_link,
        speed=hccn_status.speed(hccn.on_chip(chip, "-speed", "-g")),
        switch=switch,
        switch_port=switch_port,
        losses_of_link=hccn_status.losses_of_link(hccn.on_chip(chip, "-link_stat", "-g")),
        weak_light=hccn_status.weak_light(optics),
        lacks_optical_module=not has_link and hccn_status.lacks_optical_module(optics),
        net_health=hccn_status.net_health(hccn.on_chip(chip, "-net_health", "-g")) if is_watching else "",
        lacks_ipv6="does not support IPV6" in answers[IPV6 + ADDRESS],
        certificate=hccn_tls.certificate(answers[TLS]),
    )


def _without_foreign_gateway(live: dict[str, str]) -> dict[str, str]:
    """Drop a gateway that is outside the port's subnet.

    A 910 answers with its group's gateway, which may be another chip's.
    """
    own = dict(live)
    for side in ("", IPV6):
        gateway, address = live.get(side + GATEWAY), live.get(side + ADDRESS)
        if gateway and not (address and hccn_settings.is_within(gateway, address)):
            del own[side + GATEWAY]
    return own


def add_gateway_groups(ports: list[Port]) -> None:
    """Note in each port which chips share its gateway, on a node whose chips do."""
    if not gateway_groups.has_groups():
        return
    for port in ports:
        port.live = _without_foreign_gateway(port.live)
        group = gateway_groups.group_of(port.physical_id)
        port.gateway_group = [other.physical_id for other in ports if other.physical_id in group]


def _add_super_pod(ports: list[Port]) -> None:
    by_id = {port.physical_id: port for port in ports}
    with contextlib.suppress(AscendError), ThreadPoolExecutor(AT_ONCE) as pool:
        smi = NpuSmi()
        chips = [chip for chip in smi.read().chips if chip.physical_id in by_id]
        for chip, place in zip(chips, pool.map(smi.place_in_super_pod, chips)):
            port = by_id[chip.physical_id or 0]
            port.super_pod, port.sdid = place


@reads(waits_for_chips=True)
def read_network(further_names: list[str], only_if_configured: bool) -> Network:
    """Read every port.

    `further_names` are the settings to read besides the addresses, the gateways, the MTU and TLS.
    """
    functions = pci.scan()
    family = functions[0].family if functions else ""
    if not any(map(pci.has_port, functions)) or (only_if_configured and not hccn.configured()):
        return Network(identity(), family, [])
    require_root("Reading the chips' network")
    records, chips = RECORD.load().ports, _physical_ids(sum(function.chips for function in functions))
    with ThreadPoolExecutor(AT_ONCE) as pool:
        ports = list(pool.map(lambda chip: read_port(chip, further_names, records.get(str(chip), PortRecord())), chips))
    add_gateway_groups(ports)
    if family == "a3":
        _add_super_pod(ports)
    return Network(identity(), family, ports)
