"""The addresses that each host's chips had when they were last read, kept for the runs that leave that host out."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from ....module_utils._base import commands
from ....module_utils._vendor.hccn_settings import ADDRESSES, ip_of
from ..._core.host import Host
from ..._core.store import Slot
from ..._report_folder.folder import ReportFolder
from .node_ports import NodePorts

FILE = "addresses.json"


@dataclass(frozen=True)
class Owner:
    host: str
    chip: int


@dataclass
class AddressBook:
    # By host, the physical id for each address.
    hosts: dict[str, dict[str, int]] = field(default_factory=dict)


@dataclass(frozen=True)
class Owners:
    by_address: dict[str, Owner]


# Lasts until the book is written.
OWNERS = Slot("network-address-owners", Owners)


def _read(folder: ReportFolder) -> AddressBook:
    return folder.load(FILE, AddressBook, f"Then run {commands.VERIFY} on the whole fleet.") or AddressBook()


def owners(host: Host) -> dict[str, Owner]:
    """Return each address's chip. A host that the inventory lacks still counts, since that may be an accident."""

    def read() -> Owners:
        forgotten = host.settings.ascend_forget_nodes
        listed = {name: chips for name, chips in _read(ReportFolder.of(host)).hosts.items() if name not in forgotten}
        return Owners({address: Owner(name, chip) for name, chips in listed.items() for address, chip in chips.items()})

    return OWNERS.once(host.store, "", read).by_address


def _record(book: AddressBook, node: NodePorts) -> None:
    read = {port.physical_id for port in node.readable}
    kept = {address: chip for address, chip in book.hosts.get(node.name, {}).items() if chip not in read}
    live = {
        ip_of(port.live[name]): port.physical_id for port in node.readable for name in ADDRESSES if name in port.live
    }
    if kept or live or node.name in book.hosts:
        book.hosts[node.name] = kept | live


def update(host: Host, nodes: list[NodePorts]) -> None:
    """Record these nodes' addresses. Other hosts, and chips that could not be read, keep theirs."""
    folder = ReportFolder.of(host)
    with folder.locked():
        book = _read(folder)
        before = dict(book.hosts)
        for node in nodes:
            _record(book, node)
        if book.hosts != before:
            folder.store(FILE, book)
    OWNERS.forget(host.store)


def forget(folder: ReportFolder, names: Collection[str]) -> None:
    if not names or not folder.has(FILE):
        return
    with folder.locked():
        hosts = _read(folder).hosts
        if any(name in hosts for name in names):
            folder.store(FILE, AddressBook({name: chips for name, chips in hosts.items() if name not in names}))
