"""Set a node's ports as the inventory says. The change of a chip that is in use is deferred."""

from __future__ import annotations

from ....module_utils._base import chip_names, commands
from ....module_utils._base.errors import AscendError, short_list
from ....module_utils._chips.in_use import InUse, Use
from ....module_utils._network.port_change import changed_ports, set_ports, unset_ports
from ....module_utils._network.ports import Port, read_network
from ....module_utils._vendor.hccn_settings import ADDRESS, GATEWAY, NETDETECT
from ..._chips.usage.questions import question
from ..._core import change_plan
from ..._core.host import Host
from ..._core.store import Slot
from ..._data import Json
from ..._results import outcome
from . import fleet_plan, limits, readings, taken_addresses
from .node_ports import NodePorts
from .port_config import PortConfig
from .taken_addresses import addresses

GIVE_UP_FIRST = (
    "Another host that has the address must give it up first. "
    "To swap two hosts' addresses, move one to free addresses in between."
)
LATER = (
    f"Run {commands.MAINTAIN}, which drains the node first, or {commands.SITE} when the chips are idle. {GIVE_UP_FIRST}"
)
# By host. It says that a run in check mode would have changed the ports. Lasts until the process ends.
PLANNED = Slot("network-planned", bool)


def _describe_use(found: InUse) -> str:
    text = f"is in use by {short_list(found.names, 2)}"
    return f"{text} ({found.fix.rstrip('.')})" if found.use == Use.UNKNOWN else text


def _why_busy(node: NodePorts, port: Port, users: dict[int, InUse]) -> str:
    if port.physical_id in users:
        return _describe_use(users[port.physical_id])
    for chip in port.disturbed_by(node.wanted[port.physical_id]):
        if chip in users:
            return f"shares its gateway with chip {chip}, which {_describe_use(users[chip])}"
    return ""


def deferrals(node: NodePorts, users: dict[int, InUse], held_elsewhere: dict[str, str]) -> dict[int, str]:
    """Return, by chip, why it cannot be changed now: it is in use, or its new address is still on another chip."""
    due = [port for port in node.readable if port.needs_live_change(node.wanted[port.physical_id])]
    found = {port.physical_id: reason for port in due if (reason := _why_busy(node, port, users))}
    while True:
        held = held_elsewhere | {
            address: f"chip {port.physical_id}"
            for port in due
            if port.physical_id in found
            for address in addresses(port.live)
        }
        waiting = {
            port.physical_id: f"is to get {address}, which {held[address]} still has"
            for port in due
            for address in addresses(node.wanted[port.physical_id])
            if port.physical_id not in found and address in held and address not in addresses(port.live)
        }
        if not waiting:
            return found
        found |= waiting


def find_deferrals(host: Host, node: NodePorts) -> dict[int, str]:
    """Ask the node which chips are in use, and return the deferrals."""
    due = sorted({chip for port in node.readable for chip in port.disturbed_by(node.wanted[port.physical_id])})
    taken_addresses.publish(host, node)
    return deferrals(node, readings.users(host, due), taken_addresses.held_elsewhere(host, node))


def describe_deferrals(deferred: dict[int, str]) -> str:
    reasons = {reason: [chip for chip in sorted(deferred) if deferred[chip] == reason] for reason in deferred.values()}
    return "; ".join(chip_names.several(chips, reason, _plural(reason)) for reason, chips in reasons.items())


def _plural(reason: str) -> str:
    """Make a reason's verb agree with several chips."""
    for singular, plural in (("is ", "are "), ("shares its ", "share their ")):
        if reason.startswith(singular):
            return plural + reason.removeprefix(singular)
    return reason


def why_left_undone(deferred: dict[int, str]) -> str:
    """Say why `maintain` leaves these chips as they are."""
    if not deferred:
        return ""
    return f"The network of {len(deferred)} chips stays as it is, since {describe_deferrals(deferred)}. {GIVE_UP_FIRST}"


def _show(host: Host, port: Port, wanted: dict[str, str]) -> None:
    before, after = [], []
    for name in port.differences(wanted):
        line = f"{name}: {port.live.get(name, 'none')}"
        if port.live.get(name) == wanted[name]:
            line += f" (/etc/hccn.conf has {port.saved.get(name, 'none')})"
        before.append(line)
        after.append(f"{name}: {wanted[name]}")
    host.show_change(f"chip {port.physical_id}", "\n".join(before), "\n".join(after))


