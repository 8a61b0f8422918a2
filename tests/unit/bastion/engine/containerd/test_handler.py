"""When containerd is restarted, and in which order across nodes."""

import fcntl
from dataclasses import replace

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Code, NodeUnreachable
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd import change
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd.change import ConfigFiles, Trial
from ansible_collections.npuops.ascend.plugins.module_utils._engine.wanted import WantedHandler
from ansible_collections.npuops.ascend.plugins.plugin_utils._engine.containerd import handler
from ansible_collections.npuops.ascend.plugins.plugin_utils._engine.containerd.handler import ApplyOptions
from support.inspections import BINARY, CONTAINERD, but, handlers

WANTED = WantedHandler("ascend", BINARY)
CONFIG = b"""version = 2
[plugins."io.containerd.grpc.v1.cri".registry.configs."hub".auth]
password = "hunter2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
"""
CONVERGED = ConfigFiles(CONTAINERD, [CONTAINERD.config], {CONTAINERD.config: CONFIG}, [], {}, None, binary_exists=True)
BARE = but(CONVERGED, state={"on_disk": handlers(binary=""), "served": handlers(binary="")})
SOUND = Trial(handlers(), side_effects=[], hazards=[])
HAZARDOUS = but(SOUND, hazards=["KillMode=mixed"])


@pytest.fixture
def node(make_host):
    def make(name="npu-1", files=BARE, trial=SOUND, commit=None):
        return make_host({change.read: files, change.trial: trial, change.commit: commit}, name=name)

    return make


def converge(host, wanted=WANTED, **method):
    return handler.converge(host, wanted, ApplyOptions(**method))


def has_committed(host):
    return ["commit"] in host.trips


@pytest.mark.parametrize(
    ("files", "trial", "method", "commits", "restarts"),
    [
        pytest.param(CONVERGED, HAZARDOUS, {}, False, False, id="converged"),
        pytest.param(BARE, SOUND, {}, True, True, id="bare"),
        pytest.param(BARE, SOUND, {"restart": False}, True, False, id="an image"),
        pytest.param(BARE, HAZARDOUS, {"force_restart": True}, True, True, id="forced"),
        pytest.param(
            but(BARE, state={"served": handlers()}), HAZARDOUS, {}, True, False, id="erased, and still served"
        ),
        pytest.param(but(BARE, state={"on_disk": handlers()}), SOUND, {}, True, True, id="written, and not yet served"),
    ],
)
def test_containerd_restarts_only_to_load_the_handler(node, files, trial, method, commits, restarts):
    host = node(files=files, trial=trial)
    assert converge(host, **method)["restarted"] is restarts
    assert (has_committed(host), host.changed) == (commits, commits)


@pytest.mark.parametrize(
    ("answers", "wanted", "sign"),
    [
        ({"trial": HAZARDOUS}, WANTED, "force_restart"),
        ({"trial": but(SOUND, side_effects=["snapshotter"])}, WANTED, "also change snapshotter"),
        ({"trial": but(SOUND, handlers=handlers(binary=""))}, WANTED, "ignores the handler"),
        ({"trial": but(SOUND, handlers=handlers(default="gone"))}, WANTED, "left undefined"),
        ({"trial": AscendError("Unknown key.", code=Code.CONFIG_REJECTED)}, WANTED, "cannot be added safely"),
        ({"files": but(BARE, binary_exists=False)}, WANTED, "not an executable file"),
        ({}, but(WANTED, default=True), "another file decides"),
        ({}, but(WANTED, name="Ascend_910"), "lower-case"),
        ({}, but(WANTED, binary="runtime"), "absolute path"),
    ],
)
def test_what_is_refused_before_any_change(node, answers, wanted, sign):
    host = node(**answers)
    with pytest.raises(AscendError, match=sign) as refusal:
        converge(host, wanted)
    assert (refusal.value.changed_nothing, has_committed(host), host.changed) == (True, False, False)


def test_check_mode_shows_the_handler_and_no_password_and_commits_nothing(node):
    host = node()
    host.check_mode = True
    assert converge(host)["restarted"]
    ((_path, before, after),) = host.diffs
    assert (BINARY in after, "hunter2" in before + after, has_committed(host)) == (True, False, False)


def test_someone_elses_handler_stays(node):
    host = node(files=CONVERGED)
    converge(host, but(WANTED, present=False))
    assert not has_committed(host)
    assert "so it stays" in host.warnings[0]


def test_a_killed_runs_change_is_finished_first(node):
    host = node(files=lambda **_arguments: CONVERGED if ["finish_pending"] in host.trips else None)
    host.node[change.finish_pending] = None
    assert converge(host)["restarted"]
    assert (host.trips, host.changed) == ([["read"], ["finish_pending"], ["read"]], True)


def is_held(lock, store):
    with lock.path(store, "", "lock").open("w") as handle:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@pytest.mark.parametrize("is_server", [False, True])
def test_servers_of_k3s_and_rke2_restart_singly_also_after_the_first(node, is_server):
    alone = []
    converge(node("first"))
    trial = but(SOUND, restarts_server=is_server)
    host = node(trial=trial, commit=lambda **_arguments: alone.append(is_held(handler.SERVER, host.store)))
    converge(host)
    assert alone == [is_server]


def test_nodes_restart_alone_until_one_restart_has_worked(node):
    alone = []

    def commit(**_arguments):
        alone.append(is_held(handler.RESTART_WORKED, hosts[0].store))

    hosts = [node(name, commit=commit) for name in ("npu-1", "npu-2", "npu-3")]
    with pytest.raises(AscendError):
        converge(node("refusing", commit=AscendError("The file changed meanwhile.")))
    for host in hosts:
        converge(host)
    assert alone == [True, False, False]


@pytest.mark.parametrize("after_a_success", [False, True])
@pytest.mark.parametrize(
    "failure", [AscendError("It did not come up.", impact="It was restored."), NodeUnreachable("Broken pipe")]
)
def test_no_node_restarts_after_one_has_failed(node, failure, after_a_success):
    if after_a_success:
        converge(node("first"))
    with pytest.raises(type(failure)):
        converge(node("broken", commit=failure))
    for host in (node("npu-2"), node("npu-3")):
        with pytest.raises(AscendError, match="failed on broken"):
            converge(host)
        assert not has_committed(host)
    assert not converge(node("npu-4", files=CONVERGED))["restarted"]


@pytest.mark.parametrize("version", ["1.4.13", "1.5.18"])
def test_an_older_containerd_is_refused_before_any_restart(node, version):
    host = node(files=but(BARE, state={"version": version}))
    with pytest.raises(AscendError, match=r"Install containerd 1\.6 or later"):
        converge(host)
    assert not has_committed(host)


@pytest.mark.parametrize(
    ("kubernetes", "has_base"),
    [("1.23.17", False), ("1.24.16", False), ("1.24.17", True), ("1.27.4", False), ("1.27.5", True), ("1.28.0", True)],
)
def test_a_k3s_in_any_folder_is_given_a_template_only_if_it_can_render_it(node, kubernetes, has_base):
    path = "/data/cluster/agent/etc/containerd/config.toml"
    state = {"config": path, "kubernetes_version": kubernetes}
    host = node(files=replace(but(BARE, state=state), order=[path], contents={path: CONFIG}))
    if has_base:
        assert converge(host)["path"] == f"{path}.tmpl"
    else:
        with pytest.raises(AscendError, match="has no base template"):
            converge(host)
