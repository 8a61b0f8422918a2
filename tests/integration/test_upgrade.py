"""Rolling upgrades on four nodes that run npu-exporter, watched from the API server."""

import json
import re
import subprocess
import threading

import pytest
from lab import images, packages
from lab.host import wait_for
from lab.spec import NodeSpec
from lab.vendor import archives
from support.bastion import Started
from support.cluster_story import least_kubeconfig
from support.exporters import named_pods
from support.workloads import KEY_310P, KEY_910, budget, controller, pod, refuse

OLD, NEW, BAD, FIRMWARE = "24.1.0", "25.2.0", "25.3.rc1", "7.7.0.6.236"
OLD_FIRMWARE = "7.1.0.5.220"
MANAGED, STAGED = {"npu_driver_mode": "os_managed"}, {"npu_driver_mode": "precompiled"}
# The lab's network enforces no NetworkPolicy.
EXPORTER = {"npu_cluster_exporter_image": images.EXPORTER, "npu_cluster_exporter_allow_open": True}
FLEET = (
    NodeSpec("busy", containerd="2", variables=MANAGED | EXPORTER),
    NodeSpec("one", containerd="1.6", variables=MANAGED | EXPORTER),
    NodeSpec("staged", "310p", variables=STAGED | EXPORTER),
    NodeSpec("theirs", "310p", preinstalled=OLD, variables=EXPORTER),
)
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


def monitor(node):
    """Someone else's DaemonSet that holds the driver, also from a sidecar.

    Its mounts have no type, so a Pod that starts while the driver is away makes folders in their place.
    """
    paths = {"manager": "/dev/davinci_manager", "driver": "/usr/local/Ascend/driver"}
    volumes = [{"name": name, "hostPath": {"path": path}} for name, path in paths.items()]
    template = pod(f"monitor-{node}", node=node, volumes=volumes, tolerations=[{"operator": "Exists"}])
    (container,) = template["spec"]["containers"]
    container["command"] = ["sh", "-c", "exec sleep 999999 </dev/davinci_manager"]
    container["volumeMounts"] = [{"name": name, "mountPath": path} for name, path in paths.items()]
    template["spec"]["initContainers"] = [container | {"name": "sidecar", "restartPolicy": "Always"}]
    return controller("DaemonSet", template)


@pytest.fixture(scope="module")
def least_rights(lab, workloads):
    return {"ascend_kubeconfig": least_kubeconfig(lab, workloads)}


@pytest.fixture(scope="module")
def converged(bastion, least_rights):
    return bastion.must_play("site", npu_driver_version=OLD, **least_rights)


@pytest.fixture(scope="module", autouse=True)
def training(workloads, converged):
    """The Pod of a job on `busy`. Two nodes have a monitor, and a policy refuses invalid image names, as Kyverno does."""
    valid_images = "object.spec.containers.all(c, c.image.matches('^[a-z0-9./:@_-]+(:[A-Za-z0-9._-]+)?$'))"
    job = controller("Job", pod("pretrain", {KEY_910: 2}, node="busy", restartPolicy="Never"))
    workloads.create(monitor("one"), monitor("busy"), job, *refuse("pods", valid_images, resources=["pods"]))
    for name in ("monitor-one", "monitor-busy"):
        workloads.running_of(name)
    return workloads.running_of("pretrain")[0]["metadata"]["name"]


def exporter_on(name, workloads):
    def look():
        found = workloads.all("-l", "npuops.ascend/exporter", f"--field-selector=spec.nodeName={name}")
        return next((entry for entry in found if entry["status"].get("containerStatuses", [{}])[0].get("ready")), None)

    return wait_for(f"the exporter on {name} to listen", look)


