"""Choose ascend-dmi's tests for a node, and turn their results into figures and findings."""

from __future__ import annotations

import time
from collections import defaultdict

from ....module_utils._base import chip_names, commands
from ....module_utils._base.check import FAIL, UNKNOWN, WARN
from ....module_utils._chips import flaws
from ....module_utils._chips.condition import Condition
from ....module_utils._chips.load_tests import ChipResult, ChipTest, LoadResults, LoadTest, place_of
from ....module_utils._vendor.dmi_output import NO_REFERENCE
from ..._report.figures import Figure
from .inspection import about
from .settings import SET_UP, UNITS, Level
from .trial import Finding, Trial

STRESS_TESTS = (LoadTest.LOAD, LoadTest.VOLTAGE_STRESS)
OF_THE_HOSTS_LINK = (LoadTest.HOST_TO_CHIP, LoadTest.CHIP_TO_HOST)
TO_THE_VENDOR = "Send the vendor the node's /var/log/ascend-dmi."


def _usable(found: Trial) -> dict[str, Condition]:
    return {place: entry for place, entry in found.conditions.items() if entry.chip.is_sound}


def is_of_both_dies(found: Trial, test: str) -> bool:
    return test == LoadTest.COMPUTE and bool(found.inspection and found.inspection.family == "a3")


def _partners(found: Trial, place: str) -> list[str]:
    """Return the chips to which this one may send over HCCS, the next one first. An A3's dies are linked in another way."""
    linked = {other: entry for other, entry in _usable(found).items() if entry.hccs and any(entry.hccs.lanes)}
    if place not in linked:
        return []
    alike = [other for other, entry in linked.items() if entry.chip.chip_id == linked[place].chip.chip_id]
    return alike[alike.index(place) + 1 :] + alike[: alike.index(place)]


def first_tests(found: Trial, with_voltage_stress: bool) -> list[ChipTest]:
    """Return the tests of the node's level. The figures are taken first, so that they are those of cool chips."""
    tests = []
    for place, entry in _usable(found).items():
        for test in (test for test in LoadTest if test not in STRESS_TESTS):
            if test == LoadTest.CHIP_TO_CHIP:
                tests += [ChipTest(test, place, partner) for partner in _partners(found, place)[:1]]
            elif not (is_of_both_dies(found, test) and entry.chip.chip_id):
                tests.append(ChipTest(test, place))
    # A stress test is of all chips, and must not make a sick one worse.
    is_unfit = any(flaw.is_unfit and found.runs(flaw.test) for flaw in flaws.find(list(found.conditions.values())))
    if found.level == Level.BURN_IN and len(_usable(found)) == len(found.conditions) and not is_unfit:
        tests += map(ChipTest, STRESS_TESTS if with_voltage_stress else STRESS_TESTS[:1])
    return [wanted for wanted in tests if found.runs(wanted.test)]


def add_untested(found: Trial, with_voltage_stress: bool) -> None:
    """Doubt a node that would pass without a test that its chips need, as when one was sick or missing at the start."""
    if found.level == Level.INSPECT or found.found.rejections or found.found.unknowns:
        return
    made = {(one.test, one.place) for one in found.made}
    lacking = [one.test for one in first_tests(found, with_voltage_stress) if (one.test, one.place) not in made]
    if lacking:
        detail = (
            f"A chip was sick or missing for a time, so these tests were left out: {', '.join(dict.fromkeys(lacking))}."
        )
        found.doubt(Finding(SET_UP, detail, "Run again."))


def has_figure(found: Trial, entry: Condition, figure: Figure) -> bool:
    return _key(found, place_of(entry.chip)) == (figure.serial, figure.place)


def repeats(found: Trial, doubtful: list[Figure]) -> list[ChipTest]:
    """Return the tests that measure these figures again. A chip then sends to one that is not in doubt itself."""
    ours = [one for one in doubtful if one.test in list(LoadTest)]
    chips = found.conditions.items()
    places = [(LoadTest(one.test), place) for one in ours for place, entry in chips if has_figure(found, entry, one)]
    tests = []
    for test, place in places:
        partners = _partners(found, place) if test == LoadTest.CHIP_TO_CHIP else [""]
        tests.append(ChipTest(test, place, min(partners, key=lambda partner: (test, partner) in places)))
    return sorted(tests, key=lambda wanted: wanted.place)


def _key(found: Trial, place: str) -> tuple[str, str]:
    """Return what a chip's figures are stored under. A serial number that several cards give is none."""
    entry = found.conditions[place]
    cards = {other.chip.npu_id for other in found.conditions.values() if other.serial == entry.serial}
    return (entry.serial, str(entry.chip.chip_id)) if entry.serial and len(cards) == 1 else ("", place)


def _figure(found: Trial, name: str, result: ChipResult, place: str) -> Figure:
    entry, test = found.conditions[place], result.of.test
    peers = found.inspection.models[place] if found.inspection else ""
    if test in OF_THE_HOSTS_LINK and entry.link and entry.link.best_width:
        peers += f", in a PCIe slot of {entry.link.best_speed:g} GT/s x{entry.link.best_width}"
    return Figure(
        test, peers, result.figure, UNITS[test], name, entry.chip.physical_id, *_key(found, place), int(time.time())
    )


def _add_diagnosis(found: Trial, result: ChipResult) -> None:
    test, add = result.of.test, found.reject if result.status == FAIL else found.warn
    if result.of.place:
        add(about(found.conditions[result.of.place], test, f"has the vendor's verdict {result.text}", TO_THE_VENDOR))
    else:
        add(Finding(test, f"The vendor's verdict is {result.text} Its device numbers are logic ids.", TO_THE_VENDOR))


def _add_unknowns(found: Trial, name: str, results: list[ChipResult]) -> None:
    places = defaultdict(list)
    for result in results:
        places[result.of.test, result.text].append(result.of.place)
    for (test, text), own in places.items():
        numbers = [found.conditions[place].chip.physical_id for place in own if place]
        known = [number for number in numbers if number is not None]
        chips = chip_names.several(known) if known else "the chips"
        fix = (
            f"See /var/log/ascend-dmi on the node. {commands.on(name, 'collect')} saves what we need for a bug report."
        )
        if NO_REFERENCE in text:
            fix = (
                f"ascend-dmi has no reference for this model. Add {test} to ascend_accept_skip, and rely on the peers."
            )
        only = known[0] if len(known) == 1 else None
        found.doubt(Finding(test, f"It could not be measured on {chips}. {text}", fix, only))


def add_results(found: Trial, name: str, done: LoadResults, is_repeat: bool) -> None:
    found.was_disturbed |= done.was_disturbed
    results = [result for result in done.results if not result.of.place or result.of.place in found.conditions]
    found.made += [result.of for result in results]
    for result in results:
        if result.figure:
            # A transfer between two chips proves both of them.
            for place in filter(found.conditions.__contains__, (result.of.place, result.of.partner)):
                found.add_figure(_figure(found, name, result, place))
        elif result.status in (FAIL, WARN):
            _add_diagnosis(found, result)
    unmeasured = [result for result in results if result.status == UNKNOWN]
    _add_unknowns(found, name, unmeasured)
    if is_repeat:
        # A figure that has not been confirmed rejects nothing.
        unconfirmed = {(result.of.test, *_key(found, result.of.place)) for result in unmeasured}
        found.figures = [one for one in found.figures if (one.test, one.serial, one.place) not in unconfirmed]
    for place, celsius in done.hottest.items():
        for flaw in flaws.of_temperature(found.conditions[place], celsius) if place in found.conditions else []:
            found.reject(Finding.of_flaw(flaw))
