"""A snap's dockerd lists a runtime that it cannot see, so no container would start under it."""

import json
import sys

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._engine.choice import EnginePreference
from ansible_collections.npuops.ascend.plugins.module_utils._engine.docker import change, state
from ansible_collections.npuops.ascend.plugins.module_utils._engine.docker.config import DockerEditRecord
from ansible_collections.npuops.ascend.plugins.module_utils._engine.wanted import WantedHandler
from ansible_collections.npuops.ascend.plugins.module_utils._node import observed

SNAP = "snap.docker.dockerd.service"
RUNTIMES = {"ascend": {"path": sys.executable}}


@pytest.fixture
def set_up_earlier(dockerd):
    docker = dockerd(unit=SNAP, settings={"runtimes": RUNTIMES})
    docker.info["Runtimes"] = RUNTIMES
    state.record_of("ascend").save(DockerEditRecord(str(docker.config), None, has_runtime=True))
    return docker


def test_it_is_refused_before_any_change(dockerd):
    docker = dockerd(unit=SNAP)
    with pytest.raises(AscendError) as caught:
        change.converge(WantedHandler("ascend", sys.executable), force=True)
    assert (caught.value.changed_nothing, docker.reloads, docker.config.read_text()) == (True, 0, "{}")


def test_one_that_already_lists_the_runtime_is_a_problem_for_site_and_verify(set_up_earlier):
    found = observed.engine.__wrapped__("ascend", EnginePreference("docker", has_cluster=False))
    assert found.problem
    assert found.reading is None


def test_the_runtime_can_still_be_taken_out_of_it(set_up_earlier):
    assert change.converge(WantedHandler("ascend", sys.executable, present=False), force=False).reloaded
    assert json.loads(set_up_earlier.config.read_text()) == {}
