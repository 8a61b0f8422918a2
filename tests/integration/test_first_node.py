"""The probe, the device plugin and removal against what the vendor's runtime and plugin really do."""

import pytest
from lab import images
from lab.host import wait_for
from lab.spec import NodeSpec
from lab.vendor import archives
from support.driver import VERSION, reloads
from support.workloads import KEY_910, pod

pytestmark = pytest.mark.extended
FLEET = (
    NodeSpec("a3", "a3", "2", preinstalled=VERSION),
    NodeSpec("staged", "310p", chip_start=5, variables={"npu_driver_version": VERSION}),
    NodeSpec("flat", "310", variables={"npu_driver_version": VERSION}),
)


@pytest.fixture(scope="module", autouse=True)
def first(lab, bastion, nodes):
    """The run that sets every node up. One of them has someone else's labels and log folder."""
    archives.driver(lab.packages, "310", VERSION)
    lab.cluster.kubectl("label", "node", "a3", "workerselector=dls-worker-node", "accelerator=theirs")
    nodes["a3"].write("/var/log/lingqu/theirs.log", "")
    return bastion.play("site")


def test_a_310_with_all_its_libraries_in_lib64_passes_the_probe(first):
    assert first.said("flat", "probe.pod").startswith("pass: A Pod saw")


def test_an_idle_a3_is_proved_with_whole_modules_and_users_are_warned_of_single_dies(first):
    assert "npu-smi showed its Ascend910" in first.said("a3", "probe.pod")
    assert "both dies of a module" in first.text


@pytest.mark.parametrize("npu_smi", ["empty", "fails"])
def test_a_partly_busy_a3_is_proved_with_one_die(bastion, nodes, work, npu_smi):
    nodes["a3"].ssh(f"lab-hardware fault lone-die {npu_smi}")
    work.run(pod("job", {KEY_910: 2}, node="a3"))
    run = bastion.play("verify", "--limit", "a3", npu_verify_probe_again=True)
    assert run.said("a3", "probe.pod").startswith("pass: A Pod saw")
    assert "one die" in run.said("a3", "probe.pod")


def test_the_handler_follows_containerd_2_where_the_kubelet_does(bastion, nodes):
    """From 1.31 the kubelet takes its cgroup driver from containerd 2, and ignores its own setting."""
    node, config = nodes["a3"], "/etc/containerd/config.toml"
    node.ssh("sed -i 's/cgroupDriver: cgroupfs/cgroupDriver: systemd/' /etc/kubernetes/kubelet.yaml")
    node.ssh(f"sed -i 's/SystemdCgroup = false/SystemdCgroup = true/' {config}; systemctl restart containerd")
    wait_for("CRI", lambda: node.ssh("ctr plugins list | grep -E ' cri .* ok'"))
    assert "cgroup driver" in bastion.play("verify", "--limit", "a3").said("a3", "containerd.handler")
    run = bastion.must_play("site", "--limit", "a3", npu_verify_probe_again=True)
    assert run.said("a3", "probe.pod").startswith("pass: A Pod saw")
    assert "SystemdCgroup = true" not in node.read(config)


@pytest.fixture(scope="module")
def new_plugin(lab, bastion):
    """The newer device plugin, set up for Volcano, with the labels and folders that it brings. Gives its DaemonSet."""
    bastion.must_play("site", npu_cluster_device_plugin_image=images.NEW_PLUGIN, npu_cluster_device_plugin_volcano=True)
    plugin = ("daemonset/npuops-ascend-device-plugin", "-n", "kube-system")
    lab.cluster.kubectl("rollout", "status", *plugin)
    return plugin


def test_a_new_plugin_on_an_old_runtime_finds_containerd_and_has_volcanos_paths(lab, new_plugin):
    wait_for("its word on the socket", lambda: "detect" in lab.cluster.kubectl("logs", *new_plugin))
    assert "duplicate detector started" in lab.cluster.kubectl("logs", *new_plugin)
    has_paths = "test -d /user/restore/reset -a -d /run/vnpu_cfg_lock -a -f /etc/vnpu.cfg"
    lab.cluster.kubectl("exec", *new_plugin, "--", "sh", "-c", has_paths)


def test_remove_takes_off_only_the_labels_and_folders_that_we_made(lab, bastion, nodes, new_plugin):
    before = reloads(nodes["staged"])
    bastion.must_play("remove", "--limit", "a3,staged")
    kept = {
        name: {
            key: value for key, value in lab.cluster.get("node", name)["metadata"]["labels"].items() if "/" not in key
        }
        for name in ("a3", "staged")
    }
    assert kept == {
        "a3": {"accelerator": "theirs", "workerselector": "dls-worker-node", "servertype": "Ascend910A3-20"},
        "staged": {"servertype": "Ascend310P-8", "infer-card-type": "card-300i-duo"},
    }
    folders = "ls -d /var/log/mindx-dl /var/log/lingqu /user 2>/dev/null; true"
    assert [nodes[name].ssh(folders).split() for name in ("a3", "staged")] == [["/var/log/lingqu"], []]
    assert reloads(nodes["staged"]) == before
