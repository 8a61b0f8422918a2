"""Rolling upgrades on five nodes, watched from the API server."""

import contextlib
import json
import re
import subprocess
import threading

import pytest
from lab import packages
from lab.host import wait_for
from lab.spec import NodeSpec
from lab.vendor import archives
from support.cluster_story import least_kubeconfig
from support.workloads import KEY_310P, KEY_910, budget, controller, pod

OLD, NEW, BAD, FIRMWARE = "24.1.0", "25.2.0", "25.3.rc1", "7.7.0.6.236"
OLD_FIRMWARE = "7.1.0.5.220"
MANAGED, STAGED = {"npu_driver_mode": "os_managed"}, {"npu_driver_mode": "precompiled"}
FLEET = (
    NodeSpec("busy", variables=MANAGED),
    NodeSpec("one", containerd="1.6", variables=MANAGED),
    NodeSpec("two", containerd="2", variables=MANAGED),
    NodeSpec("staged", "310p", variables=STAGED),
    NodeSpec("theirs", "310p", preinstalled=OLD),
)
LABEL = "npuops.ascend/upgrade"
CALLS = "/var/log/lab-installer-calls"
ANOTHER_BASTION = ("unshare", "--pid", "--fork", "--mount-proc")


class Watcher:
    """Every change of every Node, as the API server streams it."""

    def __init__(self, lab):
        template = '{.metadata.name},{.spec.unschedulable},{.metadata.labels.npuops\\.ascend/upgrade},{.status.conditions[?(@.type=="Ready")].status}{"\\n"}'
        command = lab.on_bastion("kubectl", "--cache-dir=", "get", "nodes", "--watch", f"--output=jsonpath={template}")
        self.process = subprocess.Popen(command, env=lab.environment(), stdout=subprocess.PIPE, text=True)
        self.phases, self.down, self.most_down, self.cordoned = {}, set(), 0, []
        self.on_phase = lambda name, phase: None
        self.reader = threading.Thread(target=self._read)
        self.reader.start()
        wait_for("the watch", lambda: len(self.phases) == len(FLEET))

    def _read(self):
        for line in self.process.stdout:
            name, cordoned, phase, ready = line.strip().split(",")
            if cordoned and name not in self.down:
                self.cordoned.append(name)
            is_down = cordoned or ready != "True" or phase not in ("", "done", "rolled-back")
            self.down = self.down | {name} if is_down else self.down - {name}
            self.most_down = max(self.most_down, len(self.down))
            self.phases[name] = phase
            self.on_phase(name, phase)


@pytest.fixture
def watcher(lab):
    started = Watcher(lab)
    yield started
    started.process.kill()
    started.reader.join()


def outcome(run):
    return {name: entry["state"] for name, entry in run.data("upgrade")["nodes"].items()}


def running_driver(node):
    return node.ssh("npu-smi -v").split()[-1]


@pytest.fixture(scope="module", autouse=True)
def training(lab, bastion, workloads):
    """A converged fleet with one busy node, and someone else's exporter that holds the driver, also from a sidecar."""
    bastion.must_play("site", npu_driver_version=OLD)
    exporter = pod("exporter", node="one", volumes=[{"name": "manager", "hostPath": {"path": "/dev/davinci_manager"}}])
    exporter["spec"]["containers"][0] |= {
        "command": ["sh", "-c", "sleep 999999 </dev/davinci_manager"],
        "volumeMounts": [{"name": "manager", "mountPath": "/dev/davinci_manager"}],
    }
    exporter["spec"]["initContainers"] = [
        exporter["spec"]["containers"][0] | {"name": "sidecar", "restartPolicy": "Always"}
    ]
    job = controller("Job", pod("pretrain", {KEY_910: 2}, node="busy", restartPolicy="Never"))
    workloads.create(controller("DaemonSet", exporter), job)
    workloads.running_of("exporter")
    return workloads.running_of("pretrain")[0]["metadata"]["name"]


