"""The evidence keeps to its size, and holds no secret."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._node.evidence import truncate_to_fit
from ansible_collections.npuops.ascend.plugins.module_utils._node.gathering import masked
from hypothesis import given
from hypothesis import strategies as st


@given(st.dictionaries(st.text(max_size=3), st.text(max_size=40), max_size=6), st.integers(-5, 200))
def test_texts_keep_their_ends_and_those_that_were_cut_are_named(texts, room):
    kept, cut = truncate_to_fit(texts, room)
    assert sum(len(text.encode()) for text in kept.values()) <= max(0, room)
    assert all(texts[name].endswith(text) for name, text in kept.items())
    assert set(cut) == {name for name in texts if kept[name] != texts[name]}
    assert not cut or sum(len(text.encode()) for text in texts.values()) > room


@pytest.mark.parametrize(
    "text",
    [
        "[0.0] Kernel command line: ro key=hunter2",
        '[0.0] Unknown kernel command line parameters "key=hunter2", will be passed to user space.',
        "[1.0]   with environment:\n[1.0]     HOME=/\n[1.0]     key=hunter2",
        "Dec 01 npu kernel:   with arguments:\nDec 01 npu kernel:     hunter2",
        "fetching https://user:hunter2@example.org/x",
        "pwd=hunter2 Authorization: Bearer hunter2",
    ],
)
def test_a_secret_is_masked_and_the_next_line_stays(text):
    found = masked(f"{text}\n[2.0] devdrv 0000:c1:00.0: heartbeat lost", keep_identifiers=True)
    assert "hunter2" not in found
    assert found.endswith("\n[2.0] devdrv 0000:c1:00.0: heartbeat lost")
