"""Check the addresses that the whole inventory gives, also to the hosts that this run leaves out."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from ....module_utils._base.errors import AscendError, Problem
from ....module_utils._vendor.hccn_settings import ADDRESS, GATEWAY, ip_of
from ..._core.host import Host
from ..._core.problems import Refused
from ..._core.store import Slot
from ..._settings.variables import checked
from .port_config import CORRECT, PortConfig
from .readings import READING
from .settings import NAMES, NetworkSettings

USUAL_CHIPS, POSSIBLE_CHIPS = 8, (1, 2, 4, 8, 16)
MOST_SHOWN = 10


@dataclass(frozen=True)
class PlanProblems:
    problems: list[Problem] = field(default_factory=list)


# Lasts until any host's next plan.
PLAN_PROBLEMS = Slot("network-plan", PlanProblems)


def clashes(wanted: dict[str, dict[int, dict[str, str]]]) -> list[Problem]:
    """Find addresses that are given twice. `wanted` is by host and chip. Each pair of hosts is named once."""
    owners: dict[str, tuple[str, int]] = {}
    gateways: dict[str, str] = {}
    found: dict[tuple[str, str], str] = {}
    for name, chips in wanted.items():
        for chip, settings in chips.items():
            gateways |= {value: name for setting, value in settings.items() if setting.endswith(GATEWAY)}
            for address in (ip_of(value) for setting, value in settings.items() if setting.endswith(ADDRESS)):
                other, its_chip = owners.setdefault(address, (name, chip))
                if (other, its_chip) != (name, chip):
                    found.setdefault(
                        (other, name), f"{address} is given to chip {its_chip} of {other} and to chip {chip} of {name}."
                    )
    for address in gateways.keys() & owners.keys():
        name, chip = owners[address]
        found["", address] = f"{address} is given to chip {chip} of {name}, and is the gateway of {gateways[address]}."
    return [Problem(detail, CORRECT) for detail in found.values()]


def _assumed_chips(config: PortConfig, stated: int | None, usual: int) -> list[int]:
    """Guess the chips of a host that this run has not read."""
    listed = len(config.addresses) if len(config.addresses) in POSSIBLE_CHIPS else None
    return list(range(stated or listed or usual))


def problems(host: Host) -> list[Problem]:
    """Return the problems with the addresses of all hosts in the inventory."""
    readings = {
        name: READING.get(host.store, name) for name in dict.fromkeys([*host.group("ascend_nodes"), *host.play_hosts()])
    }
    seen = {name: reading for name, reading in readings.items() if reading and reading.config.names}
    counts = Counter((reading.pool, len(reading.ports)) for reading in seen.values() if reading.ports)
    usual = {pool: count for (pool, count), _hosts in reversed(counts.most_common())}
    wanted, found = {}, []
    for name in readings:
        try:
            if name in seen:
                wanted[name] = seen[name].wanted
                continue
            values = host.inventory_values(name, [*NAMES, "npu_verify_chips"])
            settings = NetworkSettings(values.get)
            if (config := settings.config()).names and not config.lacks_index:
                stated = checked("npu_verify_chips", values["npu_verify_chips"])
                wanted[name] = config.for_chips(
                    _assumed_chips(config, stated, usual.get(settings.npu_network_pool, USUAL_CHIPS))
                )
        except AscendError as error:
            found.append(Problem(f"For {name}, {error.detail}", error.fix))
    return (found + clashes(wanted))[:MOST_SHOWN]


def forget(host: Host) -> None:
    PLAN_PROBLEMS.forget(host.store)


def refuse_if_wrong(host: Host) -> None:
    """Raise those problems. Call it after every host of the batch has been read."""
    if found := PLAN_PROBLEMS.once(host.store, "", lambda: PlanProblems(problems(host))).problems:
        raise Refused([problem.as_error() for problem in found])
