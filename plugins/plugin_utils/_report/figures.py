"""figures.json: what `accept` has measured, kept by each card's serial number."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

FILE, FORMAT = "figures.json", 1


@dataclass(frozen=True)
class Figure:
    """One test's result for one chip or, of a user's own test, for one node."""

    test: str
    # It is compared with the test's other figures that have the same text here.
    peers: str
    value: float
    unit: str
    # Empty once its card has left the node. It then counts as nobody's peer.
    node: str
    physical_id: int | None
    # Empty for a node's figure, and where npu-smi tells none.
    serial: str
    # Which chip of the card. With no serial number, also which card of the node.
    place: str
    time: int
    # The first that was no outlier, so that a slow decline is noticed too.
    first_value: float = 0
    first_time: int = 0
    is_lower_better: bool = False
    is_outlier: bool = False

    @property
    def key(self) -> tuple[str, str, str, str]:
        """It has the node, since cards of different nodes may give the same serial number, such as all zeros."""
        return self.test, self.node, self.serial, self.place


@dataclass(frozen=True)
class HostSettings:
    pool: str
    settings: dict[str, str]


@dataclass(frozen=True)
class Figures:
    format: int = FORMAT
    figures: list[Figure] = field(default_factory=list)
    # By host.
    hosts: dict[str, HostSettings] = field(default_factory=dict)


class Baselines:
    """Finds a chip's first figure, also if its card was in another node then."""

    def __init__(self, stored: Iterable[Figure]) -> None:
        with_baseline = [one for one in stored if one.first_time]
        self._in_node = {one.key: one for one in with_baseline}
        self._of_card = {(one.test, one.serial, one.place): one for one in with_baseline if one.serial}

    def of(self, figure: Figure) -> Figure | None:
        """Return the stored figure that has it. One that had other peers, as in another kind of slot, does not count."""
        found = self._in_node.get(figure.key) or self._of_card.get((figure.test, figure.serial, figure.place))
        return found if found and found.peers == figure.peers else None


def _taken_out(figures: list[Figure], has_left: Callable[[Figure], bool]) -> list[Figure]:
    """Return the figures, with no node for those whose card has left. One with no serial number is dropped then."""
    return [replace(one, node="") if has_left(one) else one for one in figures if one.serial or not has_left(one)]


def with_cards(figures: list[Figure], serials: dict[str, list[str]]) -> list[Figure]:
    """Return the figures as they stand when these hosts have only the cards with these serial numbers."""
    return _taken_out(figures, lambda one: bool(one.serial) and one.serial not in serials.get(one.node, [one.serial]))


def updated(
    stored: Figures, new: list[Figure], serials: dict[str, list[str]], hosts: dict[str, HostSettings]
) -> Figures:
    """Return the store with a run's results. `serials` has, by host, the cards that are in it now."""
    baselines, by_key = Baselines(stored.figures), {one.key: one for one in with_cards(stored.figures, serials)}
    for one in new:
        by_key.pop(replace(one, node="").key, None)
        if earlier := baselines.of(one):
            by_key[one.key] = replace(one, first_value=earlier.first_value, first_time=earlier.first_time)
        else:
            by_key[one.key] = one if one.is_outlier else replace(one, first_value=one.value, first_time=one.time)
    return Figures(FORMAT, list(by_key.values()), stored.hosts | hosts)


def without(stored: Figures, names: Collection[str]) -> Figures:
    """Return the store without these hosts. Their cards' figures stay, for the day when they are in another."""
    hosts = {name: host for name, host in stored.hosts.items() if name not in names}
    return Figures(FORMAT, _taken_out(stored.figures, lambda one: one.node in names), hosts)
