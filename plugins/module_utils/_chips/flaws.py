"""Find what is wrong in the chips' conditions. `verify` shows each flaw as a check, and `accept` rejects an unfit chip."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Iterator

from .._base.check import FAIL, PASS, SKIPPED, WARN, Check
from .._system.pci import PcieLink
from .condition import Condition

# The vendor's limits: it warns from the first count of isolated pages, and replaces the card from the second.
MANY_PAGES, TOO_MANY_PAGES = 16, 64
HOT_CELSIUS = 90
LANES_OF_A_LINK = 4
REPLACE = "Have the card replaced."
RESEAT = "Power the node off and reseat the card. If that does not help, have it replaced."
# By test, its check as it reads when it passes.
CHECKS = {
    "ecc": Check("chips.ecc", PASS, f"No chip has {MANY_PAGES} or more isolated pages."),
    "hccs": Check("chips.hccs", PASS, "Every HCCS link is healthy, and has all its lanes."),
    "pcie": Check("chips.pcie", PASS, "No PCIe link is narrower or slower than it should be."),
    "temperature": Check("chips.temperature", PASS, f"Every chip is below {HOT_CELSIUS} C."),
}


@dataclass(frozen=True)
class Flaw:
    test: str
    # None for the host, and for a chip whose id is not known.
    physical_id: int | None
    serial: str
    detail: str
    fix: str
    # The chip should not be given a long job.
    is_unfit: bool = True
    # A job on it is likely to fail, and not only to be slow.
    is_broken: bool = False


def _flaw(test: str, entry: Condition, text: str, fix: str) -> Flaw:
    return Flaw(test, entry.chip.physical_id, entry.serial, f"{entry.name} {text}.", fix)


def _of_memory(conditions: list[Condition]) -> Iterator[Flaw]:
    for entry in conditions:
        if entry.ecc is None:
            continue
        pages, waiting = entry.ecc.isolated_pages, entry.ecc.waiting_pages
        text = f"has {pages} isolated pages, and the vendor's limit is {TOO_MANY_PAGES}"
        if pages >= TOO_MANY_PAGES:
            yield replace(_flaw("ecc", entry, text, REPLACE), is_broken=True)
        elif waiting:
            text = f"has faulty pages that are not isolated yet ({waiting})"
            yield _flaw("ecc", entry, text, "They are isolated at the chip's next reset, so reboot the idle node.")
        elif pages >= MANY_PAGES:
            yield replace(_flaw("ecc", entry, text, "It can be used. Watch whether the count grows."), is_unfit=False)


def _of_hccs(conditions: list[Condition]) -> Iterator[Flaw]:
    """A link with no lanes may be one that the server does not use, so it counts only if another chip has more links."""
    most_links = max((sum(map(bool, entry.hccs.lanes)) for entry in conditions if entry.hccs), default=0)
    for entry in conditions:
        if entry.hccs is None or not most_links:
            continue
        lanes, wanted = sum(entry.hccs.lanes), most_links * LANES_OF_A_LINK
        fix = "Power the node off and on. If the fault stays, have the vendor check the module and its board."
        if not entry.hccs.is_healthy:
            yield replace(_flaw("hccs", entry, f"has the HCCS health NOK, with {lanes} lanes", fix), is_broken=True)
        elif lanes < wanted:
            by_link = " ".join(map(str, entry.hccs.lanes))
            yield _flaw("hccs", entry, f"has {lanes} of {wanted} HCCS lanes (by link: {by_link})", fix)


def _offers(link: PcieLink) -> tuple[int, float, int, float]:
    return link.own_width, link.own_speed, link.port_width, link.port_speed


def _of_pcie(conditions: list[Condition]) -> Iterator[Flaw]:
    """A link is held against what both its ends offer, and against the node's links whose ends offer the same."""
    links = [entry.link for entry in conditions if entry.link]
    held_back = []
    for entry in conditions:
        if entry.link is None:
            continue
        link, alike = entry.link, [other for other in links if _offers(other) == _offers(entry.link)]
        width, speed = max(link.best_width, *(other.width for other in alike)), max(other.speed for other in alike)
        if link.width < width:
            yield _flaw("pcie", entry, f"has a PCIe link of {link.width} lanes, and should have {width}", RESEAT)
        elif link.speed < speed:
            yield _flaw("pcie", entry, f"has a PCIe link of {link.speed:g} GT/s, and its peers {speed:g}", RESEAT)
        elif link.speed < link.best_speed:
            held_back.append(link)
    if held_back:
        detail = f"PCIe links run at {held_back[0].speed:g} GT/s, though both ends offer {held_back[0].best_speed:g}."
        yield Flaw("pcie", None, "", detail, "Look at the PCIe speed in the BIOS.", is_unfit=False)


def of_temperature(entry: Condition, celsius: int | None) -> list[Flaw]:
    if celsius is None or celsius < HOT_CELSIUS:
        return []
    return [_flaw("temperature", entry, f"has reached {celsius} C", "Check the fans, the airflow and the heat sink.")]


def find(conditions: list[Condition]) -> list[Flaw]:
    hot = [flaw for entry in conditions for flaw in of_temperature(entry, entry.chip.temperature_c)]
    return [*_of_memory(conditions), *_of_hccs(conditions), *_of_pcie(conditions), *hot]


def tests_made(conditions: list[Condition]) -> list[str]:
    """Return the tests for which at least one chip has given a reading."""
    has_reading = {
        "ecc": any(entry.ecc for entry in conditions),
        "hccs": any(entry.hccs and any(entry.hccs.lanes) for entry in conditions),
        "pcie": any(entry.link for entry in conditions),
        "temperature": any(entry.chip.temperature_c is not None for entry in conditions),
    }
    return [test for test in CHECKS if has_reading[test]]


def checks(conditions: list[Condition]) -> list[Check]:
    """Return a check for each test that this hardware has."""
    found, made, result = find(conditions), tests_made(conditions), []
    for test, check in CHECKS.items():
        own = [flaw for flaw in found if flaw.test == test]
        unread = sum(test in entry.unread for entry in conditions)
        if own:
            status = FAIL if any(flaw.is_broken for flaw in own) else WARN
            fix = " ".join(dict.fromkeys(flaw.fix for flaw in own))
            result.append(replace(check, status=status, detail=" ".join(flaw.detail for flaw in own), fix=fix))
        elif unread:
            result.append(
                replace(check, status=SKIPPED, detail=f"npu-smi did not tell this for {unread} of the chips.")
            )
        elif test in made:
            result.append(check)
    return result
