"""The link that leads device plugins to the socket of a kubelet whose root was moved."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._engine import pod_resources
from ansible_collections.npuops.ascend.plugins.module_utils._system import files, records
from ansible_collections.npuops.ascend.plugins.plugin_utils._engine import kubelet
from support.memory_host import MemoryHost


@pytest.fixture
def usual(proc, monkeypatch, tmp_path):
    monkeypatch.setattr(records, "FOLDER", f"{tmp_path}/state/records")
    monkeypatch.setattr(records, "PACKAGES", f"{tmp_path}/state/records/packages")
    monkeypatch.setattr(pod_resources, "USUAL", f"{tmp_path}/usual")
    files.write(f"{tmp_path}/usual/kubelet.sock", b"stale")
    files.write(f"{tmp_path}/moved/pod-resources/kubelet.sock", b"live")
    proc.add(7, "kubelet", f"--root-dir={tmp_path}/moved")
    return tmp_path / "usual"


@pytest.fixture
def host(tmp_path):
    return MemoryHost(tmp_path, {function: function for function in (pod_resources.link, pod_resources.unlink)})


def test_the_link_replaces_a_stale_socket_and_is_removed_again(usual, host):
    kubelet.link(host, pod_resources.folder_to_link())
    assert ((usual / "kubelet.sock").read_text(), pod_resources.folder_to_link()) == ("live", "")
    kubelet.unlink(host, records.names())
    assert (usual.is_symlink(), records.names()) == (False, [])


def test_a_folder_with_other_files_is_not_replaced(usual):
    (usual / "theirs").touch()
    with pytest.raises(AscendError) as caught:
        pod_resources.link()
    assert (caught.value.changed_nothing, (usual / "theirs").exists()) == (True, True)


def test_a_link_that_someone_has_pointed_elsewhere_stays(usual):
    pod_resources.link()
    usual.unlink()
    usual.symlink_to("elsewhere")
    pod_resources.unlink()
    assert usual.is_symlink()
