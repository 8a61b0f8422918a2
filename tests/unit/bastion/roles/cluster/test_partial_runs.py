"""A run on part of the fleet changes nothing that the other nodes share."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.objects import Objects, connect
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.kae import cluster as kae_cluster
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.kae.tasks import KaeHost
from support.cluster_fleet import machine
from support.inspections import KAE
from support.kube_objects import NPU

PLUGIN = "npuops-ascend-device-plugin"
WANTED = {
    "npu_cluster_device_plugin_image": "ascend-k8sdeviceplugin:v7.3.0",
    "npu_cluster_exporter_image": "npu-exporter:v7.3.0",
    "npu_cluster_quotas": [{"namespace": "vision", "requests": {NPU: 8}}],
    "npu_cluster_guard": True,
}
CHANGES = {
    "plugin": {"npu_cluster_device_plugin_image": "ascend-k8sdeviceplugin:v7.3.1"},
    "plugin-generation": {"npu_cluster_device_plugin_image": "ascend-k8sdeviceplugin:v26.1.0"},
    "volcano": {"npu_cluster_device_plugin_volcano": True},
    "exporter": {"npu_cluster_exporter_image": "npu-exporter:v7.3.1"},
    "tolerations": {"ascend_tolerations": [{"key": "canary"}]},
    "pull-secrets": {"ascend_image_pull_secrets": ["canary"]},
    "quota": {"npu_cluster_quotas": [{"namespace": "vision", "requests": {NPU: 1}}]},
    "pruning": {"npu_cluster_quotas": [], "npu_cluster_prune_quotas": True},
    "admission": {"npu_cluster_admission": "none"},
    "webhook": {"npu_cluster_admission": "webhook", "npu_cluster_webhook_image": "python:3"},
    "guard": {"npu_cluster_guard": False},
    "exemption": {"npu_cluster_guard_exempt_namespaces": ["kube-system", "vision"]},
}
each_change = pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)


@pytest.fixture
def before(fleet):
    assert fleet.site(**WANTED).errors == []
    return fleet.api.snapshot()


@each_change
@pytest.mark.parametrize("canary", ["npu-1", "npu-2"])
def test_a_canarys_own_variables_change_nothing(fleet, before, canary, change):
    fleet.inventory[canary] = change
    run = fleet.site(limit=[canary], **WANTED)
    assert (fleet.api.snapshot(), run.errors) == (before, [])
    assert run.warnings


@each_change
def test_a_new_value_for_all_hosts_waits_for_a_run_on_all(fleet, before, change):
    assert fleet.site(limit=["npu-2"], **WANTED | change).warnings
    assert fleet.api.snapshot() == before


@pytest.mark.parametrize("name", ["plugin", "plugin-generation", "exporter", "quota", "admission", "guard"])
def test_a_run_on_all_hosts_applies_it_also_in_batches(fleet, before, name):
    assert fleet.site(batch=["npu-1"], **WANTED | CHANGES[name]).errors == []
    assert fleet.api.snapshot() != before


@each_change
def test_a_later_batch_does_not_undo_the_first(fleet, before, change):
    fleet.inventory["npu-2"] = change
    fleet.site(batch=["npu-2"], **WANTED)
    assert fleet.api.snapshot() == before


@pytest.mark.parametrize("is_own", [True, False])
@pytest.mark.parametrize("name", ["plugin", "plugin-generation", "exporter"])
def test_a_new_node_gets_what_the_others_run(fleet, before, name, is_own):
    fleet.join("npu-3")
    fleet.inventory["npu-3"] = CHANGES[name] if is_own else {}
    fleet.site(limit=["npu-3"], **WANTED | ({} if is_own else CHANGES[name]))
    assert fleet.labels("npu-3") == fleet.labels("npu-1")
    assert {key: found for key, found in fleet.api.snapshot().items() if key[2] != "npu-3"} == before


def test_a_first_plugin_comes_only_to_the_nodes_of_the_run_and_nothing_cluster_wide_begins(fleet):
    fleet.site(npu_cluster_guard=False)
    others = dict(fleet.labels("npu-1"))
    fleet.site(limit=["npu-2"], **WANTED)
    assert fleet.labels("npu-1") == others
    selector = fleet.api.all("daemonsets")[f"{PLUGIN}-910"]["spec"]["template"]["spec"]["nodeSelector"]
    assert selector.items() <= fleet.labels("npu-2").items()
    assert fleet.api.all("resourcequotas") == fleet.api.all("validatingadmissionpolicybindings") == {}


def test_a_class_is_replaced_only_by_a_run_on_all_hosts(fleet, before):
    fleet.api.all("runtimeclasses")["ascend"]["handler"] = "other"
    fleet.site(limit=["npu-2"], npu_cluster_replace_runtime_class=True, **WANTED)
    assert fleet.api.all("runtimeclasses")["ascend"]["handler"] == "other"
    fleet.site(npu_cluster_replace_runtime_class=True, **WANTED)
    assert fleet.api.all("runtimeclasses")["ascend"]["handler"] == "ascend"


def test_a_node_with_another_class_is_refused(fleet, before):
    fleet.inventory["npu-2"] = {"ascend_runtime_class": "npu"}
    with pytest.raises(AscendError, match="ascend_runtime_class"):
        fleet.site(limit=["npu-2"], **WANTED)
    assert fleet.api.snapshot() == before


def test_while_no_other_node_is_set_up_a_limited_run_does_everything(fleet):
    fleet.site(limit=["npu-2"], **WANTED)
    fleet.site(limit=["npu-2"], **WANTED | CHANGES["plugin-generation"])
    assert PLUGIN in fleet.api.all("daemonsets")
    assert fleet.api.all("resourcequotas")
    assert fleet.api.all("validatingadmissionpolicybindings")


def test_hosts_of_another_cluster_are_not_the_rest_of_this_one(fleet, before):
    fleet.inventory["npu-1"] = {"ascend_context": "elsewhere"}
    fleet.site(limit=["npu-2"], **WANTED | CHANGES["plugin-generation"])
    assert PLUGIN in fleet.api.all("daemonsets")


def kae_image_after(fleet, image, **run):
    host = fleet.first_host(groups=("kae_nodes",), kae_device_plugin_image=image, **run)
    asking = [KaeHost(machine(name), KAE, host.variable("kae_device_plugin_image"), False) for name in host.batch()]
    kae_cluster.converge(Objects(host, connect(host)), asking)
    return fleet.api.all("daemonsets")[kae_cluster.NAME]["spec"]["template"]["spec"]["containers"][0]["image"]


def test_the_kae_plugin_is_changed_only_by_a_run_on_all_its_hosts(fleet):
    kae_image_after(fleet, "kae:1")
    fleet.join("npu-3")
    assert kae_image_after(fleet, "kae:2", limit=["npu-3"]) == "kae:1"
    assert fleet.labels("npu-3") == fleet.labels("npu-1")
    assert kae_image_after(fleet, "kae:2") == "kae:2"


def test_a_later_batch_does_not_replace_the_kae_plugin(fleet):
    kae_image_after(fleet, "kae:1")
    fleet.inventory["npu-2"] = {"kae_device_plugin_image": "kae:2"}
    assert kae_image_after(fleet, "kae:1", batch=["npu-2"]) == "kae:1"
