import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._core import waiting


@pytest.mark.parametrize(
    ("ends_at", "left"),
    [(5, []), (100, [3590, 3570, 3510]), (9999, [3590, 3570, 3510, 3330, 2790, 2190, 1590, 990, 390])],
)
def test_a_wait_that_lasts_says_what_for_and_how_long_is_left(monkeypatch, ends_at, left):
    clock, said = [0], []
    monkeypatch.setattr(waiting.time, "monotonic", lambda: len(clock) - 1)
    monkeypatch.setattr(waiting.time, "sleep", clock.append)
    assert waiting.wait_with_progress(said.append, "SSH", lambda: len(clock) > ends_at, 3600) == (ends_at < 3600)
    assert said == [f"waiting for SSH; at most {seconds} s more" for seconds in left]
