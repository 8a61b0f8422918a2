"""test_shipping.py runs the same checks on the oldest and the newest ansible-core."""

import sys
from pathlib import Path

import pytest
from support import internals


@pytest.fixture
def player(tmp_path):
    return internals.Player(Path(sys.executable).parent, tmp_path)


@pytest.mark.parametrize("check", internals.CHECKS, ids=lambda check: check.__name__)
def test_ansibles_private_api(player, check):
    check(player)
