"""The handler and the runtime's files on running nodes, under a Pod."""

import re

import pytest
from lab import images
from lab.host import wait_for
from lab.spec import NodeSpec
from lab.vendor import archives
from support.containerd import BINARY
from support.workloads import KEY_910, pod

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
    facts = [result["ansible_facts"]["ansible_npu"] for result in bastion.modules("all", "npu_facts").values()]
    versions = sorted(found["containerd_version"] for found in facts)
    assert all(re.fullmatch(r"\d+\.\d+\.\d+", version) for version in versions)
    assert [version[:3] for version in versions[:2]] + [versions[2][0]] == ["1.6", "1.7", "2"]
    assert all(result["restarted"] for result in bastion.modules("all", "containerd_handler", state="absent").values())
    assert {name: node.read(CONFIG) for name, node in nodes.items()} == originals
    assert {name: wait_for("the Pod", lambda name=name: workloads.life(name)) for name in NAMES} == bystanders


def test_a_failed_restart_is_rolled_back_with_the_daemons_own_words(bastion, old):
    """The CRI plugin fails whenever the handler is in the file, while systemd calls the daemon active."""
    sabotage = f"if grep -q ascend {CONFIG}; then echo broken; else echo {{}}; fi >/etc/spec.json"
    old.write(DROP_IN, f"[Service]\nExecStartPre=/bin/sh -c '{sabotage}'\n")
    kind = 'runtime_type = "io.containerd.runc.v2"'
    handlers = f'[{CRI}.containerd.runtimes.runc]\n{kind}\n[{CRI}.containerd.runtimes.other]\n{kind}\nbase_runtime_spec = "/etc/spec.json"\n'
    old.write(CONFIG, old.read(CONFIG) + handlers)
    restart(old)
    before = old.read(CONFIG)
    result = bastion.module("old", "containerd_handler", **RUNC)
    assert result["failed"]
    assert "failed to load base OCI spec from file: /etc/spec.json" in result["msg"]
    assert (old.read(CONFIG), old.ssh("ctr plugins list | grep ' cri '").split()[-1]) == (before, "ok")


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


def test_a_pending_change_stops_the_restart_unless_forced_and_no_output_has_the_password(bastion, old):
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


def test_a_run_killed_between_write_and_restart_is_finished_by_the_next(bastion, old, workloads):
    intercept_restart(old, "kill -9 $PPID; exit")
    before = pid(old)
    assert bastion.module("old", "containerd_handler", **RUNC)["failed"]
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


def pinned(node, *names):
    """Those of the images that the CRI reports to the kubelet as pinned."""
    return set(node.ssh(f"python3 - {' '.join(names)}", stdin=PINNED_IMAGES).split())


def test_remove_waits_for_a_pod_under_the_default_handler_and_then_unpins_only_our_images(bastion, nodes, workloads):
    node = nodes["mid"]

    def expect_pins(*names):
        watched = (images.PLUGIN, images.KAE_PLUGIN, images.PYTHON, images.NEW_PLUGIN)
        wait_for(f"pins on {names}", lambda: pinned(node, *watched) == set(names), 10)

    bastion.must_play(bastion.role("npu_runtime"), "--limit", "mid", npu_runtime_default=True)
    expect_pins(images.PLUGIN)
    node.ssh(f"ctr -n k8s.io images label {images.PYTHON} io.cri-containerd.pinned=pinned")
    workloads.run(pod("no-class", node="mid"))
    before = workloads.life("no-class")
    refused = bastion.play("remove", "--limit", "mid")
    assert (refused.status != 0, "default/no-class" in refused.text, workloads.life("no-class")) == (True, True, before)
    workloads.cluster.kubectl("delete", "pod", "no-class", "--now")
    bastion.must_play("remove", "--limit", "mid")
    expect_pins(images.PYTHON)
    driver = "/usr/local/Ascend/driver/version.info"
    assert node.ssh(f"ls {BINARY} {driver} 2>/dev/null; true").split() == [driver]


@pytest.mark.extended
def test_every_generation_of_the_runtime_goes_in_under_a_running_pod(lab, bastion, nodes, workloads):
    node = nodes["mid"]
    bastion.must_play("site", "--limit", "mid")
    workloads.run(pod("training", {KEY_910: 1}))
    before = workloads.life("training"), pid(node)
    node.ssh(f"printf '\\n/etc/slog.conf' >>{MOUNT_LIST}; echo log >/etc/slog.conf; echo 1 >/etc/sys_version.conf")
    for version in ("26.1.0", "6.0.0-RC3", "26.0.1"):
        archives.runtime(lab.packages, version)
        wanted = {"npu_runtime_version": version, "npu_runtime_accept_eula": True}
        run = bastion.must_play("site", "--limit", "mid", npu_runtime_extra_mounts=["/etc/sys_version.conf"], **wanted)
        assert (run.check("mid", "runtime.files")["detail"], run.check("mid", "probe.pod")["status"]) == (
            version,
            "pass",
        )
        # A pass that was only remembered would not name what the Pod saw.
        assert "/dev/davinci" in run.check("mid", "probe.pod")["detail"]
        assert {"/etc/slog.conf", "/etc/sys_version.conf"} < set(node.read(MOUNT_LIST).splitlines())
    assert (workloads.life("training"), pid(node)) == before
