"""Plan the pings among ports that should all reach each other, and judge them. It sends nothing.

A ping that arrives proves both its ports. The first round is one ring, so a healthy group costs one ping for each port.
Ports that reach each other form an "island" (a connected component), and the largest island is the "mainland".
Later rounds try to connect every other island to the mainland.
"""

from __future__ import annotations

import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ...module_utils._network.traffic import PingResult

# Two ports, by their places in the group. The first one sends.
Pair = tuple[int, int]
# One lost ping may be chance.
PROOFS_OF_FAILURE = 2
# While no island is clearly the mainland, each also tries this many of the large ones, and as many others.
FURTHER_TRIES = 3


@dataclass(frozen=True)
class Endpoint:
    node: str
    chip: int
    switch: str = ""
    subnet: str = ""
    has_gateway: bool = False
    # The two chips of an A3 card cannot ping each other.
    shares_card: bool = False

    def can_ping(self, other: Endpoint) -> bool:
        if self.node == other.node and (self.chip == other.chip or (self.shares_card and self.chip ^ 1 == other.chip)):
            return False
        return self.subnet == other.subnet or (self.has_gateway and other.has_gateway)


@dataclass
class GroupVerdict:
    """The result for one group. Ports are given by their index in it. One that is in none of these is not proved."""

    proved: set[int] = field(default_factory=set)
    # It does not reach the mainland. The value says that it does reach some other port.
    cut_off: dict[int, bool] = field(default_factory=dict)
    # It reaches the mainland, but not always.
    lossy: set[int] = field(default_factory=set)
    # Of those two kinds, the ports whose pings could as well fail at the other end.
    tied: set[int] = field(default_factory=set)
    # Each has failed once, and never again.
    chance_losses: list[Pair] = field(default_factory=list)


class DisjointSets:
    """A union-find structure: `join` merges two members' sets, and `of` returns a set's representative."""

    def __init__(self) -> None:
        self._parent: dict[object, object] = {}

    def of(self, member: object) -> object:
        while (parent := self._parent.setdefault(member, member)) != member:
            self._parent[member] = self._parent[parent]
            member = parent
        return member

    def join(self, one: object, other: object) -> None:
        self._parent[self.of(one)] = self.of(other)


def in_ring_order(ends: Iterable[Endpoint]) -> list[Endpoint]:
    """Sort the ports for the first round's ring.

    Jobs talk between chips of one number, so the ring goes through all nodes for each. No card's chips are neighbours.
    """
    return sorted(ends, key=lambda end: (end.chip % 2, end.chip, end.subnet, end.node))


