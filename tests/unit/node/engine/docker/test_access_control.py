"""A reload replaces Docker's authorization plugins with the file's list, and forgets those that flags gave."""

import sys

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import WARN
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._engine.docker import change, checks, daemon, state
from ansible_collections.npuops.ascend.plugins.module_utils._engine.docker.config import DockerEditRecord
from ansible_collections.npuops.ascend.plugins.module_utils._engine.wanted import WantedHandler

WANTED = WantedHandler("ascend", sys.executable)


def assert_refused(docker, wanted, force):
    before = docker.config.read_text()
    with pytest.raises(AscendError) as caught:
        change.converge(wanted, force)
    assert (caught.value.changed_nothing, docker.reloads, docker.config.read_text()) == (True, 0, before)


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize("flags", [["--authorization-plugin=opa"], ["--authorization-plugin", "opa"]])
def test_a_daemon_whose_plugin_comes_from_a_flag_is_never_reloaded(dockerd, flags, force):
    assert_refused(dockerd(*flags, plugins=["opa"]), WANTED, force)


def test_nor_is_it_reloaded_to_take_the_runtime_out(dockerd):
    runtimes = {"ascend": {"path": WANTED.binary}}
    docker = dockerd("--authorization-plugin=opa", plugins=["opa"], settings={"runtimes": runtimes})
    docker.info["Runtimes"] = runtimes
    state.record_of("ascend").save(DockerEditRecord(str(docker.config), None, has_runtime=True))
    assert_refused(docker, WantedHandler("ascend", WANTED.binary, present=False), force=True)


def test_a_plugin_that_someone_took_out_of_the_file_is_a_pending_change(dockerd):
    docker = dockerd(plugins=["opa"])
    assert_refused(docker, WANTED, force=False)
    assert change.converge(WANTED, force=True).reloaded


def test_a_plugin_that_the_file_has_stops_nothing(dockerd):
    docker = dockerd(plugins=["opa"], settings={"authorization-plugins": ["opa"]})
    assert change.converge(WANTED, force=False).reloaded
    assert docker.reloads == 1


@pytest.mark.parametrize(
    ("flags", "started", "expected"),
    [
        pytest.param(["--authorization-plugin=opa"], 0, [WARN], id="reloaded since its start"),
        pytest.param(["--authorization-plugin=opa"], 2**40, [], id="restarted since"),
        pytest.param([], 0, [], id="no flag"),
    ],
)
def test_verify_tells_of_access_control_that_an_earlier_release_turned_off(
    dockerd, monkeypatch, flags, started, expected
):
    docker = dockerd(*flags)
    state.record_of("ascend").save(DockerEditRecord(str(docker.config), None, has_runtime=True))
    monkeypatch.setattr(change.procfs, "started_at", lambda _pid: started)
    found = checks.runtime(state.read(daemon.find(), docker.info, "ascend"), "ascend", WANTED.binary, False)
    assert [check.status for check in found if check.id == "docker.authorization"] == expected
