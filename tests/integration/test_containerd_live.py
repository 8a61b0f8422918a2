"""The handler and the runtime's files on running nodes, under a Pod. Numbers in names are public reports'."""

import re
import tomllib

import pytest
from lab import images
from lab.host import wait_for
from lab.spec import NodeSpec
from lab.vendor import archives
from support.containerd import BINARY, handlers_in
from support.workloads import KEY_910, controller, pod

FLEET = (
    NodeSpec("old", containerd="1.6"),
    NodeSpec("mid", containerd="1.7", preinstalled="25.2.0"),
    NodeSpec("new", containerd="2"),
)
NAMES = ("old", "mid", "new")
CONFIG = "/etc/containerd/config.toml"
CRI = 'plugins."io.containerd.grpc.v1.cri"'
DROP_IN = "/etc/systemd/system/containerd.service.d/test.conf"
RUNC = {"binary": "/usr/sbin/runc"}
MOUNT_LIST = "/etc/ascend-docker-runtime.d/base.list"
PROGRAM_LOG = """
import sys
def note(event, details):
    if event == "subprocess.Popen":
        print(*details[1], "GOGC", (details[3] or {}).get("GOGC"), file=open("/run/programs", "a"))
sys.addaudithook(note)
"""
PINNED_IMAGES = """
import sys, grpc
status = grpc.insecure_channel("unix:///run/containerd/containerd.sock").unary_unary("/runtime.v1.ImageService/ImageStatus")
for name in sys.argv[1:]:
    # An ImageStatusRequest. The answer's last field, number 8, is `pinned`.
    if status(bytes([10, len(name) + 2, 10, len(name)]) + name.encode()).endswith(bytes([8 << 3, 1])):
        print(name)
"""


def pid(node):
    return node.ssh("systemctl show containerd --property=MainPID --value").strip()


def restart(node):
    node.ssh("systemctl daemon-reload; systemctl reset-failed; systemctl restart containerd")
    wait_for("CRI", lambda: node.ssh("ctr plugins list | grep -E ' cri .* (ok|error)'"))


@pytest.fixture(scope="module")
def bystanders(workloads):
    workloads.run(*(pod(name, node=name) for name in NAMES))
    return {name: workloads.life(name) for name in NAMES}


@pytest.fixture
def old(nodes, workloads, bystanders):
    """A node to tamper with. Whatever the test does, the node must end Ready with its Pod undisturbed."""
    node = nodes["old"]
    original = node.read(CONFIG)
    yield node
    node.wait_until_ready()
    assert wait_for("the Pod", lambda: workloads.life("old")) == bystanders["old"]
    node.write(CONFIG, original)
    node.ssh(f"rm -rf {DROP_IN} /usr/local/sbin/systemctl /var/lib/npuops")
    restart(node)