def test_the_plan_names_each_nodes_state_and_changes_nothing(lab, bastion, nodes, watcher, tmp_path):
    nodes["two"].ssh("systemd-run --unit=stray lab-hardware job 3")
    run = bastion.must_play("upgrade", "--check", npu_driver_version=NEW)
    nodes["two"].ssh("systemctl stop stray")
    for said in (
        "Plan - 2 blocked, 1 idle, 2 busy",
        f"one - os_managed driver {OLD} to {NEW}.",
        "It runs Job/pretrain in default.",
        "It runs sleep (pid",
        "needs a reboot. Set ascend_allow_reboot",
        "To adopt it, set npu_driver_mode",
    ):
        assert said in run.text
    archives.driver(tmp_path, "310p", NEW)
    adoption = {"npu_driver_version": NEW, "ascend_packages_dir": str(tmp_path), **MANAGED}
    assert "There is no way back" in bastion.must_play("upgrade", "--check", "--limit", "theirs", **adoption).text
    unprovable = bastion.play("upgrade", "--limit", "one", npu_driver_version=NEW, npu_verify_probe_namespace="absent")
    assert "The probe Pod could not be created" in unprovable.text
    assert watcher.cordoned == []


def test_the_mark_of_a_run_that_changed_nothing_does_not_cordon_a_busy_node(bastion, nodes, watcher):
    mark = "/var/lib/npuops/ascend/upgrade.json"
    nodes["busy"].write(mark, json.dumps({"format": 1, "previous": {}, "touched": False}))
    assert outcome(bastion.play("upgrade", "--limit", "busy", npu_driver_version=NEW)) == {"busy": "deferred"}
    assert (watcher.cordoned, nodes["busy"].ssh(f"ls {mark} 2>/dev/null; true")) == ([], "")


def test_a_bad_package_stops_at_the_canary_which_is_rolled_back(lab, bastion, nodes, workloads, watcher):
    archives.driver(lab.packages, "910b", BAD)
    for name in ("one", "two"):
        nodes[name].ssh(f"lab-hardware fault build {BAD}")
    run = bastion.play("upgrade", "--limit", "one,two", npu_driver_version=BAD, ascend_upgrade_max_unavailable=2)
    assert run.status == 2
    assert outcome(run) == {"one": "rolled-back", "two": "deferred"}
    assert "implicit declaration" in run.text
    assert (watcher.cordoned, watcher.down, watcher.phases["one"]) == (["one"], set(), "rolled-back")
    assert running_driver(nodes["one"]) == OLD
    events = lab.cluster.kubectl("describe", "node", "one").partition("\nEvents:")[2]
    assert re.search(
        rf"Normal +AscendUpgradeStarted .* \S+@\S+ has cordoned it for an upgrade to driver .*{BAD}", events
    )
    assert re.search(r"Warning +AscendUpgradeEnded .* has ended an upgrade: rolled-back\. \S", events)
    assert (
        json.loads(lab.cluster.get("node", "one")["metadata"]["annotations"]["npuops.ascend/probe"])["versions"][
            "driver"
        ]
        == OLD
    )
    workloads.running_of("exporter")


@pytest.fixture
def two_is_cordoned(lab):
    lab.cluster.kubectl("cordon", "two")
    yield
    lab.cluster.kubectl("uncordon", "two")


def test_a_node_that_is_down_already_counts_against_the_limit(bastion, two_is_cordoned, watcher):
    run = bastion.play("upgrade", "--limit", "one", npu_driver_version=NEW)
    assert outcome(run) == {"one": "deferred"}
    assert "At most 1 of 5 NPU Nodes may be unavailable, and two is cordoned" in run.text
    assert watcher.cordoned == ["two"]


def test_a_mixed_fleet_is_upgraded_around_a_running_job(
    lab, bastion, nodes, workloads, two_is_cordoned, watcher, training
):
    life, boots = workloads.life(training), {name: node.boot_id() for name, node in nodes.items()}
    (lab.folder / "host_vars").mkdir()
    (lab.folder / "host_vars/theirs.json").write_text(json.dumps(MANAGED))
    wanted = {"npu_driver_version": NEW, "ascend_allow_reboot": True, "ascend_upgrade_max_unavailable": "40%"}
    run = bastion.play("upgrade", **wanted, ascend_kubeconfig=least_kubeconfig(lab, workloads))
    assert run.status == 2
    assert outcome(run) == dict.fromkeys(nodes, "upgraded") | {"busy": "deferred"}
    assert "No Pod has proved" not in run.text
    assert workloads.life(training) == life
    assert {name: running_driver(node) for name, node in nodes.items()} == dict.fromkeys(nodes, NEW) | {"busy": OLD}
    assert [name for name, node in nodes.items() if node.boot_id() != boots[name]] == ["staged"]
    assert (watcher.most_down, watcher.down) == (2, {"two"})
    assert nodes["staged"].ssh("cd /var/lib/npuops/ascend; ls bundles packages").split() == [
        "bundles:",
        NEW,
        "packages:",
    ]
    workloads.running_of("exporter")
    lab.cluster.kubectl("uncordon", "two")
    again = bastion.must_play("upgrade", **wanted, ascend_upgrade_allow_deferred=True)
    assert set(again.changed.values()) == {0}


