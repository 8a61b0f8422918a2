"""A change runs alone, in a process of its own."""

import os
import signal

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Code
from ansible_collections.npuops.ascend.plugins.module_utils._system import lock, process


@pytest.fixture(autouse=True)
def _lock_file(monkeypatch, tmp_path):
    monkeypatch.setattr(lock, "LOCK", str(tmp_path / "lock"))
    monkeypatch.setattr(lock, "REPLIES", str(tmp_path / "replies"))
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


@pytest.fixture
def result_of(monkeypatch):
    def wait(ticket):
        monkeypatch.setattr(lock, "WAIT_SECONDS", 30)
        return lock.result_of(ticket)

    return wait


def test_a_change_that_is_only_started_keeps_the_lock_and_its_result_can_be_collected_twice(result_of):
    reader, writer = os.pipe()
    lock.start_detached(lambda: os.read(reader, 5).decode(), "first")
    assert not can_lock(shared=True)
    os.write(writer, b"built")
    assert result_of("first") == "built"
    lock.start_detached(lambda: "other", "second")
    assert (result_of("first"), result_of("second")) == ("built", "other")


@pytest.mark.parametrize("change", [lambda: os.kill(os.getpid(), signal.SIGKILL), lambda: os.stat("")])
def test_a_started_change_that_breaks_off_is_no_success(result_of, change):
    lock.start_detached(change, "ticket")
    with pytest.raises(AscendError) as raised:
        result_of("ticket")
    assert (raised.value.changed_nothing, raised.value.code) == (False, Code.OTHER)


def test_a_reply_that_a_reboot_has_erased_is_no_success(result_of):
    with pytest.raises(AscendError) as raised:
        result_of("ticket")
    assert (raised.value.changed_nothing, raised.value.code) == (False, Code.INTERRUPTED)


def test_old_replies_are_deleted(result_of):
    for ticket in ("old", "new"):
        lock.start_detached(lambda: None, ticket)
        result_of(ticket)
        os.utime(f"{lock.REPLIES}/{ticket}", (0, 0))
    assert os.listdir(lock.REPLIES) == ["new"]
