"""Adding the runtime to a running Docker and taking it out, with a reload and never a restart."""

import sys

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base import wire
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._engine.docker import change, checks, daemon, state
from ansible_collections.npuops.ascend.plugins.module_utils._engine.interface import EngineState
from ansible_collections.npuops.ascend.plugins.module_utils._engine.wanted import WantedHandler
from ansible_collections.npuops.ascend.plugins.module_utils._system import files, records
from ansible_collections.npuops.ascend.plugins.plugin_utils._engine.docker import runtime as docker_runtime
from ansible_collections.npuops.ascend.plugins.plugin_utils._engine.docker.manager import DockerManager
from support.inspections import NODE, but
from support.memory_host import MemoryHost

WANTED = WantedHandler("ascend", sys.executable)
ABSENT = but(WANTED, present=False)
NVIDIA = {"nvidia": {"path": "/bin/true"}}
OTHERS = '{\n\t"runtimes": {"nvidia": {"path": "/bin/true"}},\n\t"data-root": "/caf\u00e9"\n}'.encode()


@pytest.fixture
def make_host(tmp_path):
    operations = {function: function for function in (change.dry_run, change.converge)}
    return lambda **variables: MemoryHost(tmp_path, operations, **variables)


@pytest.fixture
def converge(make_host):
    def run(wanted=WANTED, check_mode=False):
        host = make_host()
        host.check_mode = check_mode
        docker_runtime.converge(host, wanted, force=False)
        return host

    return run


@pytest.fixture
def refusal(converge):
    def run(docker, wanted=WANTED):
        before = docker.config.read_bytes(), docker.reloads, records.names()
        with pytest.raises(AscendError) as caught:
            converge(wanted)
        assert (caught.value.changed_nothing, (docker.config.read_bytes(), docker.reloads, records.names())) == (
            True,
            before,
        )
        return caught.value

    return run


def read(docker):
    return state.read(daemon.find(), docker.info, "ascend")


@pytest.mark.parametrize(
    ("original", "theirs"), [(None, {}), (b"", {}), (OTHERS, NVIDIA)], ids=["absent", "empty", "others"]
)
def test_the_edit_adds_only_our_keys_and_removal_gives_back_the_original(dockerd, converge, original, theirs):
    docker, default = dockerd(), but(WANTED, default=True)
    docker.config.unlink()
    if original is not None:
        docker.config.write_bytes(original)
    docker.info["Runtimes"] = theirs
    assert (converge(default, check_mode=True).changed, docker.reloads) == (True, 0)
    assert (converge(default).changed, converge(default).changed, docker.reloads) == (True, False, 1)
    assert (set(docker.info["Runtimes"]), docker.info["DefaultRuntime"]) == ({*theirs, "ascend"}, "ascend")
    assert converge(ABSENT).changed
    assert (docker.info["Runtimes"], docker.info["DefaultRuntime"]) == (theirs, "runc")
    assert (files.read_bytes(str(docker.config)), records.names()) == (original, [])


@pytest.mark.parametrize(
    ("text", "found", "named"),
    [
        pytest.param('{"proxy": "http://u:hunter2@p",\n}', {}, "line", id="broken"),
        pytest.param('{"labels": ["rack=7"]}', {}, "labels", id="a pending change"),
        pytest.param('{"no-such": 1}', {"invalid": "unknown: no-such"}, "no-such", id="an unknown key"),
        pytest.param(
            "{}", {"unit_text": "ExecStart=dockerd --add-runtime a=/a"}, "--add-runtime", id="the next start's flag"
        ),
    ],
)
def test_a_file_that_docker_must_not_load_is_left_as_it_is(dockerd, refusal, text, found, named):
    docker = dockerd()
    docker.config.write_text(text)
    vars(docker).update(found)
    reason = str(refusal(docker))
    assert (named in reason, "hunter2" in reason) == (True, False)


@pytest.mark.parametrize(
    "changes", [{"name": "runc"}, {"name": "A b"}, {"binary": "runtime"}, {"binary": "/no/such"}], ids=str
)
def test_a_runtime_that_could_not_work_is_refused(dockerd, refusal, changes):
    refusal(dockerd(), but(WANTED, changes))


def test_a_reload_that_docker_refuses_is_rolled_back(dockerd, converge):
    docker = dockerd(settings={"iptables": False})
    before, docker.refusal = docker.config.read_bytes(), "iptables is a flag too; proxy http://u:hunter2@p"
    with pytest.raises(AscendError, match="iptables") as caught:
        converge()
    assert ("hunter2" in str(caught.value), docker.config.read_bytes(), records.names()) == (False, before, [])


def test_the_runtime_stays_while_a_container_runs_under_it(dockerd, converge, refusal):
    docker = dockerd()
    converge()
    settings = {"Privileged": False, "Runtime": "ascend"}
    docker.containers = [{"Id": "1", "Name": "/job-7", "State": {"Pid": 0}, "HostConfig": settings, "Config": {}}]
    assert "job-7" in refusal(docker, ABSENT).detail


def test_someone_elses_runtime_of_that_name_stays(dockerd, converge):
    docker = dockerd(settings={"runtimes": {"ascend": {"path": "/theirs"}}})
    host = converge(ABSENT)
    assert (host.changed, len(host.warnings), docker.reloads) == (False, 1, 0)


@pytest.mark.parametrize(
    ("damage", "has_cluster", "failing"),
    [
        pytest.param(lambda docker: None, False, set(), id="none"),
        pytest.param(lambda docker: None, True, {"docker.runtime"}, id="not the default of a cluster's node"),
        pytest.param(lambda docker: docker.config.write_text("{}"), False, {"docker.config"}, id="erased"),
        pytest.param(lambda docker: docker.config.write_text("{"), False, {"docker.config"}, id="broken"),
        pytest.param(lambda docker: docker.info.update(Runtimes={}), False, {"docker.runtime"}, id="not served"),
    ],
)
def test_what_fails_a_check_is_also_work_for_site(dockerd, converge, make_host, damage, has_cluster, failing):
    docker = dockerd()
    converge()
    damage(docker)
    found = read(docker)
    assert {
        check.id for check in checks.runtime(found, "ascend", WANTED.binary, has_cluster) if check.is_bad
    } == failing
    paths = {name: dict.fromkeys(getattr(found, name), NODE.runtime.binary) for name in ("served", "on_disk")}
    node = but(NODE, engine=EngineState("docker", wire.dump(but(found, paths))))
    assert DockerManager().is_converged(make_host(ascend_kubernetes=has_cluster), node) == (not failing)


def test_in_a_cluster_the_runtime_becomes_dockers_default_only_with_the_opt_in(dockerd, make_host):
    node = but(NODE, engine=EngineState("docker", wire.dump(read(dockerd()))))
    with pytest.raises(AscendError, match="npu_runtime_default"):
        DockerManager().plan(make_host(), node)
    host = make_host(npu_runtime_default=True)
    DockerManager().plan(host, node)
    assert host.trips == [["dry_run"]]
