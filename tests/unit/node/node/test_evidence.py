"""The evidence keeps to its size."""

from ansible_collections.npuops.ascend.plugins.module_utils._node.evidence import fitted
from hypothesis import given
from hypothesis import strategies as st


@given(st.dictionaries(st.text(max_size=3), st.text(max_size=40), max_size=6), st.integers(-5, 200))
def test_texts_keep_their_ends_and_those_that_were_cut_are_named(texts, room):
    kept, cut = fitted(texts, room)
    assert sum(len(text.encode()) for text in kept.values()) <= max(0, room)
    assert all(texts[name].endswith(text) for name, text in kept.items())
    assert set(cut) == {name for name in texts if kept[name] != texts[name]}
    assert not cut or sum(len(text.encode()) for text in texts.values()) > room
