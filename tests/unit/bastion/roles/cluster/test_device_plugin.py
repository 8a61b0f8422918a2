"""Which DaemonSets count as the NPU device plugin, and what ours may do."""

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.client import OURS
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.daemon_set import is_plugin
from support.cluster_fleet import daemon_set

NAME = "npuops-ascend-device-plugin"
NEW = {"npu_cluster_device_plugin_image": "ascend-k8sdeviceplugin:v26.1.0"}
DRIVER = {"volumes": [{"name": "driver", "hostPath": {"path": "/usr/local/Ascend/driver"}}]}


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (daemon_set("plugin", "registry.invalid/mirror/ascend-k8sdeviceplugin:v7.3.0"), True),
        (daemon_set("ascend-device-plugin-daemonset", "registry.invalid/plugin:1"), True),
        (daemon_set("huawei-npu-device-plugin", "registry.invalid/plugin:1"), True),
        (daemon_set("plugin", "registry.invalid/ascend/device-plugin:1", **DRIVER), True),
        (daemon_set("agent", "registry.invalid/ascend/agent:1", **DRIVER), False),
        (daemon_set("sriov", "registry.invalid/ascend/sriov-network-device-plugin"), False),
        (daemon_set("gpu", "npu.registry.invalid:5000/k8s-device-plugin:1"), False),
        (daemon_set("kae", "registry.invalid/ascend/kae-device-plugin:1.0"), False),
    ],
)
def test_a_registrys_path_does_not_make_a_plugin(found, expected):
    assert is_plugin(found) is expected


@pytest.mark.parametrize("image", ["registry.invalid/ascend/kae-device-plugin:1.0", "ascend-kae-device-plugin:1.0"])
def test_our_kae_plugin_stays_whatever_its_image_is_called(fleet, image):
    kae = daemon_set("npuops-kae-device-plugin", image)
    kae["metadata"]["labels"] = dict(OURS)
    fleet.api.put("daemonsets", kae)
    fleet.site(**NEW)
    assert set(fleet.api.all("daemonsets")) == {"npuops-kae-device-plugin", NAME}


def test_another_vendors_plugin_from_the_same_registry_does_not_keep_ours_away(fleet):
    fleet.api.put("daemonsets", daemon_set("sriov", "registry.invalid/ascend/sriov-network-device-plugin"))
    fleet.site(**NEW)
    assert set(fleet.api.all("daemonsets")) == {"sriov", NAME}


def test_a_new_generation_of_our_plugin_replaces_the_old(fleet):
    fleet.site(npu_cluster_device_plugin_image="ascend-k8sdeviceplugin:v7.3.0")
    assert set(fleet.api.all("daemonsets")) == {f"{NAME}-910"}
    fleet.site(**NEW)
    assert set(fleet.api.all("daemonsets")) == {NAME}


@pytest.mark.parametrize(
    ("tag", "volcano", "flags", "label"),
    [
        ("v7.3.0", False, {"-useAscendDocker=true"}, ("accelerator", "huawei-Ascend910")),
        ("v7.3.0", True, {"-useAscendDocker=true", "-volcanoType=true"}, ("accelerator", "huawei-Ascend910")),
        ("v26.1.0", False, {"--enable-healthz=true"}, ("workerselector", "dls-worker-node")),
    ],
)
def test_our_plugin_gets_the_flags_and_the_label_of_its_version(fleet, tag, volcano, flags, label):
    fleet.site(
        npu_cluster_device_plugin_image=f"ascend-k8sdeviceplugin:{tag}", npu_cluster_device_plugin_volcano=volcano
    )
    (plugin,) = fleet.api.all("daemonsets").values()
    spec = plugin["spec"]["template"]["spec"]
    telling = {"-useAscendDocker=true", "-volcanoType=true", "--enable-healthz=true"}
    assert set(spec["containers"][0]["command"]) & telling == flags
    assert label in spec["nodeSelector"].items()
    assert spec["nodeSelector"].items() <= fleet.labels("npu-2").items()
