"""Reading a container's CANN from the host. The container decides what its files are."""

import os

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips import cann
from ansible_collections.npuops.ascend.plugins.module_utils._chips.cann import CannUser
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage
from ansible_collections.npuops.ascend.plugins.module_utils._engine.cri import Sandbox
from ansible_collections.npuops.ascend.plugins.module_utils._system import procfs
from ansible_collections.npuops.ascend.plugins.module_utils._system.holders import Holder
from support.temporary_root import write

INFO = f"{os.uname().machine}-linux/ascend_toolkit_install.info"
IN_POD = Usage(
    holders=[Holder(pid, "python", [0], "uid", "c") for pid in (7, 7)],
    sandboxes=[Sandbox("vision", "train-0", "uid", "ascend", "")],
)


def info(version):
    return f"package_name=Ascend-cann-toolkit\nversion={version}\ninnerversion=V100R001C22B220\n"


@pytest.fixture
def ascend(tmp_path, monkeypatch):
    """The container's /usr/local/Ascend."""
    monkeypatch.setattr(procfs, "folder_of", lambda pid: f"{tmp_path}/{pid}")
    folder = tmp_path / "7/root/usr/local/Ascend"
    folder.mkdir(parents=True)
    return folder


@pytest.mark.parametrize(
    ("real", "link", "target"),
    [
        ("ascend-toolkit/8.2.RC1", "ascend-toolkit/latest", "8.2.RC1"),
        ("ascend-toolkit/8.2.RC1", "ascend-toolkit/latest", "../ascend-toolkit/./8.2.RC1/"),
        ("cann-8.2.RC1", "cann", "/usr/local/Ascend/cann-8.2.RC1"),
    ],
)
def test_the_version_is_found_through_the_containers_own_links(ascend, real, link, target):
    write(ascend / real / INFO, info("8.2.RC1"))
    (ascend / link).symlink_to(target)
    assert cann.users(IN_POD) == [CannUser("vision/train-0", "8.2.RC1", "uid")]


def test_a_plain_container_is_named_and_a_process_of_the_host_is_not_judged(ascend):
    write(ascend / "cann" / INFO, info("9.0.0"))
    holders = [Holder(7, "python", [0], "", "c", "vllm"), Holder(7, "python", [1], "", "")]
    assert cann.users(Usage(holders=holders)) == [CannUser("the container vllm", "9.0.0")]


@pytest.mark.parametrize("target", ["{host}", "../../../../../host", "cann"], ids=["absolute", "climbing", "a loop"])
def test_no_link_leads_to_a_file_of_the_host(ascend, tmp_path, target):
    write(tmp_path / "host" / INFO, info("9.0.0"))
    (ascend / "cann").symlink_to(target.format(host=tmp_path / "host"))
    assert cann.users(IN_POD) == []


def test_a_pipe_in_the_files_place_is_not_waited_for(ascend):
    (ascend / "cann" / INFO).parent.mkdir(parents=True)
    os.mkfifo(ascend / "cann" / INFO)
    assert cann.users(IN_POD) == []


@pytest.mark.parametrize("version", ["", "{{ lookup('env', 'HOME') }}", "9.0 `reboot`", "9" + ".0" * 100])
def test_only_a_version_is_taken_from_the_file(ascend, version):
    write(ascend / "cann" / INFO, info(version))
    assert cann.users(IN_POD) == []


def test_a_process_that_has_ended_is_left_out(ascend):
    assert cann.users(Usage(holders=[Holder(8, "python", [0], "uid", "c")])) == []
