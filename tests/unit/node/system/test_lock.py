"""A change runs alone, in a process of its own."""

import os
import signal

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Code
from ansible_collections.npuops.ascend.plugins.module_utils._system import lock, process


@pytest.fixture(autouse=True)
def _lock_file(monkeypatch, tmp_path):
    monkeypatch.setattr(lock, "LOCK", str(tmp_path / "lock"))
    monkeypatch.setattr(lock, "WAIT_SECONDS", -1)
    monkeypatch.setattr(process, "which", lambda _program: None)


def can_lock(shared):
    try:
        with lock.locked(shared):
            return True
    except AscendError:
        return False


def test_a_change_has_a_session_of_its_own_and_ignores_a_hangup():
    def change():
        os.kill(os.getpid(), signal.SIGHUP)
        return os.getsid(0)

    assert lock.run_detached(change) != os.getsid(0)


def test_no_other_change_and_no_reading_runs_beside_it():
    assert lock.run_detached(lambda: [can_lock(shared=False), can_lock(shared=True)]) == [False, False]
    with lock.locked(shared=True):
        assert (can_lock(shared=False), can_lock(shared=True)) == (False, True)


def test_its_error_keeps_its_code_and_what_it_left():
    def change():
        raise AscendError("Chip 0 is in use.", code=Code.CHIPS_BUSY)

    with pytest.raises(AscendError) as raised:
        lock.run_detached(change)
    assert (raised.value.code, raised.value.changed_nothing) == (Code.CHIPS_BUSY, True)


@pytest.mark.parametrize(
    "change",
    [lambda: os.kill(os.getpid(), signal.SIGKILL), lambda: {}["key"], lambda: os.stat("")],
    ids=["killed", "a bug", "a system error"],
)
def test_one_that_breaks_off_does_not_claim_that_nothing_changed_and_frees_the_lock(change):
    with pytest.raises(AscendError) as raised:
        lock.run_detached(change)
    assert (raised.value.changed_nothing, can_lock(shared=False)) == (False, True)
