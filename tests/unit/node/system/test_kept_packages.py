"""A package counts as kept only once all of it is on the node."""

import errno
import hashlib
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._system import kept_packages
from ansible_collections.npuops.ascend.plugins.module_utils._system.kept_packages import PACKAGES, PackageRef
from support.temporary_root import TemporaryRoot, write

PACKAGE = PackageRef("driver.run", hashlib.sha256(b"driver").hexdigest(), "/uploads/npuops-abc-2")


@pytest.fixture(autouse=True)
def _uploaded(monkeypatch, tmp_path):
    TemporaryRoot(monkeypatch, tmp_path)
    write(PACKAGE.upload, "driver")


def test_the_uploads_of_killed_runs_go_too():
    write("/uploads/npuops-abc-1", "dri")
    assert Path(kept_packages.keep(PACKAGE)).read_text() == "driver"
    assert (kept_packages.intact_checksums(), os.listdir("/uploads")) == ([PACKAGE.sha256], [])


def test_the_same_bytes_under_another_name_need_no_upload():
    kept_packages.keep(PACKAGE)
    assert Path(kept_packages.keep(replace(PACKAGE, name="other.run", upload=""))).read_text() == "driver"
    assert kept_packages.intact_checksums() == [PACKAGE.sha256]


@pytest.mark.parametrize(
    "mishap", [lambda: write(PACKAGE.upload, "dri"), lambda: os.unlink(PACKAGE.upload)], ids=["cut", "gone"]
)
def test_an_upload_that_is_not_whole_is_not_kept(mishap):
    mishap()
    with pytest.raises(AscendError):
        kept_packages.keep(PACKAGE)
    assert os.listdir(PACKAGES) == []


def test_a_full_disk_is_named_by_its_folder_and_nothing_is_left_on_it(monkeypatch):
    def copy_half(source, target):
        write(target, "dri")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), source)

    monkeypatch.setattr(shutil, "copyfile", copy_half)
    with pytest.raises(AscendError) as raised:
        kept_packages.keep(PACKAGE)
    assert (PACKAGES in raised.value.detail, os.listdir(PACKAGES), os.listdir("/uploads")) == (True, [], [])
