"""The fleet's fabric verdict: what all `fabric` runs together have found, since each may cover only part of the fleet."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from .._roles.network.comparison import FindingKind

PortKey = tuple[str, int]
# A port shows these by itself. The others show only against other ports.
OWN_FAULTS = (FindingKind.LINK, FindingKind.NO_ADDRESS, FindingKind.STALE_ADDRESS)


@dataclass(frozen=True)
class PortName:
    node: str
    physical_id: int


@dataclass(frozen=True)
class KnownSuspect:
    """A stored suspect. The keys are those of a suspect in fabric.json."""

    node: str | None
    physical_id: int | None
    switch: str
    kind: str
    cause: str
    tie: bool
    ports: list[PortName]
    # Seconds since 1970 at which it was found.
    found: int = 0

    @property
    def keys(self) -> set[PortKey]:
        return {(port.node, port.physical_id) for port in self.ports}


@dataclass(frozen=True)
class FabricVerdict:
    time: int = 0
    # Whether any run has proved a port.
    has_proof: bool = False
    suspects: list[KnownSuspect] = field(default_factory=list)
    # The nodes that their last run could not read, or left with a port that is neither proved nor a suspect.
    unproved: list[str] = field(default_factory=list)

    @property
    def is_passing(self) -> bool:
        return self.has_proof and not self.suspects and not self.unproved

    @property
    def nodes(self) -> set[str]:
        return {port.node for suspect in self.suspects for port in suspect.ports}.union(self.unproved)


@dataclass(frozen=True)
class FabricRun:
    """What one `fabric` run has found."""

    # By each node that was read, its pool.
    pools: dict[str, str]
    ports: set[PortKey]
    proved: set[PortKey]
    # By the bandwidth test.
    measured: set[PortKey]
    suspects: list[KnownSuspect]
    unproved: set[str]


def _without_ports(suspect: KnownSuspect, keys: Collection[PortKey]) -> KnownSuspect:
    return replace(suspect, ports=[port for port in suspect.ports if (port.node, port.physical_id) not in keys])


def without(verdict: FabricVerdict, names: Collection[str]) -> FabricVerdict:
    suspects = [
        _without_ports(suspect, {key for key in suspect.keys if key[0] in names}) for suspect in verdict.suspects
    ]
    return replace(
        verdict,
        suspects=[suspect for suspect in suspects if suspect.ports],
        unproved=[name for name in verdict.unproved if name not in names],
    )


class _Retest:
    """Decide which ports of the earlier suspects a run has settled."""

    def __init__(self, earlier: list[KnownSuspect], run: FabricRun, is_whole: bool) -> None:
        self.run, self.is_whole = run, is_whole
        self.blamed = {key: suspect.kind for suspect in run.suspects for key in suspect.keys}
        self.tied: dict[tuple[str, int], set[str]] = defaultdict(set)
        suspected: dict[str, set[PortKey]] = defaultdict(set)
        for suspect in earlier:
            suspected[suspect.kind] |= suspect.keys
            if suspect.tie:
                self.tied[suspect.kind, suspect.found].update(port.node for port in suspect.ports)
        # By kind, the pools in which the run has also proved a port that was not suspected of it.
        self.compared = {kind: {run.pools[key[0]] for key in run.proved - keys} for kind, keys in suspected.items()}

    def _could_show(self, suspect: KnownSuspect, key: PortKey) -> bool:
        """Whether the run would have shown the fault again. Ports that share one may still agree with each other."""
        if suspect.kind == FindingKind.BANDWIDTH and key not in self.run.measured:
            return False
        if self.is_whole or suspect.kind in OWN_FAULTS:
            return True
        if suspect.tie:
            return self.tied[suspect.kind, suspect.found] <= self.run.pools.keys()
        return self.run.pools[key[0]] in self.compared[suspect.kind]

    def is_settled(self, suspect: KnownSuspect, key: PortKey) -> bool:
        """Whether the run has cleared this port of the suspect, or has a new suspect in its place."""
        if key[0] not in self.run.pools:
            return False
        if key in self.blamed:
            # The new suspect takes its place. Pings will clear that one, and they say nothing of the bandwidth.
            return suspect.kind != FindingKind.BANDWIDTH or self.blamed[key] == FindingKind.BANDWIDTH
        return key not in self.run.ports or (key in self.run.proved and self._could_show(suspect, key))


def unsettled(verdict: FabricVerdict, run: FabricRun, is_whole: bool) -> list[KnownSuspect]:
    """Return the earlier suspects that the run has neither cleared nor blamed again. `is_whole`: it read every node."""
    retest = _Retest(verdict.suspects, run, is_whole)
    left = [
        _without_ports(suspect, {key for key in suspect.keys if retest.is_settled(suspect, key)})
        for suspect in verdict.suspects
    ]
    return [suspect for suspect in left if suspect.ports]


def updated(verdict: FabricVerdict, run: FabricRun, kept: list[KnownSuspect], now: int) -> FabricVerdict:
    """Return the verdict with the run's results. `kept` is what `unsettled` returns."""
    return FabricVerdict(
        now,
        verdict.has_proof or bool(run.proved),
        [replace(suspect, found=now) for suspect in run.suspects] + kept,
        sorted(run.unproved.union(name for name in verdict.unproved if name not in run.pools)),
    )
