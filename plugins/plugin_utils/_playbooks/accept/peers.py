"""Judge figures against the median of their peers, their floors and their own past. It takes values and no host."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..._report.charts import median
from ..._report.figures import Baselines, Figure

# With fewer figures, its own among them, the median says too little.
FEWEST_FIGURES = 3


@dataclass(frozen=True)
class PassMarks:
    # By test: how many percent worse than the median a figure may be, and the worst that it may be.
    tolerances: dict[str, float] = field(default_factory=dict)
    floors: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Comparison:
    figure: Figure
    # None if there are too few figures.
    median: float | None
    count: int
    is_far_from_median: bool
    # The floor that it misses, if any.
    missed_floor: float | None
    # The chip's stored figure, if it has become worse than the tolerance allows since its first.
    declined_from: Figure | None

    @property
    def is_outlier(self) -> bool:
        return self.is_far_from_median or self.missed_floor is not None


def is_worse(figure: Figure, than: float, percent: float = 0) -> bool:
    if figure.is_lower_better:
        return figure.value > than * (1 + percent / 100)
    return figure.value < than * (1 - percent / 100)


class Peers:
    """All figures that are known. A new one takes the place of its chip's stored one."""

    def __init__(self, stored: list[Figure], new: Iterable[Figure]) -> None:
        self._baselines = Baselines(stored)
        groups = defaultdict(list)
        for one in {one.key: one for one in (*stored, *new)}.values():
            if one.node:
                groups[one.test, one.peers].append(one)
        self._counts = {group: len(members) for group, members in groups.items()}
        self._medians = {
            group: median([one.value for one in members], members[-1].is_lower_better)
            for group, members in groups.items()
            if len(members) >= FEWEST_FIGURES
        }

    def compare(self, figure: Figure, marks: PassMarks) -> Comparison:
        group, tolerance = (figure.test, figure.peers), marks.tolerances[figure.test]
        usual, floor, earlier = self._medians.get(group), marks.floors.get(figure.test), self._baselines.of(figure)
        return Comparison(
            figure,
            usual,
            self._counts[group],
            is_far_from_median=usual is not None and is_worse(figure, usual, tolerance),
            missed_floor=floor if floor is not None and is_worse(figure, floor) else None,
            declined_from=earlier if earlier and is_worse(figure, earlier.first_value, tolerance) else None,
        )
