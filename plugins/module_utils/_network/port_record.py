"""What we have set on the chips' ports, and what they had before."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._system.records import Record


@dataclass
class SettingChange:
    # On the chip and in /etc/hccn.conf before our first change; empty where there was nothing.
    was_live: str
    was_saved: str
    # Every value that we have meant it to have, since a run may have been killed before any of them was set.
    ours: list[str] = field(default_factory=list)


@dataclass
class PortRecord:
    # By the setting's name.
    changes: dict[str, SettingChange] = field(default_factory=dict)
    # The switch and its port at our last change. LLDP is silent just when they are needed: while the link is down.
    switch: str = ""
    switch_port: str = ""


@dataclass
class NetworkRecord:
    # By physical id.
    ports: dict[str, PortRecord] = field(default_factory=dict)


RECORD = Record("network", NetworkRecord)
