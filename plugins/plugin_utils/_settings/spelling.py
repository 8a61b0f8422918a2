"""Find the variables that are probably misspellings of ours."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Collection

from ...module_utils._base.errors import AscendError, Code
from .variables import COLLECTION, SPEC

MOST_EDITS = 2
IF_OWN = "If the variable is your own, list it in ascend_own_variables."
PREFIXES = ("ascend_", *(f"{role.name}_" for role in COLLECTION.glob("roles/*")))
# What the playbooks and roles register for the user's later plays.
RESULTS = (
    "ascend_accept_plan",
    "ascend_accept_result",
    "ascend_evidence_result",
    "ascend_explanation",
    "ascend_fabric_result",
    "ascend_found_pods",
    "ascend_history_result",
    "ascend_maintain_plan",
    "ascend_maintain_result",
    "ascend_quarantine_result",
    "ascend_rank_table_result",
    "ascend_repair_result",
    "ascend_upgrade_plan",
    "ascend_upgrade_result",
    "npu_verify_result",
)
# A user's own ascend_region is two edits from ascend_reason. Misspelling that does no harm, since quarantine demands it.
LETTERS = {name: frozenset(name) for name in sorted(SPEC) if name != "ascend_reason"}


def _is_within(first: str, second: str, edits: int) -> bool:
    """Return whether so many edits turn one text into the other. An edit adds, drops or replaces a character, or swaps two."""
    if first == second:
        return True
    if not edits or abs(len(first) - len(second)) > edits:
        return False
    while first[:1] == second[:1]:
        first, second = first[1:], second[1:]
    rests = [(first[1:], second), (first, second[1:]), (first[1:], second[1:])]
    if first[:2] == second[1::-1]:
        rests.append((first[2:], second[2:]))
    return any(_is_within(*rest, edits - 1) for rest in rests)


@functools.cache
def _meant_by(name: str) -> str | None:
    """Return our variable that differs from the name only in case or by a few edits."""
    if name.lower() in SPEC:
        return name.lower()
    # A host may have thousands of variables, and this rules out nearly all of them cheaply.
    letters = frozenset(name)
    as_long = (ours for ours in LETTERS if abs(len(ours) - len(name)) <= MOST_EDITS)
    candidates = [ours for ours in as_long if len(letters - LETTERS[ours]) <= MOST_EDITS]
    for edits in range(1, MOST_EDITS + 1):
        for ours in candidates:
            if _is_within(name, ours, edits):
                return ours
    return None


def _unknown(names: Collection[str]) -> list[str]:
    """Return the names that are not ours. Two underscores start the internal names of a playbook or a role."""
    return sorted(name for name in names if name not in SPEC and name not in RESULTS and not name.startswith("__"))


def near_misses(names: Collection[str]) -> dict[str, str]:
    """Map each name that is one or two edits from one of ours, or differs only in case, to ours."""
    return {name: meant for name in _unknown(names) if (meant := _meant_by(name))}


def _question(name: str, meant: str) -> str:
    return f"{name} is not a variable of npuops.ascend; did you mean {meant}?"


def _similar(name: str, least_ratio: float) -> str | None:
    return next(iter(difflib.get_close_matches(name.lower(), SPEC, 1, least_ratio)), None)


def _warning(name: str) -> str | None:
    """Return a warning if the name has one of our prefixes, or is like one of our names."""
    has_our_prefix = name.lower().startswith(PREFIXES)
    meant = _meant_by(name)
    if not meant and has_our_prefix:
        meant = _similar(name, 0.78)
    elif not meant and name.lower().startswith("npu_"):
        meant = _similar(name, 0.85)
    if meant:
        return f"{_question(name, meant)} {IF_OWN}"
    if has_our_prefix:
        return f"{name} is not a variable of npuops.ascend. {IF_OWN}"
    return None


def warnings(names: Collection[str]) -> list[str]:
    """Return a warning for each name that may be meant as one of ours."""
    return [warning for name in _unknown(names) if (warning := _warning(name))]


def refuse_near_misses(names: Collection[str]) -> None:
    """Raise if a name is very like one of ours. The run could do more than was asked, such as reset every bad chip."""
    if misses := near_misses(names):
        raise AscendError(
            " ".join(_question(name, meant) for name, meant in misses.items()),
            f"Correct the name. {IF_OWN}",
            code=Code.MISSPELT,
        )
