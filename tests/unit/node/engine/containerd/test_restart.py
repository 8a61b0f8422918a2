"""Write, restart, check and rollback as one operation, which the next run finishes if it is killed."""

import itertools

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd import change, checks
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd.journal import JOURNAL
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd.state import running_containerd
from ansible_collections.npuops.ascend.plugins.module_utils._system import files, records
from support.containerd_configs import SYSTEMD_RUNC, V2
from support.stand_in_containerd import PID, Killed

PENDING = f'[{V2}.registry.configs.hub.auth]\npassword = "hunter2"\n[{V2}]\nsandbox_image = "other:1"\n'


def append(node, text):
    node.config.write_text(node.config.read_text() + text)


def refusal(node, **wanted):
    before, restarts = node.files(), node.restarts
    with pytest.raises(AscendError) as caught:
        node.converge(**wanted)
    assert (caught.value.changed_nothing, node.files(), node.restarts) == (True, before, restarts)
    return caught.value


def kill_before_restart(node):
    def kill():
        node.before_restart = lambda: None
        raise Killed

    node.before_restart = kill
    with pytest.raises(Killed):
        node.converge()


def failing_checks(node):
    found = checks.handler(running_containerd("ascend").state(), "ascend", str(node.binary))
    return {check.id for check in found if check.is_bad}


def test_one_restart_serves_the_handler_and_one_takes_it_off(containerd):
    node = containerd()
    assert (node.converge(), node.converge(), node.restarts) == (True, False, 1)
    assert node.served()["ascend"]["options"] == {"BinaryName": str(node.binary), "SystemdCgroup": True}
    assert (node.converge(present=False), node.converge(present=False), node.restarts) == (True, False, 2)
    assert (node.config.read_text(), list(node.served()), records.names()) == (SYSTEMD_RUNC, ["runc"], [])


def test_a_run_killed_between_write_and_restart_is_finished_by_the_next(containerd):
    node = containerd()
    kill_before_restart(node)
    assert ("ascend" in node.config.read_text(), "ascend" in node.served()) == (True, False)
    node.check_mode = True
    assert (node.converge(), node.restarts) == (True, 0)
    node.check_mode = False
    assert (node.converge(), node.restarts, "ascend" in node.served(), JOURNAL.find()) == (True, 1, True, None)


def is_killed_at_sync(node, monkeypatch, number, present):
    """A write syncs its folder as its last step. Return False if the run ends with fewer."""
    count = itertools.count(1)

    def sync(_path):
        if next(count) == number:
            raise Killed

    with monkeypatch.context() as patch:
        patch.setattr(files, "sync", sync)
        try:
            node.converge(present=present)
        except Killed:
            return True
    return False


@pytest.mark.parametrize("present", [True, False], ids=["adding", "removing"])
def test_a_run_killed_after_any_write_is_finished_by_the_next_and_can_be_undone(containerd, monkeypatch, present):
    node, number = containerd(), 1
    node.converge(present=not present)
    while is_killed_at_sync(node, monkeypatch, number, present):
        node.converge(present=present)
        assert ("ascend" in node.served(), JOURNAL.find()) == (present, None)
        node.converge(present=False)
        assert (node.config.read_text(), records.names()) == (SYSTEMD_RUNC, [])
        node.converge(present=not present)
        number += 1
    assert number > 2


def test_a_killed_runs_restart_does_not_load_what_someone_has_written_since(containerd):
    node = containerd()
    kill_before_restart(node)
    append(node, PENDING)
    refusal(node)
    assert JOURNAL.find() is None


def test_a_run_killed_in_its_rollback_gets_containerd_up_again(containerd):
    node = containerd()
    node.judge_start = lambda settings: "broken" if "ascend" in node.handlers(settings)["runtimes"] else ""

    def kill_the_second():
        if node.restarts == 1:
            node.before_restart = lambda: None
            raise Killed

    node.before_restart = kill_the_second
    with pytest.raises(Killed):
        node.converge()
    assert node.served() == {}
    change.finish_pending()
    assert (list(node.served()), node.config.read_text(), JOURNAL.find()) == (["runc"], SYSTEMD_RUNC, None)


@pytest.mark.parametrize("recovers", [True, False])
def test_a_failed_restart_is_rolled_back_with_the_daemons_own_words(containerd, recovers):
    node = containerd()
    node.judge_start = lambda _settings: "" if recovers and node.restarts > 1 else "no /etc/spec.json, token = hunter2"
    with pytest.raises(AscendError) as caught:
        node.converge()
    assert ("/etc/spec.json" in caught.value.detail, "hunter2" in str(caught.value)) == (True, False)
    assert ("STILL NOT HEALTHY" in caught.value.impact_message, "runc" in node.served()) == (not recovers, recovers)
    assert (node.config.read_text(), node.restarts, JOURNAL.find()) == (SYSTEMD_RUNC, 2, None)


