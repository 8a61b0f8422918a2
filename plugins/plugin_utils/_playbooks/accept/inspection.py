"""Turn a node's inspections and its checks into findings."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable

from ....module_utils._base import commands
from ....module_utils._base.check import FAIL, Check
from ....module_utils._chips import flaws
from ....module_utils._chips.condition import Condition
from ....module_utils._chips.load_tests import place_of
from ....module_utils._node.acceptance import ChipInspection
from ..._claims.service_record import Case
from ..._report.figures import HostSettings
from .settings import CASE, FIRMWARE, HEALTH, HOST, PORTS, SET_UP
from .trial import Finding, Trial

# By check, the test whose finding it is if it fails. Any other check that fails says that the node is not set up.
OF_HARDWARE = {"chips.bus": HEALTH, "chips.visible": HEALTH, "firmware.compatibility": FIRMWARE}
# These reject a node that has been under our load, which may have broken it.
BROKEN_BY_LOAD = ("driver.loaded", "devices.nodes")
TESTS = OF_HARDWARE | {"chips.network": PORTS}
# `add_flaws` makes a finding for each chip of these.
JUDGED_BY_CHIP = ("chips.ecc", "chips.hccs")
# The vendor gives no limit for the errors of a link. Ours is far above those of the node's other chips.
LINK_ERRORS, TIMES_THE_MEDIAN = 100, 10


def about(entry: Condition, test: str, text: str, fix: str = "") -> Finding:
    return Finding(test, f"{entry.name} {text}", fix, entry.chip.physical_id, entry.serial)


def why_untestable(seen: ChipInspection) -> str:
    if seen.problem:
        return seen.problem.detail
    return "" if seen.conditions and all(seen.models.values()) else "npu-smi has not told each chip's model."


def add_flaws(found: Trial, name: str) -> None:
    """Add what the latest inspection shows."""
    conditions = list(found.conditions.values())
    for flaw in flaws.find(conditions):
        (found.reject if flaw.is_unfit else found.warn)(Finding.of_flaw(flaw))
    repair = f"{commands.playbook('repair', ascend_node=name)} says what cures it."
    for entry in conditions:
        if entry.chip.health != "OK":
            add = found.warn if entry.chip.is_sound else found.reject
            add(about(entry, HEALTH, f"is {entry.chip.health}.", repair))
        for test in entry.unread:
            found.doubt(
                about(entry, test, "gave npu-smi no answer.", f"{commands.on(name, 'collect')} saves what it says.")
            )
    made = flaws.tests_made(conditions)
    if "hccs" not in made and any(entry.hccs and not entry.hccs.is_healthy for entry in conditions):
        fix = "If this server has no HCCS, add hccs to ascend_accept_skip. Otherwise have the vendor check its board."
        found.doubt(Finding("hccs", "The HCCS health is NOK, and no chip has a lane.", fix))
    for test in ("ecc", "pcie", "temperature"):
        if conditions and test not in made and not any(test in entry.unread for entry in conditions):
            found.warn(Finding(test, "The chips or the host do not tell this, so it was not tested."))


def add_checks(found: Trial, checks: Iterable[Check], name: str) -> None:
    """Add the checks of `verify` that do not pass."""
    has_sick_chip = any(finding.test == HEALTH for finding in found.found.rejections)
    for check in checks:
        if not check.is_bad or (check.id in ("chips.health", "node.resources") and has_sick_chip):
            continue
        if check.status == FAIL and check.id in OF_HARDWARE:
            found.reject(Finding(OF_HARDWARE[check.id], check.detail, check.fix))
        elif check.status == FAIL and check.id in BROKEN_BY_LOAD and found.was_loaded:
            found.reject(Finding(HEALTH, f"After its tests, {check.id} fails: {check.detail}", check.fix))
        else:
            fix = check.fix or f"{commands.on(name, 'verify')} says more."
            found.doubt(Finding(TESTS.get(check.id, SET_UP), f"{check.id}: {check.detail}", fix))


def _rises(before: dict[str, int], after: dict[str, int]) -> dict[str, int]:
    return {place: max(0, count - before[place]) for place, count in after.items() if place in before}


def _counters(inspection: ChipInspection) -> dict[str, dict[str, int]]:
    by_place = {place_of(entry.chip): entry for entry in inspection.conditions}
    return {
        "single": {place: entry.ecc.single_bit_errors for place, entry in by_place.items() if entry.ecc},
        "double": {place: entry.ecc.double_bit_errors for place, entry in by_place.items() if entry.ecc},
        "hccs": {place: entry.hccs.errors for place, entry in by_place.items() if entry.hccs},
        "pcie": inspection.pcie_errors,
    }


def add_rises(found: Trial) -> None:
    """Add the error counters that have risen under load."""
    if not (found.before_load and found.inspection):
        return
    before, after, chips = _counters(found.before_load), _counters(found.inspection), found.conditions
    for kind, counts in after.items():
        rises = _rises(before[kind], counts)
        limit = LINK_ERRORS + TIMES_THE_MEDIAN * statistics.median(rises.values() or [0])
        for place, rise in rises.items():
            if not rise:
                continue
            if kind in ("single", "double"):
                finding = about(chips[place], "ecc", f"had {rise} {kind}-bit memory errors under load.")
            else:
                finding = about(chips[place], kind, f"had {rise} {kind.upper()} errors under load.")
            is_unfit = kind == "double" or (kind != "single" and rise >= limit)
            (found.reject if is_unfit else found.warn)(finding)
    for entry in found.before_load.conditions:
        if chips and place_of(entry.chip) not in chips:
            found.reject(about(entry, HEALTH, "has stopped answering under load.", "Power the node off and on."))


def is_swapped(case: Case, found: Trial) -> bool:
    """Return whether the case's card is known to have left the node."""
    serials = [entry.serial for entry in found.conditions.values()]
    return bool(case.serial and serials) and all(serials) and case.serial not in serials


def add_cases(found: Trial, name: str) -> None:
    """Reject a card that waits to be replaced. Its fault may have passed for now."""
    for case in found.service.cases if found.service else []:
        if not is_swapped(case, found):
            fix = f"Have it replaced. {commands.playbook('repair', ascend_node=name)} says how to keep it."
            found.reject(Finding(CASE, str(case), fix, next(iter(case.physical_ids), None), case.serial))


class UsualSettings:
    """What most hosts of each pool have."""

    def __init__(self, hosts: Iterable[HostSettings]) -> None:
        self._counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for one in hosts:
            for setting, value in one.settings.items():
                self._counts[one.pool, setting][value] += 1

    def differences(self, own: HostSettings) -> list[Finding]:
        """Return a finding for each setting in which at least as many hosts have one other value."""
        found = []
        for setting, value in own.settings.items():
            counts = self._counts[own.pool, setting]
            for other, count in [entry for entry in counts.most_common(2) if entry[0] != value][:1]:
                if count >= counts[value]:
                    detail = f"Its {setting} is {value}. {count} of the pool's {counts.total()} hosts have {other}."
                    found.append(Finding(HOST, detail))
        return found
