"""How each test's figures spread over the fleet. It is small, so that the page need not read every figure."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass

from .figures import Figure

# A bar is one percent of the median wide. The first and the last also count all that lie beyond them.
LOWEST_PERCENT, HIGHEST_PERCENT = 70, 115


@dataclass(frozen=True)
class Outlier:
    node: str
    physical_id: int | None
    serial: str
    value: float


@dataclass(frozen=True)
class Chart:
    test: str
    peers: str
    unit: str
    median: float
    # How many figures each bar has, from the lowest percentage on.
    bars: list[int]
    outliers: list[Outlier]
    time: int

    def bar_of(self, value: float) -> int:
        return _bar(value, self.median)


def median(values: list[float], is_lower_better: bool) -> float:
    """Return the median. Of two middle values it is the better, so that of two nodes the slow one is found."""
    return statistics.median_low(values) if is_lower_better else statistics.median_high(values)


def _bar(value: float, usual: float) -> int:
    percent = round(100 * value / usual) if usual else 100
    return min(max(percent, LOWEST_PERCENT), HIGHEST_PERCENT) - LOWEST_PERCENT


def of(figures: list[Figure]) -> list[Chart]:
    groups = defaultdict(list)
    for one in figures:
        if one.node:
            groups[one.test, one.peers].append(one)
    charts = []
    for (test, peers), members in groups.items():
        usual = median([one.value for one in members], members[-1].is_lower_better)
        counts = Counter(_bar(one.value, usual) for one in members)
        bars = [counts[place] for place in range(HIGHEST_PERCENT - LOWEST_PERCENT + 1)]
        outliers = [Outlier(one.node, one.physical_id, one.serial, one.value) for one in members if one.is_outlier]
        charts.append(Chart(test, peers, members[-1].unit, usual, bars, outliers, max(one.time for one in members)))
    return charts
