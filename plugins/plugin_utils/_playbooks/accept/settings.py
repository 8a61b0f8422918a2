"""The variables of the accept playbook, and the names of its tests."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from ....module_utils._base.errors import AscendError, short_list
from ....module_utils._base.str_enum import StrEnum
from ....module_utils._chips import flaws
from ....module_utils._chips.load_tests import LoadTest
from ..._core.problems import Problems
from ..._data import Json
from ..._settings.variables import Variables


class Level(StrEnum):
    """Each has the tests of those before it."""

    INSPECT = "inspect"
    MEASURE = "measure"
    BURN_IN = "burn-in"

    def is_below(self, other: str) -> bool:
        return other in list(Level)[list(Level).index(self) + 1 :]


PORTS, PINGS, PORT_BANDWIDTH = "ports", "pings", "port_bandwidth"
FIRMWARE, HOST = "firmware", "host"
# These cannot be skipped.
HEALTH, CASE, PROBE, SET_UP = "health", "open_case", "probe", "set_up"
UNITS = {
    LoadTest.COMPUTE.value: "TFLOPS",
    LoadTest.MEMORY_BANDWIDTH.value: "GB/s",
    LoadTest.HOST_TO_CHIP.value: "GB/s",
    LoadTest.CHIP_TO_HOST.value: "GB/s",
    LoadTest.CHIP_TO_CHIP.value: "GB/s",
    PORT_BANDWIDTH: "MB/s",
}
# The host and the switches move these figures more than a chip does.
WITH_LINK_TOLERANCE = (LoadTest.HOST_TO_CHIP, LoadTest.CHIP_TO_HOST, PORT_BANDWIDTH)
OPTIONAL_TESTS = (*flaws.CHECKS, FIRMWARE, HOST, PORTS, PINGS, PORT_BANDWIDTH, *(test.value for test in LoadTest))
# The vendor's stress test takes at most a week. A container must end within the hour that runs wait for the node's lock.
MOST_MINUTES, MOST_TEST_SECONDS = 7 * 24 * 60, 3000


@dataclass(frozen=True)
class UserTest:
    name: str
    image: str
    command: str
    # None for all of the node's.
    chips: int | None
    figure: str | None
    unit: str
    lower_is_better: bool
    timeout: int

    def problem(self) -> str:
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", self.name) or self.name in (
            *OPTIONAL_TESTS,
            HEALTH,
            CASE,
            PROBE,
            SET_UP,
        ):
            return "its name must have only lower-case letters, digits and _, and be none of our own tests"
        if not re.fullmatch(r"[A-Za-z0-9][\w./:@-]*", self.image, re.ASCII):
            return "its image is no image's name"
        if not self.command.strip():
            return "its command is empty"
        if self.chips is not None and self.chips < 1:
            return "it needs at least one chip"
        if not 0 < self.timeout <= MOST_TEST_SECONDS:
            return f"its timeout must be 1 to {MOST_TEST_SECONDS} seconds"
        try:
            return "" if not self.figure or re.compile(self.figure).groups == 1 else "its figure must have one group"
        except re.error as error:
            return f"its figure is no regular expression: {error}"


class AcceptSettings(Variables):
    ascend_accept_burn_in_minutes: int
    ascend_accept_floors: Json
    ascend_accept_level: str
    ascend_accept_link_tolerance: float
    ascend_accept_skip: list[str]
    ascend_accept_tests: list[Json]
    ascend_accept_timeout: int
    ascend_accept_tolerance: float
    ascend_accept_voltage_stress: bool

    @property
    def level(self) -> Level:
        return Level(self.ascend_accept_level)

    @property
    def user_tests(self) -> list[UserTest]:
        return [UserTest(**entry) for entry in self.ascend_accept_tests]

    @property
    def floors(self) -> dict[str, float]:
        try:
            found = {test: float(str(floor)) for test, floor in self.ascend_accept_floors.items()}
        except ValueError:
            found = {"": 0}
        if not all(math.isfinite(floor) and floor > 0 for floor in found.values()):
            raise AscendError(
                f"ascend_accept_floors is {self.ascend_accept_floors!r}.",
                "Give each test a number above 0, with no unit.",
            )
        return found

    def _require_known(self, variable: str, given: list[str], known: list[str]) -> None:
        if strange := [name for name in given if name not in known]:
            raise AscendError(f"{variable} names {short_list(strange)}.", f"It may name only {', '.join(known)}.")

    def check(self) -> None:
        """Raise all that is wrong with the variables."""
        problems = Problems()
        problems.errors += self.problems(["accept"])
        problems.refuse_if_any()
        own = [test.name for test in self.user_tests]
        for test in self.user_tests:
            if problem := test.problem() or ("two tests have that name" if own.count(test.name) > 1 else ""):
                problems.add(
                    f"In ascend_accept_tests, {test.name!r} is not valid: {problem}.", "Correct it in the inventory."
                )
        with problems.collecting():
            self._require_known("ascend_accept_skip", self.ascend_accept_skip, [*OPTIONAL_TESTS, *own])
        with problems.collecting():
            with_figure = [test.name for test in self.user_tests if test.figure]
            self._require_known("ascend_accept_floors", list(self.floors), [*UNITS, *with_figure])
        for name in ("ascend_accept_tolerance", "ascend_accept_link_tolerance"):
            if not 1 <= getattr(self, name) < 100:
                problems.add(f"{name} is {getattr(self, name):g}.", "Give a percentage from 1 to 99, such as 5.")
        if self.ascend_accept_burn_in_minutes > MOST_MINUTES:
            problems.add("ascend_accept_burn_in_minutes is more than a week.", f"Give at most {MOST_MINUTES}.")
        if self.ascend_accept_voltage_stress and self.level != Level.BURN_IN:
            problems.add("ascend_accept_voltage_stress belongs to the level burn-in.", "Set ascend_accept_level too.")
        problems.refuse_if_any()