@pytest.mark.extended
def test_a_disruption_budget_is_honoured_and_then_the_job_is_evicted(lab, bastion, nodes, workloads, watcher, training):
    workloads.create(budget("pretrain", minAvailable=1))
    life, wanted = (
        workloads.life(training),
        {"npu_driver_version": NEW, "ascend_upgrade_evict": "true", "ascend_upgrade_wait": 1},
    )
    run = bastion.play("upgrade", "--limit", "busy", **wanted)
    assert outcome(run) == {"busy": "deferred"}
    assert "The disruption budget pretrain" in run.text
    assert (workloads.life(training), watcher.down, watcher.phases["busy"]) == (life, set(), "")
    lab.cluster.kubectl("delete", "poddisruptionbudget", "pretrain")
    workloads.run(
        pod("notebook", {KEY_910: 1}, node="busy", volumes=[{"name": "scratch", "emptyDir": {}}]),
        pod("web", node="busy"),
    )
    web = workloads.life("web")
    run = bastion.play("upgrade", "--limit", "busy", **wanted)
    assert (outcome(run), workloads.life(training)) == ({"busy": "deferred"}, life)
    run = bastion.must_play("upgrade", "--limit", "busy", **wanted, ascend_allow_data_loss=True)
    assert "default/notebook has no controller" in run.text
    assert (running_driver(nodes["busy"]), workloads.life("web")) == (NEW, web)
    lab.cluster.kubectl("delete", "job/pretrain", "pod/web", "--wait=false")


@pytest.fixture
def start_from_new(bastion, nodes):
    """Brings the named nodes to the NEW driver. It runs no playbook if they have it, as they do after the tests above."""

    def upgrade(*names, **variables):
        if behind := [name for name in names if running_driver(nodes[name]) != NEW]:
            wanted = {"npu_driver_version": NEW, "ascend_allow_reboot": True, **variables}
            bastion.must_play("upgrade", "--limit", ",".join(behind), **wanted)

    return upgrade


def kill_in(phase, name, bastion, watcher, is_under_way=lambda: True, **wanted):
    started = bastion.start("upgrade", "--limit", name, **wanted)
    reached = threading.Event()
    watcher.on_phase = lambda *seen: seen == (name, phase) and reached.set()
    try:
        assert reached.wait(180), started.log.read_text()
        wait_for(f"the phase {phase} to be under way", is_under_way)
    finally:
        started.kill()
    assert watcher.phases[name] == phase


@pytest.mark.extended
def test_a_run_killed_in_each_phase_is_finished_by_the_next_also_on_another_bastion(
    lab, bastion, nodes, workloads, watcher, start_from_new
):
    start_from_new("one")
    node = nodes["one"]
    archives.firmware(lab.packages, "910b", FIRMWARE)
    archives.runtime(lab.packages, "26.0.1")
    node.ssh(f": >{CALLS}; : >/var/log/wtmp; lab-hardware fault slow-build 3")
    wanted = {
        "npu_driver_version": OLD,
        "npu_driver_firmware_version": FIRMWARE,
        "npu_runtime_version": "26.0.1",
        "ascend_allow_reboot": True,
    }
    boot = node.boot_id()
    under_way = {"driver": lambda: node.ssh("ls /run/lab-building"), "rebooting": lambda: node.boot_id() != boot}
    for phase in ("cordoned", "pausing", "runtime", "firmware", "driver", "rebooting", "verifying"):
        kill_in(phase, "one", bastion, watcher, under_way.get(phase, lambda: True), **wanted)
        assert watcher.down == {"one"}
        if phase == "pausing":
            assert "in mid-upgrade, so it is left alone" in bastion.play("site", "--limit", "one").text
    run = bastion.command(
        *ANOTHER_BASTION, "ansible-playbook", "npuops.ascend.upgrade", "-l", "one", "-e", json.dumps(wanted)
    )
    assert (run.status, outcome(run), watcher.down, watcher.phases["one"]) == (0, {"one": "upgraded"}, set(), "done")
    assert [line.split()[0] for line in node.read(CALLS).splitlines()] == ["firmware", "driver"]
    assert node.ssh("last reboot | grep -c ^reboot").strip() == "1"
    assert bastion.must_play("verify", "--limit", "one", **wanted).statuses == {"one": "pass"}
    workloads.running_of("exporter")
    assert [
        entry for entry in workloads.all() if entry["metadata"]["name"].startswith(("npuops-pause", "npu-probe"))
    ] == []


