"""Putting the runtime's files in place, and taking them off only when nothing needs them."""

from pathlib import Path

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._runtime import (
    plugin_folders,
    runtime_install,
    runtime_state,
)
from ansible_collections.npuops.ascend.plugins.module_utils._runtime.runtime_install import MountList
from ansible_collections.npuops.ascend.plugins.module_utils._system import (
    files,
    kept_packages,
    process,
    records,
    systemd,
)
from ansible_collections.npuops.ascend.plugins.module_utils._system.kept_packages import PackageRef
from support import package_files
from support.inspections import MOUNTS


class Node:
    def __init__(self, root, containerd):
        self.root, self.containerd = root, containerd
        self.folder = root / "Ascend/runtime"
        self.mount_list = Path(runtime_install.MOUNT_LIST)
        containerd.binary = self.folder / "ascend-docker-runtime"

    def install(self, version="7.0.0", lines=MOUNTS, extra=()):
        name = package_files.runtime(version)
        upload = Path(package_files.fill(self.root / "uploads", [name]), name).rename(self.root / "uploads/upload-1")
        mounts = MountList(self.read().mount_list, "\n".join([*lines, *extra]), MOUNTS, list(extra))
        runtime_install.install(
            str(self.folder), version, PackageRef(name, files.sha256(upload), str(upload)), mounts, ""
        )

    def read(self):
        return runtime_state.read(None, str(self.folder))

    def remove(self, had_our_plugin=False):
        runtime_install.remove("ascend", had_our_plugin, "containerd")


@pytest.fixture
def node(containerd, monkeypatch, tmp_path):
    for module in (runtime_install, runtime_state):
        monkeypatch.setattr(module, "MOUNT_LIST", f"{tmp_path}/runtime.d/base.list")
    monkeypatch.setattr(runtime_state, "violations", lambda *_arguments: [])
    monkeypatch.setattr(kept_packages, "PACKAGES", records.PACKAGES)
    monkeypatch.setattr(systemd, "UNITS", f"{tmp_path}/units")
    monkeypatch.setattr(process, "which", lambda program: None if program == "dockerd" else program)
    monkeypatch.setattr(plugin_folders, "FOLDERS", (f"{tmp_path}/log/plugin", f"{tmp_path}/log/theirs"))
    monkeypatch.setattr(plugin_folders, "EXPORTER_LOGS", f"{tmp_path}/log/exporter")
    monkeypatch.setattr(plugin_folders, "RESET_FOLDER", f"{tmp_path}/restore/reset")
    return Node(tmp_path, containerd())


def test_the_runtime_comes_and_goes_and_leaves_nothing(node):
    node.install()
    found = node.read()
    assert (found.version, found.intact, found.mount_list.splitlines()) == ("7.0.0", True, MOUNTS)
    node.remove()
    assert [path for path in (node.folder.parent, node.mount_list.parent, node.root / "state") if path.exists()] == []


@pytest.mark.parametrize("can_exchange", [True, False])
def test_another_version_takes_its_place_and_other_files_stay(node, monkeypatch, can_exchange):
    node.install()
    (node.folder / "notes").touch()
    if not can_exchange:
        monkeypatch.setattr(runtime_install, "exchange", lambda _new, _old: False)
    node.install("7.3.0")
    assert (node.read().version, node.read().intact, (node.folder / "notes").exists()) == ("7.3.0", True, True)
    assert list(node.folder.parent.iterdir()) == [node.folder]


@pytest.mark.parametrize("name", ["ascend-docker-hook", runtime_state.INFO_FILE])
def test_a_lost_file_is_noticed_and_put_back(node, name):
    node.install()
    (node.folder / name).unlink()
    assert (node.read().version, node.read().intact) == ("7.0.0", False)
    node.install()
    assert node.read().intact


def test_a_mount_list_that_changes_during_the_run_is_not_overwritten(node):
    files.write(str(node.mount_list), b"/theirs")
    with pytest.raises(AscendError) as caught:
        runtime_install.install(str(node.folder), "7.0.0", None, MountList(None, "/ours", ["/ours"], []), "")
    assert (caught.value.changed_nothing, node.mount_list.read_text(), records.names()) == (True, "/theirs", [])


def test_removal_leaves_the_lines_that_someone_added_to_the_mount_list(node):
    node.install(lines=[*MOUNTS, "/theirs"], extra=["/extra"])
    node.remove()
    assert node.mount_list.read_text() == "/theirs"


def test_a_runtime_and_a_list_that_were_there_before_us_stay(node):
    files.write(str(node.containerd.binary), b"theirs")
    files.write(str(node.mount_list), "\n".join(MOUNTS).encode())
    node.install(extra=["/extra"])
    node.remove()
    assert (node.read().intact, node.mount_list.read_text().splitlines()) == (True, MOUNTS)


def run_under_the_default_handler(node):
    node.containerd.pods.append(("train", ""))
    bundle = node.root / "bundles/train"
    files.write(f"{bundle}/runtime", bytes(node.containerd.binary))
    (node.containerd.proc.add(30, "containerd-shim") / "cwd").symlink_to(bundle)


@pytest.mark.parametrize(
    ("use", "named"),
    [
        pytest.param(lambda node: node.containerd.converge(name="npu"), "npu", id="another handler"),
        pytest.param(lambda node: node.containerd.pods.append(("train", "ascend")), "vision/train", id="a Pod"),
        pytest.param(run_under_the_default_handler, "vision/train", id="a Pod with no class"),
    ],
)
def test_the_binary_stays_while_something_needs_it(node, use, named):
    node.install()
    use(node)
    with pytest.raises(AscendError, match=named):
        node.remove()
    assert (node.read().intact, node.mount_list.exists(), "runtime" in records.names()) == (True, True, True)


@pytest.mark.parametrize(("had_our_plugin", "left"), [(True, ["theirs"]), (False, ["plugin", "theirs"])])
def test_only_the_folders_that_our_plugin_made_are_removed(node, had_our_plugin, left):
    files.write(f"{node.root}/log/theirs/old.log", b"")
    node.install()
    files.write(f"{node.root}/log/plugin/new.log", b"")
    node.remove(had_our_plugin)
    assert files.list_folder(f"{node.root}/log") == left
