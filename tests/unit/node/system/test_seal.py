import os
import time

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._system import files, seal
from ansible_collections.npuops.ascend.plugins.module_utils._system.seal import Integrity


@pytest.fixture
def sealed(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/big").write_text("content")
    seal.save(str(tmp_path), seal.make(str(tmp_path), ["lib/big"]))
    # Older kernels keep a file's times to a hundredth of a second.
    time.sleep(0.02)
    return tmp_path / "lib/big", lambda **options: seal.verify_checksums(
        str(tmp_path), seal.load(str(tmp_path)), **options
    )


def test_files_and_their_folders_are_synced(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.readlink(f"/proc/self/fd/{descriptor}")))
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/big").touch()
    seal.make(str(tmp_path), ["lib/big"])
    assert set(synced) == {str(tmp_path / name) for name in ("", "lib", "lib/big")}


def test_an_untouched_file_is_not_read(sealed, monkeypatch):
    monkeypatch.delattr(files, "sha256")
    assert sealed[1]() == Integrity([], False)


def test_damage_that_keeps_size_and_time_is_seen(sealed):
    path, verify = sealed
    before = path.stat()
    path.write_text("CONTENT")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert verify().damaged == ["lib/big"]


def test_a_lost_file_is_damaged_and_a_touched_one_only_stale(sealed):
    path, verify = sealed
    path.touch()
    assert verify() == Integrity([], True)
    path.unlink()
    assert verify() == Integrity(["lib/big"], False)


@pytest.mark.parametrize("text", ["", "\0\0\0", "[]", '{"format": 2, "files": {"a": []}}'])
def test_a_seal_that_cannot_be_read_counts_as_none(tmp_path, text):
    (tmp_path / seal.FILE).write_text(text)
    assert seal.load(str(tmp_path)) == {}
