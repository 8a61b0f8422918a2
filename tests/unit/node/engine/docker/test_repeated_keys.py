"""Docker starts on a daemon.json that has a key twice. The last value counts, and two objects are merged."""

import json
import sys

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._engine.docker import change, checks, config, daemon, state
from ansible_collections.npuops.ascend.plugins.module_utils._engine.wanted import WantedHandler

WANTED = WantedHandler("ascend", sys.executable)
OURS = {"ascend": {"path": WANTED.binary}}
TWICE = '"log-level": "warn", "log-level": "info"'


def test_the_file_is_read_as_docker_reads_it():
    content = b'{"dns": ["a"], "runtimes": {"x": {"path": "/x"}}, "dns": ["b"], "runtimes": {"y": {"path": "/y"}}}'
    assert config.parse("daemon.json", content) == {
        "dns": ["b"],
        "runtimes": {"x": {"path": "/x"}, "y": {"path": "/y"}},
    }


def test_a_host_that_has_the_runtime_passes_and_is_left_alone(dockerd):
    docker = dockerd()
    docker.config.write_text(f'{{{TWICE}, "runtimes": {json.dumps(OURS)}}}')
    docker.info["Runtimes"] = OURS
    found = checks.runtime(state.read(daemon.find(), docker.info, "ascend"), "ascend", WANTED.binary, False)
    assert {check.status for check in found} == {"pass"}
    assert not change.converge(WANTED, force=False).changed


def test_an_edit_that_would_drop_one_of_the_lines_is_refused_for_that_reason(dockerd):
    docker = dockerd()
    docker.config.write_text(f"{{{TWICE}}}")
    with pytest.raises(AscendError, match="'log-level' twice") as caught:
        change.converge(WANTED, force=False)
    assert "fail" not in str(caught.value)
    assert (docker.reloads, docker.config.read_text()) == (0, f"{{{TWICE}}}")