def _describe_setting(node: NodePorts, name: str, ports: list[Port]) -> str:
    """Describe the change of one setting. Addresses are left out, so that all nodes of a group get the same text."""
    if name.endswith((ADDRESS, GATEWAY, NETDETECT)):
        return name
    after = node.wanted[ports[0].physical_id][name]
    before = sorted({port.live.get(name, "none") for port in ports} - {after})
    if not before or any(port.problem for port in ports):
        return f"{name} {after}"
    return f"{name} {change_plan.from_to(' or '.join(before), after)}"


def _add_to_plan(host: Host, node: NodePorts, due: list[Port], deferred: dict[int, str]) -> None:
    ports_of: dict[str, list[Port]] = {}
    for port in due:
        for name in port.differences(node.wanted[port.physical_id]):
            ports_of.setdefault(name, []).append(port)
    if due:
        settings = "; ".join(_describe_setting(node, name, ports) for name, ports in ports_of.items())
        change_plan.change(
            host, f"Set the network of {chip_names.several(port.physical_id for port in due)}: {settings}"
        )
    if any(port.problem for port in due):
        change_plan.not_known(host, "The ports' present settings are not known until the driver is installed.")
    if deferred:
        change_plan.defer(host, f"The network's change, since {describe_deferrals(deferred)}.")


def _converge(host: Host, node: NodePorts, awaits_driver: bool = False) -> dict[int, str]:
    """Set the ports that differ and are not deferred. Return the deferrals."""
    limits.refuse_if_exceeded(node)
    deferred = find_deferrals(host, node)
    ports = node.ports if awaits_driver else node.readable
    due = [
        port for port in ports if port.physical_id not in deferred and port.differences(node.wanted[port.physical_id])
    ]
    for port in due:
        _show(host, port, node.wanted[port.physical_id])
    if host.check_mode:
        _add_to_plan(host, node, due, deferred)
    elif due:
        host.run(set_ports, {str(port.physical_id): node.wanted[port.physical_id] for port in due}, question(host))
        taken_addresses.record_released(host, node, due)
    if deferred:
        host.warn(f"{host.name}: the network's change is deferred, since {describe_deferrals(deferred)}. {LATER}")
    return deferred


def converge(host: Host) -> dict[int, str]:
    """Read the ports again, since the driver may have come only after the plan, and set them. Return the deferrals."""
    awaits_driver = host.check_mode and "driver" in outcome.of(host, host.name).to_change
    deferred = _converge(host, readings.read(host), awaits_driver)
    if host.check_mode and host.changed:
        PLANNED.put(host.store, True, host.name)
    return deferred


def refuse_undo_if_in_use(host: Host) -> list[int]:
    """Raise if a chip that has settings of ours is in use. Return the chips that have such settings."""
    ours = host.run(changed_ports)
    users = readings.users(host, ours)
    if busy := {chip: _describe_use(users[chip]) for chip in ours if chip in users}:
        raise AscendError(
            f"The network's settings cannot be taken back, since {describe_deferrals(busy)}.",
            "Let that end, and run again.",
        )
    return ours


def undo(host: Host) -> None:
    if not host.check_mode and (keeping := host.run(unset_ports, question(host))):
        chips_keep = chip_names.several(keeping, "keeps its address", "keep their addresses")
        host.warn(f"{host.name}: {chips_keep} until the next reset, as hccn_tool cannot take one away.")
    host.show_change("the chips' network", "our settings", "those from before")


def as_module(host: Host, options: Json) -> Json:
    """Run the npu_network module."""
    if options["state"] == "absent":
        if refuse_undo_if_in_use(host):
            undo(host)
        return {"ports": [], "deferred": []}
    config = PortConfig.of(options)

    def read() -> NodePorts:
        network = host.run(read_network, config.names, only_if_configured=False)
        return NodePorts(host.name, network.family, network.ports, config)

    node = read()
    if clashes := fleet_plan.clashes({host.name: node.wanted}):
        raise clashes[0].as_error()
    if config.names and (unread := [port for port in node.ports if port.problem]):
        raise AscendError(f"Chip {unread[0].physical_id} cannot be read: {unread[0].problem}.", commands.RUN_VERIFY)
    deferred = _converge(host, node)
    if host.changed and not host.check_mode:
        node = read()
    ports = [
        {
            "physical_id": port.physical_id,
            "settings": port.live,
            "link": port.has_link,
            "switch": port.switch,
            "port": port.switch_port,
        }
        for port in node.readable
    ]
    return {"ports": ports, "deferred": sorted(deferred)}
