"""Which drivers each CANN is known to work with. A pair outside the table may work too, so it only gets a warning."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from ....module_utils._base import versions
from ....module_utils._base.check import PASS, WARN, Check
from ....module_utils._base.errors import AscendError, short_list
from ....module_utils._chips.cann import CannUser
from ..._core.host import Host

VARIABLE = "npu_verify_cann_drivers"
FIX = (
    "The table comes from Huawei's release notes and installer; docs/diagnosis.md has it. "
    f"If you know that a pair works, add it to {VARIABLE}."
)


@dataclass(frozen=True)
class Support:
    """A CANN with the drivers that it works with. Each version also stands for those that begin with its fields."""

    cann: str
    oldest_driver: str
    # Empty if no later driver is excluded.
    newest_driver: str = ""

    def covers(self, cann: str, driver: str) -> bool:
        is_this_cann = _cut_to(cann, self.cann) == _fields(self.cann)
        is_too_new = bool(self.newest_driver) and _cut_to(driver, self.newest_driver) > _fields(self.newest_driver)
        return is_this_cann and versions.at_least(driver, self.oldest_driver) and not is_too_new


TABLE = (
    Support("8.0.RC1", "24.1.rc1", "24.1.rc1"),
    Support("8.1.RC1", "25.0.rc1", "25.0.rc1"),
    Support("8.2.RC1", "24.1.rc2", "25.2.0"),
    Support("8.3.RC1", "25.3.rc1", "25.3.rc1"),
    Support("8.5.0", "25.0", "25.5"),
    Support("8.5.2", "25.0", "26.2"),
    Support("9.0", "25.0", "26.2"),
    Support("9.1", "25.2"),
    Support("9.2", "25.3"),
)


def _fields(version: str) -> tuple[tuple[int, int], ...]:
    # The last part of a key only marks the version's end.
    return versions.key(version)[:-1]


def _cut_to(version: str, other: str) -> tuple[tuple[int, int], ...]:
    return _fields(version)[: len(_fields(other))]


def table_of(host: Host) -> list[Support]:
    """Return our table with the user's own rows."""
    rows = host.settings.npu_verify_cann_drivers
    # The checked rows no longer show that YAML has read 25.10 as a number.
    given = host.variable(VARIABLE)
    for row in given if isinstance(given, list) else rows:
        for value in row.values() if isinstance(row, dict) else ():
            if value not in (None, "") and not (isinstance(value, str) and versions.is_version(value.strip())):
                raise AscendError(
                    f"{VARIABLE} has {value!r}, which is no version.", "Write it in quotes, as in '25.2.0'."
                )
    return [*TABLE, *(Support(*((row.get(key) or "").strip() for key in Support.__annotations__)) for row in rows)]


def not_known_to_work(users: list[CannUser], driver: str, table: list[Support]) -> list[CannUser]:
    return [user for user in users if not any(row.covers(user.version, driver) for row in table)]


def describe(users: list[CannUser], driver: str) -> str:
    """Say that the CANN of these users is not known to work with that driver."""
    names = defaultdict(list)
    for user in users:
        names[user.version].append(user.name)
    return " ".join(
        f"CANN {version} is not known to work with driver {driver}, and is used by {short_list(sorted(set(names[version])), 4)}."
        for version in sorted(names, key=versions.key)
    )


def checks(users: list[CannUser], driver: str, table: list[Support]) -> list[Check]:
    """Return the check of the running containers' CANN, if any has one."""
    if not users or not driver:
        return []
    if outside := not_known_to_work(users, driver, table):
        return [Check("driver.cann", WARN, describe(outside, driver), FIX)]
    return [
        Check("driver.cann", PASS, f"Each CANN that was found in a container is known to work with driver {driver}.")
    ]