@pytest.mark.extended
def test_a_bundle_that_does_not_load_is_rolled_back_with_its_firmware_even_if_the_rollback_is_killed(
    lab, bastion, nodes, watcher, start_from_new
):
    start_from_new("staged")
    packages.bundle(lab.packages, "310p", BAD, built_for="5.10.0-other")
    nodes["staged"].ssh(f"sh /srv/packages/{archives.firmware(lab.packages, '310p', OLD_FIRMWARE).name} --full")
    archives.firmware(lab.packages, "310p", FIRMWARE)
    wanted = {"npu_driver_version": BAD, "npu_driver_firmware_version": FIRMWARE, "ascend_allow_reboot": True}
    kill_in("rolling-back", "staged", bastion, watcher, **wanted)
    run = bastion.play("upgrade", "--limit", "staged", **wanted)
    assert (outcome(run), watcher.down) == ({"staged": "rolled-back"}, set())
    assert running_driver(nodes["staged"]) == NEW
    assert OLD_FIRMWARE in nodes["staged"].ssh("npu-smi info -t board -i 2944")


@pytest.mark.extended
def test_a_node_that_cannot_go_back_stays_cordoned_with_the_reason_until_a_later_run_mends_it(
    lab, bastion, nodes, workloads, watcher, start_from_new
):
    start_from_new("theirs", **MANAGED)
    nodes["theirs"].ssh("lab-hardware fault build")
    run = bastion.play("upgrade", "--limit", "theirs", npu_driver_version=OLD, **MANAGED)
    assert (outcome(run), watcher.down, watcher.phases["theirs"]) == ({"theirs": "failed"}, {"theirs"}, "failed")
    workloads.create(pod("waiting", {KEY_310P: 1}, node="theirs"))
    (finding,) = bastion.must_play("explain", ascend_pod="default/waiting").data("explain")["findings"]
    assert finding["id"] == "upgrade"
    assert "Going back failed too" in finding["cause"]
    nodes["theirs"].ssh("lab-hardware heal")
    run = bastion.must_play("upgrade", "--limit", "theirs", npu_driver_version=NEW, ascend_allow_reboot=True, **STAGED)
    workloads.running("waiting")
    assert nodes["theirs"].ssh("findmnt --noheadings --output=TARGET /run/ascend/driver; npu-smi -v").split()[::3] == [
        "/run/ascend/driver",
        NEW,
    ]


@pytest.mark.extended
def test_chips_that_boot_long_after_the_node_is_ready_cause_no_rollback(lab, bastion, nodes):
    newer = "7.8.0.2.212"
    archives.firmware(lab.packages, "910b", newer)
    nodes["one"].ssh("lab-hardware fault slow-chips 25")
    run = bastion.play("upgrade", "--limit", "one", npu_driver_firmware_version=newer, ascend_allow_reboot=True)
    assert outcome(run) == {"one": "upgraded"}


@pytest.fixture
def idle_pair(lab, start_from_new):
    """busy and two run no job and have the NEW driver. Ask for it before `watcher`, which would count their upgrade."""
    lab.cluster.kubectl("delete", "job/pretrain", "--ignore-not-found", "--cascade=foreground")
    start_from_new("busy", "two")


@pytest.mark.extended
def test_two_runs_at_once_keep_the_limit_and_install_once(bastion, nodes, idle_pair, watcher):
    for name in ("busy", "two"):
        nodes[name].ssh(f": >{CALLS}")
    with contextlib.ExitStack() as stack:
        both = [bastion.start("upgrade", "--limit", order, npu_driver_version=OLD) for order in ("busy,two", "two")]
        for started in both:
            stack.callback(started.kill)
        assert [started.wait().status for started in both] == [0, 0]
    assert (watcher.most_down, watcher.down, sorted(watcher.cordoned)) == (1, set(), ["busy", "two"])
    assert [len(nodes[name].read(CALLS).splitlines()) for name in ("busy", "two")] == [1, 1]