class Reachability:
    """Which ports of one group reach each other. `ends` are in ring order, and `results` has every ping so far."""

    def __init__(self, ends: list[Endpoint], results: list[tuple[Pair, PingResult]]) -> None:
        self.ends = ends
        self.tries = Counter(frozenset(pair) for pair, _result in results)
        self.failures = [pair for pair, result in results if result in (PingResult.LOST, PingResult.TOO_BIG)]
        joined, members = DisjointSets(), defaultdict(list)
        for pair, result in results:
            if result == PingResult.ARRIVED:
                joined.join(*pair)
        for place in range(len(ends)):
            members[joined.of(place)].append(place)
        # The first is the mainland. Ports that reach each other only within one switch may merely have lost its uplink.
        self.islands = sorted(members.values(), key=self._weight, reverse=True)
        self.island_of = {place: number for number, island in enumerate(self.islands) for place in island}
        self.failures_between = Counter(frozenset(self.island_of[place] for place in pair) for pair in self.failures)
        self.mainland_failures = [
            pair for pair in self.failures if self.island_of[pair[0]] == self.island_of[pair[1]] == 0
        ]

    def _switches(self, places: Iterable[int]) -> set[str]:
        return {self.ends[place].switch for place in places} - {""}

    def _weight(self, island: list[int]) -> tuple[bool, int]:
        return len(self._switches(island)) > 1, len(island)

    def _ring(self) -> list[Pair]:
        count = len(self.ends)
        pairs = ((place, (place + 1) % count) for place in range(count))
        return [(one, other) for one, other in pairs if self.ends[one].can_ping(self.ends[other])]

    def _untried(self, sources: list[int], targets: list[int], rng: random.Random) -> Iterator[Pair]:
        """Yield pairs that have not been pinged, and count each as tried. They start at random, so that no port gets all."""
        start = rng.randrange(len(targets))
        for step in range(len(targets)):
            target = targets[(start + step) % len(targets)]
            # A few senders will do, and the search then stays linear.
            for source in rng.sample(sources, min(len(sources), 4)):
                if not self.tries[frozenset((source, target))] and self.ends[source].can_ping(self.ends[target]):
                    self.tries[frozenset((source, target))] += 1
                    yield source, target
                    break

    def _is_mainland_clear(self) -> bool:
        spans_switches, size = self._weight(self.islands[0])
        return 2 * size > len(self.ends) and (spans_switches or len(self._switches(range(len(self.ends)))) < 2)

    def _pings_between_islands(self, rng: random.Random) -> Iterator[Pair]:
        """Yield pings from each island to the mainland and, while that is not clear, to other islands."""
        is_clear, numbers = self._is_mainland_clear(), range(len(self.islands))
        large = [number for number in numbers if len(self.islands[number]) > 1][: FURTHER_TRIES + 1]
        on_switch = defaultdict(list)
        for number in numbers[1:]:
            on_switch[self.ends[self.islands[number][0]].switch].append(number)
        for number in numbers[1:]:
            island = self.islands[number]
            lacking = max(0, PROOFS_OF_FAILURE - self.failures_between[frozenset((0, number))])
            yield from itertools.islice(self._untried(island, self.islands[0], rng), lacking)
            if is_clear:
                continue
            for others in (large, on_switch[self.ends[island[0]].switch], numbers):
                some = rng.sample(others, min(len(others), 16))
                unknown = (
                    other
                    for other in some
                    if other not in (0, number) and not self.failures_between[frozenset((other, number))]
                )
                for other in itertools.islice(unknown, FURTHER_TRIES):
                    yield from itertools.islice(self._untried(island, self.islands[other], rng), 1)

    def _repeated_pings(self, rng: random.Random) -> Iterator[Pair]:
        """Yield pings for each failure within the mainland: the same ping again, and others for each of its ends."""
        tried = Counter(place for pair, count in self.tries.items() for place in pair for _try in range(count))
        for pair in self.mainland_failures:
            if self.tries[frozenset(pair)] == 1:
                self.tries[frozenset(pair)] += 1
                yield pair
                for place in (place for place in pair if tried[place] < 8):
                    yield from itertools.islice(self._untried([place], self.islands[0], rng), PROOFS_OF_FAILURE)

    def next_pings(self) -> list[Pair]:
        if not self.tries and (ring := self._ring()):
            return ring
        rng = random.Random(len(self.tries))
        return [*self._pings_between_islands(rng), *self._repeated_pings(rng)]

    def _judge_losses(self, verdict: GroupVerdict) -> None:
        """Blame the failures within the mainland.

        The port with the most failing partners explains those failures, and so on while any port has several.
        """
        failed = Counter(map(frozenset, self.mainland_failures))
        partners = Counter(place for pair in failed for place in pair)
        for place, _count in partners.most_common():
            if partners[place] >= PROOFS_OF_FAILURE:
                verdict.lossy.add(place)
                partners.subtract(other for pair in failed if place in pair for other in pair)
        for pair in (pair for pair in dict.fromkeys(self.mainland_failures) if not verdict.lossy.intersection(pair)):
            if failed[frozenset(pair)] >= PROOFS_OF_FAILURE:
                verdict.tied.update(pair)
            else:
                verdict.chance_losses.append(pair)
        verdict.lossy |= verdict.tied

    def _tied_islands(self, failing: list[int]) -> list[int]:
        """Return the islands that may be the healthy ones, with the mainland cut off."""
        mainland, switches = self._weight(self.islands[0]), self._switches(self.islands[0])
        fails_on_own_switch = {
            place for pair in self.failures if self.ends[pair[0]].switch == self.ends[pair[1]].switch for place in pair
        }

        def is_beyond_the_uplink(island: list[int]) -> bool:
            is_elsewhere = len(switches) == 1 and bool(self._switches(island) - switches)
            return is_elsewhere and (len(island) > 1 or island[0] not in fails_on_own_switch)

        return [
            number
            for number in failing
            if self._weight(self.islands[number]) == mainland or is_beyond_the_uplink(self.islands[number])
        ]

    def verdict(self) -> GroupVerdict:
        verdict = GroupVerdict()
        if len(self.islands[0]) == 1:
            verdict.tied = {place for pair in self.failures for place in pair}
            verdict.cut_off = dict.fromkeys(verdict.tied, False)
            return verdict
        failing = [number for number in range(1, len(self.islands)) if self.failures_between[frozenset((0, number))]]
        tied = self._tied_islands(failing)
        self._judge_losses(verdict)
        if tied:
            # The fault may as well be on the mainland, which is island 0.
            failing.append(0)
            tied.append(0)
        for number in failing:
            verdict.cut_off |= dict.fromkeys(self.islands[number], len(self.islands[number]) > 1)
        verdict.tied.update(place for number in tied for place in self.islands[number])
        verdict.proved = set(self.islands[0]) - verdict.lossy - set(verdict.cut_off)
        return verdict
