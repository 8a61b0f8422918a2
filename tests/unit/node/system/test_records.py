"""A record is read as it was written, or refused by name."""

from pathlib import Path

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._driver.driver_state import (
    RECORD,
    DriverRecord,
    InstallPhase,
    Mode,
)
from ansible_collections.npuops.ascend.plugins.module_utils._system import records

INSTALLING = DriverRecord(Mode.OS_MANAGED, "24.1.0", InstallPhase.INSTALLING)


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "FOLDER", str(tmp_path))
    return Path(RECORD.path)


def test_a_record_is_saved_for_its_owner_alone_and_deleted(path):
    RECORD.save(INSTALLING)
    assert (RECORD.find(), records.names(), path.stat().st_mode & 0o777) == (INSTALLING, ["driver"], 0o600)
    RECORD.save(None)
    assert (RECORD.find(), records.names(), RECORD.load()) == (None, [], DriverRecord())


def test_an_edit_that_fails_is_not_saved():
    def edit():
        with RECORD.edited() as record:
            record.phase = InstallPhase.INSTALLED
            raise AscendError("The build failed.")

    RECORD.save(INSTALLING)
    with pytest.raises(AscendError):
        edit()
    assert RECORD.find() == INSTALLING


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\0" * 64,
        b"\xff",
        b'{"format": 1, "mo',
        b"null",
        b"[]",
        b"{}",
        b'{"format": 1, "phase": "x"}',
        b'{"format": 1, "waits_for_boot": {}}',
    ],
)
def test_a_damaged_record_is_named_and_not_taken_for_none(path, content):
    path.write_bytes(content)
    with pytest.raises(AscendError, match=r"driver\.json is damaged"):
        RECORD.load()


def test_a_later_format_is_refused_by_name(path):
    path.write_text('{"format": 2, "mode": "added_later"}')
    with pytest.raises(AscendError, match=r"driver\.json has format 2.*Update the collection"):
        RECORD.load()
