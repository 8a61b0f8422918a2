"""The addresses that each host's chips had when they were last read, kept for the runs that leave that host out."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path

from ...module_utils._base import commands, wire
from ...module_utils._base.errors import AscendError
from ...module_utils._vendor.hccn_settings import ADDRESSES, ip_of
from .._core import report_files
from .._core.host import Host
from .._core.store import Slot
from .node import NodePorts

FORMAT = 1


@dataclass(frozen=True)
class Owner:
    host: str
    chip: int


@dataclass
class Book:
    # By host, the physical id for each address.
    hosts: dict[str, dict[str, int]] = field(default_factory=dict)


@dataclass(frozen=True)
class Owners:
    by_address: dict[str, Owner]


# Lasts until the book is written.
OWNERS = Slot("network-address-owners", Owners)


def _path(host: Host) -> Path:
    return Path(host.settings.ascend_report_dir, "addresses.json")


def _read(host: Host) -> Book:
    try:
        stored = json.loads(_path(host).read_bytes())
        if stored["format"] != FORMAT:
            raise AscendError(
                f"{_path(host)} has format {stored['format']}; this release reads {FORMAT}.", "Update the collection."
            )
        return wire.load(Book, stored)
    except (FileNotFoundError, NotADirectoryError):
        return Book()
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise AscendError(
            f"{_path(host)} is damaged.", f"Delete it, and run {commands.VERIFY} on the whole fleet."
        ) from error


def owners(host: Host) -> dict[str, Owner]:
    """By address, its chip. A host that has left the inventory has none."""

    def read() -> Owners:
        inventory = set(host.group("all"))
        listed = {name: chips for name, chips in _read(host).hosts.items() if name in inventory}
        return Owners({address: Owner(name, chip) for name, chips in listed.items() for address, chip in chips.items()})

    return OWNERS.once(host.store, "", read).by_address


def update(host: Host, nodes: list[NodePorts]) -> None:
    """Record these nodes' addresses. Other hosts, and chips that could not be read, keep theirs."""
    book = _read(host)
    before = dict(book.hosts)
    for node in nodes:
        read = {port.physical_id for port in node.readable}
        kept = {address: chip for address, chip in book.hosts.get(node.name, {}).items() if chip not in read}
        live = {
            ip_of(port.live[name]): port.physical_id
            for port in node.readable
            for name in ADDRESSES
            if name in port.live
        }
        if kept or live or node.name in book.hosts:
            book.hosts[node.name] = kept | live
    if book.hosts != before:
        report_files.write(str(_path(host)), json.dumps({"format": FORMAT, **wire.dump(book)}, indent=1).encode())
        OWNERS.forget(host.store)