def test_the_exporter_names_the_jobs_pod_and_its_service_names_each_node(lab, bastion, nodes, converged, training):
    def addresses():
        subsets = lab.cluster.get("endpoints", "npuops-ascend-exporter", "-n", "kube-system").get("subsets", [{}])
        found = {entry["nodeName"]: entry["ip"] for entry in subsets[0].get("addresses", [])}
        return set(found) == set(nodes) and found

    assert converged.check("cluster", "cluster.exporter")["status"] == "pass"
    url = f"http://{wait_for('the endpoints', addresses)['busy']}:8082/metrics"
    named = wait_for(
        "the job's series", lambda: named_pods(bastion.command("busybox", "wget", "-Y", "off", "-qO-", url).text)
    )
    assert {name: len(chips) for name, chips in named.items()} == {f"default/{training}": 2}


def test_the_plan_names_what_is_in_the_way_and_changes_nothing(lab, bastion, nodes, watcher):
    nodes["one"].ssh("systemd-run --unit=stray lab-hardware job 3")
    run = bastion.must_play("upgrade", "--check", npu_driver_version=NEW)
    nodes["one"].ssh("systemctl stop stray")
    for named in ("2 blocked, 2 busy", "Job/pretrain", "sleep (pid", "ascend_allow_reboot", "npu_driver_mode"):
        assert named in run.text
    security = "pod-security.kubernetes.io/enforce"
    lab.cluster.kubectl("label", "namespace", "default", "kube-system", f"{security}=restricted")
    try:
        refused = bastion.play("upgrade", "--limit", "one", npu_driver_version=NEW, npu_verify_probe_image="")
    finally:
        lab.cluster.kubectl("label", "namespace", "default", "kube-system", f"{security}-")
    assert (outcome(refused), "violates PodSecurity" in refused.text) == ({"one": "blocked"}, True)
    assert watcher.cordoned == []


def test_a_package_that_does_not_build_is_rolled_back(lab, bastion, nodes, workloads, watcher):
    archives.driver(lab.packages, "910b", BAD)
    nodes["one"].ssh(f"lab-hardware fault build {BAD}")
    run = bastion.play("upgrade", "--limit", "one", npu_driver_version=BAD)
    assert (run.status, outcome(run)) == (2, {"one": "rolled-back"})
    assert "implicit declaration" in run.text
    assert (watcher.cordoned, watcher.down, watcher.phases["one"]) == (["one"], set(), "rolled-back")
    assert running_driver(nodes["one"]) == OLD
    events = lab.cluster.kubectl("describe", "node", "one").partition("\nEvents:")[2]
    assert re.findall(r"(\w+) +AscendUpgrade(\w+)", events) == [("Normal", "Started"), ("Warning", "Ended")]
    probe = json.loads(lab.cluster.get("node", "one")["metadata"]["annotations"]["npuops.ascend/probe"])
    assert probe["versions"]["driver"] == OLD
    workloads.running_of("monitor-one")


@pytest.fixture
def theirs_is_cordoned(lab):
    lab.cluster.kubectl("cordon", "theirs")
    yield
    lab.cluster.kubectl("uncordon", "theirs")


def test_a_mixed_fleet_is_upgraded_around_a_running_job(
    lab, bastion, nodes, workloads, theirs_is_cordoned, watcher, training, least_rights
):
    life, boots = workloads.life(training), {name: node.boot_id() for name, node in nodes.items()}
    exporter = exporter_on("one", workloads)["metadata"]["uid"]
    (lab.folder / "host_vars").mkdir()
    (lab.folder / "host_vars/theirs.json").write_text(json.dumps(MANAGED))
    wanted = {"npu_driver_version": NEW, "ascend_allow_reboot": True, "ascend_upgrade_max_unavailable": "50%"}
    run = bastion.play("upgrade", **wanted, **least_rights)
    assert (run.status, outcome(run)) == (2, dict.fromkeys(nodes, "upgraded") | {"busy": "deferred"})
    assert workloads.life(training) == life
    assert {name: running_driver(node) for name, node in nodes.items()} == dict.fromkeys(nodes, NEW) | {"busy": OLD}
    for name in ("one", "staged", "theirs"):
        probe = json.loads(lab.cluster.get("node", name)["metadata"]["annotations"]["npuops.ascend/probe"])
        assert probe["versions"]["driver"] == NEW
    assert [name for name, node in nodes.items() if node.boot_id() != boots[name]] == ["staged"]
    assert (watcher.most_down, watcher.down) == (2, {"theirs"})
    kept = nodes["staged"].ssh("cd /var/lib/npuops/ascend; ls bundles packages").split()
    assert kept == ["bundles:", NEW, "packages:"]
    workloads.running_of("monitor-one")
    assert exporter_on("one", workloads)["metadata"]["uid"] != exporter
    again = bastion.must_play("upgrade", **wanted, ascend_upgrade_allow_deferred=True)
    assert set(again.changed.values()) == {0}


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


