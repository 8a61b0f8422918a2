"""CANN's install, with the simulator's installers on a temporary root."""

import contextlib
import hashlib
import io
import os
import sys
from pathlib import Path

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Code
from ansible_collections.npuops.ascend.plugins.module_utils._cann import cann_install, cann_state
from ansible_collections.npuops.ascend.plugins.module_utils._cann.cann_install import CannPackage
from ansible_collections.npuops.ascend.plugins.module_utils._system import process, records
from ansible_collections.npuops.ascend.plugins.module_utils._system.kept_packages import PackageRef
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import cann_tree
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.cann_tree import CannPart
from lab.vendor import cann_installer, hardware

NEW, OLD, TOOLBOX = "8.5.0", "8.2.RC1", "7.3.0"


class Node:
    def __init__(self, monkeypatch, folder, proc):
        self.folder, self.base, self.proc, self.monkeypatch = folder, folder / "Ascend", proc, monkeypatch
        (folder / "faults").mkdir()
        stand_ins = {
            (cann_installer, "BASE"): self.base,
            (cann_installer, "OLD_LINK"): self.base / "ascend-toolkit/latest",
            (cann_installer, "NEW_LINK"): self.base / "cann",
            (cann_installer, "RECORDS"): folder / "etc",
            (cann_installer, "CALLS"): folder / "calls",
            (hardware, "FAULTS"): folder / "faults",
            (cann_tree, "USUAL"): str(self.base),
            (cann_tree, "PLACES"): {
                name: str(folder / "etc" / Path(path).name) for name, path in cann_tree.PLACES.items()
            },
            (records, "FOLDER"): str(folder / "npuops/records"),
            (records, "PACKAGES"): str(folder / "npuops/records/packages"),
            (cann_install.kept_packages, "PACKAGES"): str(folder / "npuops/records/packages"),
            (os, "geteuid"): lambda: 0,
            (process, "run"): self._run,
        }
        for (owner, name), stand_in in stand_ins.items():
            monkeypatch.setattr(owner, name, stand_in)

    def _run(self, argv, *_limits):
        """A package's content is its part and its version, and an uninstaller has them in its call of main."""
        if argv[0] == "bash":
            return self.by_hand(*Path(argv[1]).read_text().split(), *argv[2:])
        return self.by_hand(*Path(argv[0]).read_text().split("'")[-4::2])

    def by_hand(self, part, version, *flags):
        self.monkeypatch.setattr(sys, "argv", ["install.sh", *flags])
        with contextlib.redirect_stdout(io.StringIO()) as said:
            return process.CommandResult(cann_installer.main(part, version), said.getvalue(), "")

    def package(self, part, version):
        upload = self.folder / f"upload{part}-run"
        upload.write_text(f"{part} {version}")
        return CannPackage(
            part, version, PackageRef(f"{part}.run", hashlib.sha256(upload.read_bytes()).hexdigest(), str(upload))
        )

    def converge(self, version, toolbox=TOOLBOX):
        due = [part for part in cann_state.read_cann(version, toolbox).parts if not part.is_whole]
        cann_install.install([self.package(part.part, part.wanted) for part in due], for_all=False)
        return [part.part for part in due]

    def load_library(self, pid=70, inode=None):
        library = (self.base / "ascend-toolkit/latest/lib64/libascendcl.so").resolve()
        (self.proc.folder / str(pid)).mkdir(parents=True)
        line = f"7f00-7f01 r-xp 00000000 08:01 {inode or library.stat().st_ino}       {library}\n"
        (self.proc.folder / f"{pid}/maps").write_text(line)


@pytest.fixture
def node(monkeypatch, tmp_path, proc):
    return Node(monkeypatch, tmp_path, proc)


@pytest.mark.parametrize("version", [NEW, OLD])
def test_either_layout_is_installed_once_and_removed_whole(node, version):
    assert (node.converge(version), node.converge(version)) == (list(CannPart), [])
    assert [Path(script).is_file() for script in cann_tree.environment_scripts()] == [True, True]
    assert [*node.folder.glob("upload*"), *node.folder.glob("npuops/**/*.run")] == []
    cann_install.remove()
    assert (list(node.base.iterdir()), (node.folder / "npuops").exists()) == ([], False)


def test_an_install_that_fails_is_repeated_though_the_vendors_file_names_the_version(node):
    (node.folder / "faults/cann-install").write_text("fails")
    with pytest.raises(AscendError, match="No space left"):
        node.converge(NEW)
    assert (cann_tree.current_version(CannPart.OPS), list(node.folder.glob("upload*"))) == (NEW, [])
    (node.folder / "faults/cann-install").unlink()
    assert node.converge(NEW) == [CannPart.OPS, CannPart.TOOLBOX]


def test_a_version_can_be_changed_in_both_directions(node):
    for version in (OLD, NEW, OLD):
        node.converge(version)
        assert [cann_tree.current_version(part) for part in CannPart] == [version, version, TOOLBOX]
    cann_install.remove()
    assert list(node.base.iterdir()) == []


def test_a_version_in_use_is_neither_replaced_nor_removed(node):
    node.converge(OLD)
    node.load_library()
    assert [bool(part.users) for part in cann_state.read_cann(NEW, TOOLBOX).parts] == [True, True, False]
    for change in (lambda: node.converge(NEW), cann_install.remove):
        with pytest.raises(AscendError) as refused:
            change()
        assert (refused.value.code, cann_tree.current_version(CannPart.TOOLKIT)) == (Code.CHIPS_BUSY, OLD)


def test_a_containers_own_cann_at_the_same_path_is_no_use_of_ours(node):
    node.converge(OLD)
    node.load_library(inode=1)
    assert node.converge(NEW) == [CannPart.TOOLKIT, CannPart.OPS]


def test_someone_elses_version_is_known_as_theirs_and_outlives_remove(node):
    node.by_hand("toolkit", OLD, "--install", "--quiet")
    assert [(part.is_whole, part.is_foreign) for part in cann_state.read_cann(OLD, "").parts] == [
        (True, True),
        (False, True),
    ]
    node.converge(NEW)
    cann_install.remove()
    assert [cann_tree.current_version(part) for part in CannPart] == [OLD, "", ""]


def test_someone_elses_version_is_known_however_the_inventory_spells_it(node):
    node.by_hand("toolkit", OLD, "--install", "--quiet")
    node.converge(NEW)
    assert [part.is_foreign for part in cann_state.read_cann(OLD.lower(), "").parts] == [True, True]
    with pytest.raises(AscendError):
        node.converge(OLD)


def test_an_earlier_version_that_a_job_still_uses_is_not_installed_again(node):
    node.converge(OLD)
    node.load_library()
    maps = node.proc.folder / "70/maps"
    held, _ = maps.read_text(), maps.write_text("")
    node.converge(NEW)
    maps.write_text(held)
    assert [bool(part.users) for part in cann_state.read_cann(OLD, "").parts] == [True, True]
    with pytest.raises(AscendError):
        node.converge(OLD)
    assert cann_tree.current_version(CannPart.TOOLKIT) == NEW
