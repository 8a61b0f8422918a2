"""Find out whether a chip of another node has an address, before one of this node's chips takes it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from ...module_utils._network.ports import Port
from ...module_utils._network.traffic import SMALL_PACKET, Ping, send_pings
from ...module_utils._vendor.hccn_settings import ADDRESSES, ip_of
from .._core.host import Host
from .._core.store import Slot
from .._domains import outcome
from . import address_book
from .address_book import Owner
from .node import NodePorts
from .readings import READING


@dataclass(frozen=True)
class Leaving:
    """A chip of this run that has an address which it is to give up."""

    host: str
    chip: int
    is_idle: bool
    # The addresses that it is to get.
    wants: list[str]


# By address. Lasts until that chip is changed, or its node is looked at again.
LEAVING = Slot("network-address-leaving", Leaving)


def addresses(settings: dict[str, str]) -> list[str]:
    return [ip_of(settings[name]) for name in ADDRESSES if name in settings]


def _old_addresses(node: NodePorts, port: Port) -> set[str]:
    return set(addresses(port.live)) - set(addresses(node.wanted[port.physical_id]))


def publish(host: Host, node: NodePorts, busy: Collection[int]) -> None:
    """Tell the run's other hosts which addresses this node is to give up, and whether it can."""
    for port in node.readable:
        wanted = node.wanted[port.physical_id]
        can_change = port.physical_id not in busy and bool(addresses(wanted))
        for address in _old_addresses(node, port):
            LEAVING.put(host.store, Leaving(node.name, port.physical_id, can_change, addresses(wanted)), address)


def note_given_up(host: Host, node: NodePorts, ports: list[Port]) -> None:
    for port in ports:
        for address in _old_addresses(node, port):
            LEAVING.forget(host.store, address)


def _gives_up_now(host: Host, address: str, together: Collection[str], owners: dict[str, Owner]) -> bool:
    """Follow the chips that wait for each other's addresses. A ring of idle ones changes at once."""
    waiting, followed = [address], set()
    while waiting:
        followed.add(current := waiting.pop())
        if leaving := LEAVING.get(host.store, current):
            if not leaving.is_idle or leaving.host not in together or outcome.of(host, leaving.host).errors:
                return False
            waiting += [wanted for wanted in leaving.wants if wanted not in followed]
        elif _last_seen_outside(host, owners.get(current)):
            return False
    return True


def _last_seen_outside(host: Host, owner: Owner | None) -> str:
    """Name the chip that had an address when it was last read, if its host is one that this run has not read."""
    if owner is None or owner.host == host.name or READING.get(host.store, owner.host):
        return ""
    return f"chip {owner.chip} of {owner.host}"


def _answering(host: Host, node: NodePorts, wanted: dict[str, Port]) -> list[str]:
    """Ping each address from the chip that is to get it, or else from any that can send."""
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


def elsewhere(host: Host, node: NodePorts, together: Collection[str]) -> dict[str, str]:
    """By address, what has one that this node is to get, and keeps it. `together` are the hosts that change in this task."""
    own = {address for port in node.readable for address in addresses(port.live)}
    wanted = {
        address: port
        for port in node.readable
        for address in addresses(node.wanted[port.physical_id])
        if address not in own
    }
    found, unclaimed, owners = {}, {}, address_book.owners(host) if wanted else {}
    for address, port in wanted.items():
        leaving = LEAVING.get(host.store, address)
        if leaving and not _gives_up_now(host, address, together, owners):
            found[address] = f"chip {leaving.chip} of {leaving.host}"
        elif not leaving and (outside := _last_seen_outside(host, owners.get(address))):
            found[address] = outside
        elif not leaving:
            unclaimed[address] = port
    return found | dict.fromkeys(_answering(host, node, unclaimed), "something that answers a ping")