def serves(workloads, name, node):
    workloads.create(
        {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": name}, "handler": "ascend"}
    )
    workloads.run(pod(name, node=node, runtimeClassName=name))
    workloads.cluster.kubectl("delete", "pod", name, "--now")


def test_every_generation_serves_the_handler_under_running_pods_one_node_first(bastion, nodes, workloads, bystanders):
    originals = {name: node.read(CONFIG) for name, node in nodes.items()}
    results = bastion.modules("all", "containerd_handler", **RUNC)
    assert [(result["changed"], result["restarted"]) for result in results.values()] == [(True, True)] * 3
    times = "systemctl show containerd --value --property=InactiveExitTimestampMonotonic,ActiveEnterTimestampMonotonic"
    first, *others = sorted(sorted(map(int, node.ssh(times).split())) for node in nodes.values())
    assert all(first[1] < other[0] for other in others)
    for name in NAMES:
        serves(workloads, f"on-{name}", name)
    pids = [pid(node) for node in nodes.values()]
    assert not any(result["changed"] for result in bastion.modules("all", "containerd_handler", **RUNC).values())
    assert [pid(node) for node in nodes.values()] == pids
    assert all(result["restarted"] for result in bastion.modules("all", "containerd_handler", state="absent").values())
    assert {name: node.read(CONFIG) for name, node in nodes.items()} == originals
    assert {name: wait_for("the Pod", lambda name=name: workloads.life(name)) for name in NAMES} == bystanders


@pytest.mark.parametrize("name", NAMES)
def test_containerds_program_is_started_for_its_version_only_once_it_has_been_replaced(bastion, nodes, name):
    node = nodes[name]
    program = node.ssh(f"readlink /proc/{pid(node)}/exe").strip()
    hook = node.ssh("python3 -c 'import sitecustomize; print(sitecustomize.__file__)'").strip()
    original = node.read(hook)

    def version():
        return bastion.module(name, "npu_facts")["ansible_facts"]["ansible_npu"]["containerd_version"]

    try:
        node.write(hook, PROGRAM_LOG)
        assert version() == re.search(r"\d+\.\d+\.\d+", node.ssh(f"{program} --version")).group()
        assert "config dump GOGC 400" in node.read("/run/programs")
        assert "--version" not in node.read("/run/programs")
        # As a package's upgrade does, before it restarts the daemon.
        node.ssh(f"cp {program} {program}.kept && rm {program}")
        node.write(program, '#!/bin/sh\n[ "$1" = --version ] || exec $0.kept "$@"\necho containerd v9.8.7\n')
        node.ssh(f"chmod +x {program}")
        assert version() == "9.8.7"
    finally:
        node.write(hook, original)
        node.ssh(f"! test -e {program}.kept || mv {program}.kept {program}")
        restart(node)


def test_a_failed_restart_is_rolled_back_with_the_daemons_own_words_and_stops_the_fleet(bastion, nodes, old):
    """The CRI plugin fails whenever the handler is in the file, while systemd calls the daemon active."""
    sabotage = f"if grep -q ascend {CONFIG}; then echo broken; else echo {{}}; fi >/etc/spec.json"
    old.write(DROP_IN, f"[Service]\nExecStartPre=/bin/sh -c '{sabotage}'\n")
    kind = 'runtime_type = "io.containerd.runc.v2"'
    handlers = f'[{CRI}.containerd.runtimes.runc]\n{kind}\n[{CRI}.containerd.runtimes.other]\n{kind}\nbase_runtime_spec = "/etc/spec.json"\n'
    old.write(CONFIG, old.read(CONFIG) + handlers)
    restart(old)
    before, other_pid = old.read(CONFIG), pid(nodes["new"])
    results = bastion.modules("old,new", "containerd_handler", "--forks=1", **RUNC)
    assert results["old"]["failed"]
    assert "Its log says:" in results["old"]["msg"]
    assert "failed to load base OCI spec from file: /etc/spec.json" in results["old"]["msg"]
    assert "was restored, and containerd is healthy again" in results["old"]["msg"]
    assert old.read(CONFIG) == before
    assert "its restart failed on old" in results["new"]["msg"]
    assert pid(nodes["new"]) == other_pid


@pytest.mark.parametrize(
    ("tampering", "cause"),
    [
        (f"sed -i s/busybox:1/other:1/ {CONFIG}", "sandbox_image"),
        (f"sed -i '2a oom_score = 7' {CONFIG}", "cannot confirm oom_score"),
        ("cd /usr/bin; cp containerd new; echo >>new; mv new containerd", "is not the binary that is running"),
        (
            f"mkdir -p $(dirname {DROP_IN}); printf '[Service]\\nKillMode=mixed' >{DROP_IN}; systemctl daemon-reload",
            "KillMode=mixed",
        ),
    ],
)
def test_a_restart_that_would_do_more_is_refused(bastion, old, tampering, cause):
    old.ssh(tampering)
    before = old.read(CONFIG), pid(old)
    result = bastion.module("old", "containerd_handler", **RUNC)
    assert result["failed"]
    assert cause in result["msg"]
    assert (old.read(CONFIG), pid(old)) == before


def test_a_service_that_requires_containerd_is_not_restarted_with_it(bastion, old):
    unit = r"'serve\x2dmodel.service'"
    old.ssh(f"systemd-run --unit={unit} --property=Requires=containerd.service sleep 9999")
    lives = f"systemctl show --property=MainPID containerd {unit}"
    before = old.read(CONFIG), old.ssh(lives)
    try:
        assert bastion.module("old", "containerd_handler", **RUNC)["failed"]
        assert (old.read(CONFIG), old.ssh(lives)) == before
    finally:
        old.ssh(f"systemctl stop {unit}")


def test_the_override_accepts_a_pending_change_and_no_output_has_the_password(bastion, old):
    old.write(CONFIG, old.read(CONFIG) + f'[{CRI}.registry.configs."a.invalid".auth]\npassword = "hunter2"\n')
    refused = bastion.module("old", "containerd_handler", **RUNC)
    forced = bastion.module("old", "containerd_handler", "--diff", "-vvv", force_restart=True, **RUNC)
    assert refused["failed"]
    assert forced["restarted"]
    assert "BinaryName" in forced["output"]
    assert "hunter2" not in refused["output"] + forced["output"]


def intercept_restart(node, action):
    """Once, just before containerd is restarted."""
    node.write(
        "/usr/local/sbin/systemctl",
        f'#!/bin/sh\n[ "$1" = restart ] && {{ rm $0; {action}; }}\nexec /usr/bin/systemctl "$@"\n',
    )
    node.ssh("chmod +x /usr/local/sbin/systemctl")


@pytest.mark.extended
def test_a_run_killed_between_write_and_restart_is_finished_by_the_next(bastion, old, workloads):
    intercept_restart(old, "kill -9 $PPID; exit")
    before = pid(old)
    assert "killed" in bastion.module("old", "containerd_handler", **RUNC)["msg"]
    assert "ascend" in old.read(CONFIG)
    assert pid(old) == before
    assert bastion.module("old", "containerd_handler", **RUNC)["restarted"]
    serves(workloads, "finished", "old")


def test_the_change_outlives_the_ssh_link(bastion, old):
    intercept_restart(old, "kill -9 $(pgrep -u ops sshd); sleep 1")
    before = pid(old)
    assert bastion.module("old", "containerd_handler", **RUNC)["unreachable"]
    assert not bastion.module("old", "containerd_handler", **RUNC)["changed"]
    assert pid(old) != before


def test_report_10_a_daemon_whose_cri_is_already_broken_is_left_alone(bastion, old):
    sound = old.read(CONFIG)
    old.write(
        CONFIG, sound + f'[{CRI}.registry]\nconfig_path = "/etc/certs"\nmirrors.a.endpoint = ["http://a.invalid"]\n'
    )
    restart(old)
    result = bastion.module("old", "containerd_handler", **RUNC)
    old.write(CONFIG, sound)
    restart(old)
    assert "'mirrors' cannot be set when 'config_path' is provided" in result["msg"]


def test_reports_1_and_6_the_kubelets_own_containerd_gets_a_handler_with_its_cgroup_driver(bastion, old):
    before = old.read(CONFIG)
    old.write(
        "/etc/second.toml",
        'version = 2\nroot = "/var/lib/containerd/second"\nstate = "/run/second"\n[grpc]\naddress = "/run/second.sock"\n',
    )
    old.write(
        "/run/systemd/system/second.service",
        "[Service]\nType=notify\nKillMode=process\nExecStart=/usr/bin/containerd --config /etc/second.toml\n",
    )
    # A second daemon, and in place of the real kubelet a process of that name that points to it.
    old.ssh(
        "systemctl stop kubelet; cp /bin/sh /root/kubelet;"
        " systemctl daemon-reload; systemctl start second;"
        " systemd-run --unit=other-kubelet /root/kubelet -c 'sleep 999; true' --container-runtime-endpoint=unix:///run/second.sock --cgroup-driver=systemd"
    )
    result = bastion.module("old", "containerd_handler", **RUNC)
    dump = tomllib.loads(old.ssh("containerd --config /etc/second.toml config dump"))
    old.ssh("systemctl stop other-kubelet second; systemctl start kubelet")
    assert (result["path"], result["restarted"]) == ("/etc/second.toml", True)
    assert handlers_in(dump)["runtimes"]["ascend"]["options"]["SystemdCgroup"] is True
    assert old.read(CONFIG) == before


def test_report_13_the_runtimes_path_rules_are_applied_beforehand(bastion, nodes):
    node = nodes["mid"]
    node.ssh("chmod 2775 /usr/local/bin; chown 1001 /usr/sbin/runc; mv /etc/ld.so.conf.d/ascend* /root; ldconfig")
    run = bastion.play("site", "--limit", "mid", npu_runtime_extra_mounts=["/etc/hccn.conf"])
    node.ssh(
        "chmod 0755 /usr/local/bin; chmod g-s /usr/local/bin; chown 0 /usr/sbin/runc; mv /root/ascend*.conf /etc/ld.so.conf.d; ldconfig"
    )
    said = run.said("mid", "node.preflight")
    for cause in (
        "chmod go-w /usr/local/bin",
        "chown root /usr/sbin/runc",
        "cannot load libdcmi.so",
        "refuses to mount /etc/hccn.conf",
    ):
        assert cause in said
    assert "ascend" not in node.read(CONFIG)


def pinned(node, *names):
    """Those of the images that the CRI reports to the kubelet as pinned."""
    return set(node.ssh(f"python3 - {' '.join(names)}", stdin=PINNED_IMAGES).split())


def test_imported_images_are_pinned_and_remove_unpins_only_those(bastion, nodes):
    node, role = nodes["mid"], bastion.role("npu_runtime")
    label = "ctr -n k8s.io images label {} io.cri-containerd.pinned={}".format

    def expect(*names):
        watched = (images.PLUGIN, images.KAE_PLUGIN, images.PYTHON, images.NEW_PLUGIN)
        wait_for(f"pins on {names}", lambda: pinned(node, *watched) == set(names), 10)

    bastion.must_play(role, "--limit", "mid")
    expect(images.PLUGIN)
    # That archive has left two more images without a pin, as release 0.2.0 did with all. The user pins one.
    node.ssh(label(images.PYTHON, "pinned"))
    # Any image will do for these. The lab's exporter has the plugin's id, so it would share the plugin's pin.
    more = {"npu_cluster_exporter_image": images.KAE_PLUGIN, "npu_cluster_webhook_image": images.PYTHON}
    bastion.must_play(role, "--limit", "mid", **more)
    expect(images.PLUGIN, images.KAE_PLUGIN, images.PYTHON)
    bastion.must_play("remove", "--limit", "mid")
    expect(images.PYTHON)


@pytest.fixture(scope="module")
def training(bastion, workloads):
    """mid has been through site, and a Pod holds one of its chips. The tests above need it bare."""
    bastion.must_play("site", "--limit", "mid")
    workloads.run(pod("training", {KEY_910: 1}))
    return workloads.life("training")


@pytest.fixture(scope="module")
def their_mount(nodes, training):
    """A line that someone added to the runtime's list of mounts by hand."""
    nodes["mid"].ssh(f"printf '\\n/etc/slog.conf' >>{MOUNT_LIST}; echo log >/etc/slog.conf")


@pytest.mark.extended
def test_every_generation_of_the_runtime_goes_in_under_a_running_pod(
    lab, bastion, nodes, workloads, training, their_mount
):
    node, before = nodes["mid"], pid(nodes["mid"])
    node.ssh("echo 1 >/etc/sys_version.conf")
    for version in ("26.1.0", "6.0.0-RC3", "26.0.1"):
        archives.runtime(lab.packages, version)
        wanted = {"npu_runtime_version": version, "npu_runtime_accept_eula": True}
        run = bastion.must_play("site", "--limit", "mid", npu_runtime_extra_mounts=["/etc/sys_version.conf"], **wanted)
        assert run.check("mid", "runtime.files")["detail"] == version
        assert run.said("mid", "probe.pod").startswith("pass: A Pod saw")
        assert {"/etc/slog.conf", "/etc/sys_version.conf"} < set(node.read(MOUNT_LIST).splitlines())
    assert workloads.life("training") == training
    assert pid(node) == before


@pytest.mark.extended
def test_report_11_verify_notices_an_erased_handler_and_site_puts_it_back(bastion, nodes, training):
    node = nodes["mid"]
    node.ssh(f"sed -i '/runtimes.ascend/,$d' {CONFIG}")
    assert "a restart would drop it" in bastion.play("verify", "--limit", "mid").said("mid", "containerd.config")
    restart(node)
    assert "has no ascend handler" in bastion.play("verify", "--limit", "mid").said("mid", "containerd.handler")
    assert bastion.must_play("site", "--limit", "mid").statuses == {"mid": "pass"}


@pytest.mark.extended
def test_the_binary_stays_while_a_pod_uses_the_handler(bastion, nodes, workloads, training, their_mount):
    assert "without --limit" in bastion.play("remove").text
    refused = bastion.play("remove", "--limit", "mid")
    assert refused.status != 0
    assert "in use by default/training" in refused.text
    assert workloads.life("training") == training
    bastion.must_play(bastion.role("npu_runtime"), "--limit", "mid", npu_runtime_default=True)
    workloads.run(pod("no-class", node="mid"))
    workloads.create(controller("DaemonSet", pod("inference", {KEY_910: 1}, node="mid")))
    workloads.running_of("inference")
    refused = bastion.play("remove", "--limit", "mid").text
    assert all(f"default/{name}" in refused for name in ("no-class", "inference"))
    workloads.cluster.kubectl("delete", "pod/training", "pod/no-class", "daemonset/inference", "--cascade=foreground")
    bastion.must_play("remove", "--limit", "mid")
    assert nodes["mid"].ssh(f"ls {BINARY} /usr/local/Ascend/driver/version.info 2>/dev/null; true").split() == [
        "/usr/local/Ascend/driver/version.info"
    ]
    assert nodes["mid"].read(MOUNT_LIST) == "/etc/slog.conf"
