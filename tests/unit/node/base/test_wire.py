"""Values come out of JSON as they went in."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import NamedTuple

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base import wire
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import Check, Status
from ansible_collections.npuops.ascend.plugins.module_utils._driver.driver_state import DriverRecord
from hypothesis import given
from hypothesis import strategies as st
from support import inspections


class Pair(NamedTuple):
    name: str
    number: int


@dataclass
class Everything:
    content: bytes | None = None
    status: Status | None = None
    pair: Pair | None = None
    checks: list[Check] | None = None
    files: dict[str, bytes | None] = field(default_factory=dict)
    nested: dict[str, list[Status | None]] = field(default_factory=dict)


def through_json(value):
    return wire.load(type(value), json.loads(json.dumps(wire.dump(value))))


@pytest.mark.parametrize(
    "value",
    [inspections.NODE, inspections.STAGED, inspections.NO_DRIVER, inspections.KAE, inspections.verification()],
    ids=lambda value: type(value).__name__,
)
def test_a_nodes_answers_round_trip(value):
    # An enum equals its text and a named tuple a plain one, so only repr tells whether the types came back.
    assert repr(through_json(value)) == repr(value)


CONTENT, STATUS = st.none() | st.binary(max_size=8), st.sampled_from(Status)
TEXT = st.sampled_from(["", "None", "a\nb", "\u6607\u817e", "\udcff"])


@given(
    st.builds(
        Everything,
        CONTENT,
        st.none() | STATUS,
        st.none() | st.builds(Pair, TEXT, st.integers()),
        st.none() | st.lists(st.builds(Check, TEXT, STATUS, TEXT), max_size=2),
        st.dictionaries(TEXT, CONTENT, max_size=2),
        st.dictionaries(TEXT, st.lists(st.none() | STATUS, max_size=2), max_size=2),
    )
)
def test_every_supported_annotation_round_trips(value):
    assert repr(through_json(value)) == repr(value)


def test_a_later_releases_key_is_ignored_and_a_missing_one_has_its_default():
    assert wire.load(DriverRecord, {"version": "24.1.0", "added_later": 1}) == DriverRecord(version="24.1.0")
