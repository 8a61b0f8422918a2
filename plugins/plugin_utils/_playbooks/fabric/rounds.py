"""The rounds of pings. The bastion plans each, and then all nodes send their share at once."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace

from ....module_utils._network.traffic import send_pings
from ..._core.host import Host
from ..._core.store import Slot
from ..._data import Json
from ..._settings.variables import Variables
from . import gateways, survey
from .inquest import MOST_ROUNDS, Inquest, Sent


class FabricSettings(Variables):
    ascend_fabric_across_rails: bool
    ascend_fabric_bandwidth: bool


@dataclass
class Share:
    due: list[Sent] = field(default_factory=list)
    done: list[Sent] = field(default_factory=list)


# By host; and the number of the next round. Both last until the next survey.
SHARE = Slot("fabric-share", Share)
ROUND = Slot("fabric-round", int)


def begin(host: Host) -> Json:
    if problems := host.settings.problems(["fabric"]):
        raise problems[0]
    SHARE.forget(host.store, host.name)
    ROUND.forget(host.store)
    survey.read(host)
    if not survey.LOST.get(host.store, host.name):
        with survey.noting_loss(host):
            gateways.ping(host)
    return {}


def shares(host: Host) -> dict[str, Share]:
    return {name: SHARE.get(host.store, name) or Share() for name in host.play_hosts()}


def inquest(host: Host, found: dict[str, Share]) -> Inquest:
    made = Inquest(survey.nodes(host), FabricSettings(host.variable).ascend_fabric_across_rails)
    made.take([sent for share in found.values() for sent in share.done])
    return made


def measures_bandwidth(host: Host) -> bool:
    return FabricSettings(host.variable).ascend_fabric_bandwidth and not host.check_mode


def plan(host: Host) -> Json:
    number, found, due = ROUND.get(host.store) or 0, shares(host), defaultdict(list)
    ROUND.put(host.store, number + 1)
    for sent in inquest(host, found).next_pings() if number < MOST_ROUNDS else []:
        due[sent.node].append(sent)
    for name, pings in due.items():
        SHARE.put(host.store, replace(found[name], due=pings), name)
    return {"any_due": bool(due), "measures_bandwidth": measures_bandwidth(host)}


def send(host: Host) -> Json:
    """The pings of a node that is lost count as not sent, so that their partners get others."""
    share = SHARE.get(host.store, host.name)
    if share and share.due:
        pings = [sent.ping for sent in share.due]
        if not survey.LOST.get(host.store, host.name):
            with survey.noting_loss(host):
                pings = host.run(send_pings, pings)
        done = [replace(sent, ping=ping) for sent, ping in zip(share.due, pings, strict=True)]
        SHARE.put(host.store, Share(done=share.done + done), host.name)
    return {}
