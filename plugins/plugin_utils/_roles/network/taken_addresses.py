"""Find out whether a chip of another node has an address, before one of this node's chips takes it."""

from __future__ import annotations

from ....module_utils._base import commands
from ....module_utils._network.ports import Port
from ....module_utils._network.traffic import SMALL_PACKET, Ping, send_pings
from ....module_utils._vendor.hccn_settings import ADDRESSES, ip_of
from ..._core.host import Host
from ..._core.store import Slot
from . import address_book
from .address_book import Owner
from .node_ports import NodePorts
from .readings import READING

# By address, the chip of this run that has it and is to give it up. Lasts until that chip is changed.
LEAVING = Slot("network-address-leaving", Owner)


def addresses(settings: dict[str, str]) -> list[str]:
    return [ip_of(settings[name]) for name in ADDRESSES if name in settings]


def _old_addresses(node: NodePorts, port: Port) -> set[str]:
    return set(addresses(port.live)) - set(addresses(node.wanted[port.physical_id]))


def publish(host: Host, node: NodePorts) -> None:
    """Tell the run's other hosts which addresses this node has yet to give up."""
    for port in node.readable:
        for address in _old_addresses(node, port):
            LEAVING.put(host.store, Owner(node.name, port.physical_id), address)


def record_released(host: Host, node: NodePorts, ports: list[Port]) -> None:
    for port in ports:
        for address in _old_addresses(node, port):
            LEAVING.forget(host.store, address)


def _known_owner(host: Host, address: str, last_seen: dict[str, Owner]) -> Owner | None:
    """Return the chip that has the address. An earlier run's record counts only for a host that this run has not read."""
    earlier = last_seen.get(address)
    if earlier and (earlier.host == host.name or READING.get(host.store, earlier.host)):
        earlier = None
    return LEAVING.get(host.store, address) or earlier


def _answering(host: Host, node: NodePorts, wanted: dict[str, Port]) -> list[str]:
    """Return the addresses that answer a ping, sent from the chip that is to get each, or else from any that can send."""
    pings = []
    for address, own in wanted.items():
        senders = [
            port
            for port in (own, *node.readable)
            if port.has_link and any((":" in other) == (":" in address) for other in addresses(port.live))
        ]
        if senders:
            pings.append(Ping(senders[0].physical_id, address, SMALL_PACKET))
    return [ping.target for ping in host.run(send_pings, pings) if ping.is_answered] if pings else []


def _named(host: Host, owner: Owner) -> str:
    chip = f"chip {owner.chip} of {owner.host}"
    if owner.host in host.group("all"):
        return chip
    forget = commands.playbook("verify", ascend_forget_nodes=owner.host)
    return f"{chip} (not in the inventory; if it is gone for good, run {forget})"


def held_elsewhere(host: Host, node: NodePorts) -> dict[str, str]:
    """Return who else has each address that this node is to get.

    An idle chip counts too, since a job may start on it before it is changed.
    """
    own = {address for port in node.readable for address in addresses(port.live)}
    wanted = {
        address: port
        for port in node.readable
        for address in addresses(node.wanted[port.physical_id])
        if address not in own
    }
    last_seen = address_book.owners(host) if wanted else {}
    owners = {address: _known_owner(host, address, last_seen) for address in wanted}
    found = {address: _named(host, owner) for address, owner in owners.items() if owner}
    unowned = {address: port for address, port in wanted.items() if address not in found}
    return found | dict.fromkeys(_answering(host, node, unowned), "something that answers a ping")
