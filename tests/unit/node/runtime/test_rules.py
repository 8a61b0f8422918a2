"""The runtime's rules for paths, applied before it has to refuse a container."""

import os

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._runtime import rules


def fixes(found, folder):
    """Those below the test's folder, whose own parents are not ours to judge."""
    return [violation.fix for violation in found if violation.path.startswith(f"{folder}/")]


@pytest.fixture
def runc(tmp_path):
    path = tmp_path / "bin/runc"
    path.parent.mkdir(0o755)
    path.touch(0o755)
    return path


@pytest.mark.parametrize(
    ("mode", "uid", "commands"),
    [(0o755, 0, []), (0o775, 0, ["chmod go-w"]), (0o2755, 0, ["chmod ug-s"]), (0o755, 1001, ["chown root"])],
)
def test_each_folder_on_the_way_to_runc_must_be_roots_alone(runc, tmp_path, monkeypatch, mode, uid, commands):
    def lstat(path, real=os.lstat):
        own_mode, inode, device, links, _uid, *rest = real(path)
        if path == str(runc.parent):
            return os.stat_result((own_mode & ~0o7777 | mode, inode, device, links, uid, *rest))
        return os.stat_result((own_mode, inode, device, links, 0, *rest))

    with monkeypatch.context() as patch:
        patch.setattr(os, "lstat", lstat)
        found = rules.of_runc(str(runc.parent))
    assert fixes(found, tmp_path) == [f"{command} {runc.parent}" for command in commands]


def test_a_runc_that_is_not_on_the_engines_path_is_a_violation(tmp_path):
    assert [str(tmp_path) in violation.detail for violation in rules.of_runc(str(tmp_path))] == [True]


def test_a_library_that_the_loader_cannot_load_is_a_violation(tmp_path):
    (tmp_path / "libdcmi.so").write_text("damaged")
    assert ["ldconfig" in violation.fix for violation in rules.of_libdcmi(str(tmp_path))] == [True]


def test_links_odd_names_and_large_files_in_a_mounted_folder_are_violations(tmp_path):
    folder = tmp_path / "lib64"
    folder.mkdir(0o755)
    for name in ("plain.so", "odd name.so", "large.so"):
        (folder / name).touch()
    os.truncate(folder / "large.so", rules.MAX_MOUNTED_FILE + 1)
    (folder / "link.so").symlink_to("plain.so")
    named = {violation.path for violation in rules.of_mounted(str(folder)) if violation.path.startswith(str(folder))}
    assert named == {f"{folder}/{name}" for name in ("odd name.so", "large.so", "link.so")}


def test_a_mounted_path_must_not_be_a_link(tmp_path):
    (tmp_path / "link").symlink_to("elsewhere")
    assert rules.of_mounted(f"{tmp_path}/link")[-1].path == f"{tmp_path}/link"