def test_a_restart_that_does_not_serve_the_handler_is_rolled_back(containerd, monkeypatch):
    node = containerd()
    monkeypatch.setattr(node, "restart", lambda: None)
    with pytest.raises(AscendError) as caught:
        node.converge()
    assert (caught.value.changed_nothing, node.config.read_text(), JOURNAL.find()) == (False, SYSTEMD_RUNC, None)


def replace_program(node):
    """As a package's upgrade does, before it restarts the daemon."""
    running = node.program.with_name("containerd (deleted)")
    node.program.rename(running)
    node.program.write_text("newer")
    node.program.chmod(0o755)
    link = node.proc.folder / f"{PID}/exe"
    link.unlink()
    link.symlink_to(running)


HAZARDS = {
    "sandbox_image": lambda node: append(node, PENDING),
    "oom_score": lambda node: node.config.write_text(f"oom_score = 7\n{SYSTEMD_RUNC}"),
    "files/containerd": replace_program,
    "KillMode=mixed": lambda node: node.unit.update(KillMode="mixed"),
    "docker.service": lambda node: node.unit.update(RequiredBy="docker.service"),
    "containerd.service": lambda node: node.unit.update(
        ExecStart=f"{{ path={node.program} ; argv[]=containerd --config=/other.toml ; ignore_errors=no }}"
    ),
}


@pytest.mark.parametrize("named", HAZARDS)
def test_a_restart_that_would_do_more_is_refused_unless_forced(containerd, named):
    node = containerd()
    HAZARDS[named](node)
    error = refusal(node)
    assert (named in error.detail, "hunter2" in str(error)) == (True, False)
    assert (node.converge(force=True), "ascend" in node.served()) == (True, True)


def test_a_hazard_that_comes_after_the_trial_is_refused_too(containerd):
    node = containerd()
    node.before_commit = lambda: node.unit.update(KillMode="mixed")
    refusal(node)


def test_after_our_own_restart_any_pending_change_is_known(containerd):
    node = containerd(f"oom_score = 7\n{SYSTEMD_RUNC}")
    node.converge(force=True)
    text = node.config.read_text()
    node.config.write_text(text.replace("oom_score = 7\n", ""))
    refusal(node, present=False)
    node.config.write_text(text)
    assert node.converge(present=False)


def test_a_daemon_whose_cri_is_already_broken_is_left_alone(containerd):
    node = containerd()
    node.failure = "mirrors cannot be set"
    assert node.failure in refusal(node).detail


def test_a_file_that_changes_meanwhile_is_not_overwritten(containerd):
    node = containerd()
    node.before_commit = lambda: append(node, "# theirs\n")
    with pytest.raises(AscendError) as caught:
        node.converge()
    assert (caught.value.changed_nothing, node.config.read_text(), node.restarts) == (
        True,
        SYSTEMD_RUNC + "# theirs\n",
        0,
    )


def test_the_kubelets_own_containerd_gets_a_handler_with_the_kubelets_cgroup_driver(containerd, proc):
    node = containerd("version = 2\n")
    node.socket = "/run/second.sock"
    refusal(node)
    proc.add(7, "kubelet", f"--container-runtime-endpoint=unix://{node.socket}", "--cgroup-driver=systemd")
    node.converge()
    assert node.served()["ascend"]["options"]["SystemdCgroup"] is True


@pytest.mark.parametrize(
    ("is_restarted", "failing"), [(False, {"containerd.config"}), (True, {"containerd.config", "containerd.handler"})]
)
def test_an_erased_handler_is_noticed_and_put_back(containerd, is_restarted, failing):
    node = containerd()
    node.converge()
    node.config.write_text(SYSTEMD_RUNC)
    if is_restarted:
        node.restart()
    restarts = node.restarts
    assert failing_checks(node) == failing
    node.converge()
    assert (failing_checks(node), node.restarts - restarts) == (set(), int(is_restarted))


@pytest.mark.parametrize("is_replaced", [False, True])
def test_containerds_program_is_started_for_its_version_only_once_it_has_been_replaced(containerd, is_replaced):
    node = containerd()
    if is_replaced:
        replace_program(node)
    assert running_containerd("ascend").state().version == "1.7.27"
    assert any("--version" in argv for argv, _env in node.programs) == is_replaced


def test_a_dump_runs_with_a_slower_garbage_collector(containerd):
    node = containerd()
    running_containerd("ascend")
    assert [env for argv, env in node.programs if "dump" in argv] == [{"GOGC": "400"}]
