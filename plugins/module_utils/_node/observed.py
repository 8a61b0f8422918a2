"""The slow readings that both the inspection and the checks need.

Each is made once in a process. That is safe, since a round trip that makes several requests changes nothing.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass

from .._base.errors import AscendError, Problem
from .._driver import copies, driver_state
from .._driver.copies import Copies
from .._driver.driver_state import DriverState
from .._engine.choice import EngineChoice, EnginePreference, choose
from .._engine.interface import EngineReading
from .._runtime import runtime_state
from .._runtime.runtime_state import RuntimeState
from .._system import boot


@functools.lru_cache(maxsize=None)
def driver() -> tuple[DriverState, Copies]:
    found = driver_state.read()
    return found, copies.read(found)


@functools.lru_cache(maxsize=None)
def next_kernel() -> str:
    return boot.next_kernel()


@dataclass(frozen=True)
class ObservedEngine:
    choice: EngineChoice
    # None if no engine is chosen, or if it has a problem.
    reading: EngineReading | None = None
    problem: Problem | None = None

    @property
    def versions(self) -> dict[str, str]:
        """The engine's version under its name. Results have a key of their own for each engine."""
        return {self.choice.name: self.reading.version} if self.reading else {}


@functools.lru_cache(maxsize=None)
def engine(handler: str, preference: EnginePreference) -> ObservedEngine:
    choice = choose(preference)
    if choice.engine is None:
        return ObservedEngine(choice)
    try:
        return ObservedEngine(choice, choice.engine.read(handler))
    except AscendError as error:
        return ObservedEngine(choice, problem=Problem(error.detail, error.fix))


@functools.lru_cache(maxsize=None)
def runtime(handler: str, preference: EnginePreference, folder: str, extra_mounts: tuple[str, ...]) -> RuntimeState:
    reading = engine(handler, preference).reading
    return runtime_state.read(reading.caller if reading else None, folder, extra_mounts)