def test_jobs_are_evicted_once_their_budget_allows_and_a_killed_upgrade_is_finished_by_one_of_two_bastions(
    lab, bastion, nodes, workloads, watcher, training
):
    node, kubectl = nodes["busy"], lab.cluster.kubectl
    archives.firmware(lab.packages, "910b", FIRMWARE)
    archives.runtime(lab.packages, "26.0.1")
    wanted = {
        "npu_driver_version": NEW,
        "npu_driver_firmware_version": FIRMWARE,
        "npu_runtime_version": "26.0.1",
        "ascend_allow_reboot": True,
        "ascend_upgrade_evict": "true",
    }
    workloads.create(
        controller("DaemonSet", pod("serving", {KEY_910: 2}, node="busy")), budget("pretrain", minAvailable=1)
    )
    serving = workloads.running_of("serving")[0]["metadata"]["name"]
    lives = [workloads.life(name) for name in (training, serving)]
    assert outcome(bastion.play("upgrade", "--limit", "busy", **wanted)) == {"busy": "deferred"}
    assert [workloads.life(name) for name in (training, serving)] == lives
    kubectl("delete", "poddisruptionbudget", "pretrain")

    node.ssh(f": >{CALLS}; : >/var/log/wtmp; lab-hardware fault slow-build 3")
    boot = node.boot_id()
    for phase in ("runtime", "firmware"):
        kill_in(phase, "busy", bastion, watcher, **wanted)
    kill_in("driver", "busy", bastion, watcher, lambda: node.ssh("ls /run/lab-building"), **wanted)
    assert watcher.down == {"busy"}
    assert {training, serving} & {entry["metadata"]["name"] for entry in workloads.all()} == set()
    # The pause must also hold the Pods of a DaemonSet's new revision.
    kubectl("rollout", "restart", "daemonset/monitor-busy")
    kill_in("rebooting", "busy", bastion, watcher, lambda: node.boot_id() != boot, **wanted)

    command = ["ansible-playbook", "npuops.ascend.upgrade", "--limit", "busy", "-e", json.dumps(wanted)]
    here, elsewhere = Started(lab, command, None), Started(lab, [*ANOTHER_BASTION, *command], None)
    try:
        runs = [here.wait(), elsewhere.wait()]
    finally:
        elsewhere.kill()
    assert sorted((run.status, outcome(run)["busy"]) for run in runs) == [(0, "current"), (0, "upgraded")]
    assert (running_driver(node), watcher.down, watcher.phases["busy"]) == (NEW, set(), "done")
    assert [line.split()[0] for line in node.read(CALLS).splitlines()] == ["firmware", "driver"]
    assert node.ssh("last reboot | grep -c ^reboot").strip() == "1"
    assert FIRMWARE in node.ssh("npu-smi info -t board -i 0")
    for name in ("monitor-busy", "serving"):
        workloads.running_of(name)
    names = [entry["metadata"]["name"] for entry in workloads.all()]
    assert [name for name in names if name.startswith(("npuops-pause", "npu-probe"))] == []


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
def test_a_node_that_can_build_no_driver_stays_cordoned_until_it_is_moved_to_a_precompiled_one(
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
