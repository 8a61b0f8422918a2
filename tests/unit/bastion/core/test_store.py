"""What the tasks of one run tell each other."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import PASS, Check
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Code, Impact
from ansible_collections.npuops.ascend.plugins.plugin_utils._core.store import RunStore, Slot

TEXT = Slot("text", str)


@pytest.fixture
def store(tmp_path):
    return RunStore(tmp_path / "run")


def test_a_value_lasts_until_it_is_forgotten(store):
    slot, check = Slot("check", Check), Check("chips.bus", PASS, "{{ text }}")
    slot.put(store, check, "npu-1")
    assert slot.require(RunStore(store.folder), "npu-1") == check
    assert (slot.get(store, "npu-2"), TEXT.get(store, "npu-1")) == (None, None)
    slot.forget(store, "npu-1")
    with pytest.raises(AscendError, match="--start-at-task"):
        slot.require(store, "npu-1")


def test_any_text_is_a_key_of_its_own_inside_the_private_folder(store):
    keys = ["", "a.b", "a_b", "../a", "\udcff", "a" + "x" * 300, "b" + "x" * 300]
    for key in keys:
        TEXT.put(store, key, key)
    assert [TEXT.get(store, key) for key in keys] == keys
    assert (len(list(store.folder.iterdir())), store.folder.stat().st_mode & 0o777) == (len(keys), 0o700)


@pytest.mark.parametrize("result", ["made", ""])
def test_work_is_done_once_for_all_who_ask(store, result):
    done = []

    def work():
        done.append(result)
        return result

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _host: TEXT.once(store, "key", work), range(8))) == [result] * 8
    assert done == [result]


@pytest.mark.parametrize("impact", [Impact.NONE, Impact.UNKNOWN, "It was put back."])
def test_all_who_ask_get_the_same_error(store, impact):
    error = AscendError("It is corrupt.", "Copy it again.", impact, Code.REVOKED)

    def fail():
        raise error

    for work in (fail, lambda: "not tried again"):
        with pytest.raises(AscendError) as caught:
            TEXT.once(store, "key", work)
        assert caught.value.as_problem() == error.as_problem()
