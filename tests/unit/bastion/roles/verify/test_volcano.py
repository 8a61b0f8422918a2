"""The checks and the probe under Volcano, with objects in the vendor's formats and the simulated scheduler's rules."""

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.health.scheduler_holds import Holds, SchedulerHolds
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import daemon_set, volcano
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.client import Cluster
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.node_list import Machine
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.members import Member
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.verify import probe, volcano_checks
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.verify.cluster_checks import probe_or_result
from ansible_collections.npuops.ascend.plugins.plugin_utils._settings.settings import Settings
from lab.vendor import volcano as vendor
from lab.vendor.hardware import MODELS
from lab.vendor.tables import Layout
from support import cluster_fleet
from support.inspections import IDENTITY, verification
from support.kube_objects import NPU, VERIFIED, node, pod
from support.memory_cluster import MemoryCluster

SETTINGS = Settings({"npu_verify_probe_image": "probe:1"}.get)
FLAGS = "device-plugin -volcanoType=true -presetVirtualDevice=true"


def run_part(api, namespace, name, image):
    found = pod(name)
    found["metadata"]["namespace"], found["spec"]["containers"][0]["image"] = namespace, image
    api.put("pods", found)


def put_plugin(api, flags=FLAGS, tag="v7.3.0"):
    found = api.put("daemonsets", cluster_fleet.daemon_set("plugin", f"ascend-k8sdeviceplugin:{tag}"))
    found["spec"]["template"]["spec"]["containers"][0] |= {"command": ["/bin/bash", "-c", "--"], "args": [flags]}


@pytest.fixture
def api(monkeypatch):
    api = MemoryCluster(monkeypatch)
    api.has_volcano = True
    api.put("configmaps", vendor.configuration())
    run_part(api, "volcano-system", "volcano-scheduler", "volcanosh/vc-scheduler:v1.12.0")
    run_part(api, "mindx-dl", "clusterd", "clusterd:v7.3.0")
    put_plugin(api)
    return api


def statuses(is_expected=True):
    return [check.status for check in volcano_checks.of_cluster(Cluster(), volcano.installed(Cluster()), is_expected)]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda api: None, ["pass"]),
        (lambda api: put_plugin(api, "device-plugin -logLevel=0"), ["fail"]),
        (lambda api: put_plugin(api, "device-plugin -volcanoType=true -presetVirtualDevice=false"), ["fail"]),
        (lambda api: api.put("configmaps", vendor.configuration(preset="false")), ["fail"]),
        (lambda api: api.objects.pop(("pods", "mindx-dl", "clusterd")), ["fail"]),
        (lambda api: api.objects.pop(("pods", "volcano-system", "volcano-scheduler")), ["fail"]),
        (lambda api: put_plugin(api, tag="v26.1.0"), ["warn"]),
        (lambda api: run_part(api, "volcano-system", "volcano-scheduler", "volcanosh/vc-scheduler:v1.9.0"), ["warn"]),
        (lambda api: api.put("configmaps", vendor.configuration("volcano-npu_v26.1.0_linux-x86_64")), ["warn", "warn"]),
        (lambda api: api.put("configmaps", vendor.configuration("deviceshare")), ["fail"]),
        (lambda api: api.refusals.update({("get", "configmaps"): 403}), ["warn"]),
        (lambda api: setattr(api, "has_volcano", False), ["warn"]),
    ],
)
def test_the_settings_that_must_agree(api, change, expected):
    change(api)
    assert statuses() == expected


def test_volcano_may_run_without_clusterd_if_it_is_told_so(api):
    api.put("configmaps", vendor.configuration(clusterd="false"))
    del api.objects["pods", "mindx-dl", "clusterd"]
    assert statuses() == ["pass"]


def test_the_upstream_volcano_is_no_concern_of_a_plugin_that_does_not_run_for_it(api):
    api.put("configmaps", vendor.configuration("deviceshare"))
    assert statuses(is_expected=False) == []


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("-volcanoType", True),
        ("--volcanoType=True", True),
        ("-volcanoType=true -volcanoType=false", False),
        ("-volcanoTypes", False),
    ],
)
def test_a_flag_is_read_as_go_reads_it(words, expected):
    found = pod()
    found["spec"]["containers"][0]["command"] = ["device-plugin", *words.split()]
    assert daemon_set.runs_for_volcano(found) is expected


def member_node(family, chips, label=""):
    labels = VERIFIED | {"npuops.ascend/family": family} | ({"accelerator-type": label} if label else {})
    return node(offers={NPU: chips}, labels=labels)


@pytest.mark.parametrize(
    ("release", "label", "is_listed", "count"),
    [
        ("7.3.0", "", True, 0),
        ("7.2.RC1", "", True, 1),
        ("7.3.0", "module", True, 1),
        ("7.3.0", "module-910b-8", False, 1),
    ],
)
def test_a_nodes_label_and_its_place_in_clusterd(release, label, is_listed, count):
    found = volcano.Volcano(f"- name: volcano-npu_v{release}_linux-aarch64")
    assert (
        len(volcano_checks.of_node(found, member_node("910b", 8, label), "910b", Holds(is_listed=is_listed))) == count
    )


@pytest.mark.parametrize(
    ("found", "chips", "status"),
    [
        (vendor.separated("npu-1", "Ascend910-0", "Ascend910-2"), [0, 2], ["fail"]),
        (vendor.cluster_info({"npu-1": vendor.with_public_fault({}, "Ascend910-5")}), [5], ["fail"]),
        (vendor.node_fault("npu-1", "PreSeparate", "PreSeparateFault"), [], ["fail"]),
        (vendor.node_fault("npu-1", "Healthy", "NotHandleFault"), [], ["warn"]),
        (vendor.separated("npu-10", "Ascend910-0"), [], []),
        (
            vendor.config_map(
                "cluster-system", "clusterd-manual-info-cm", {"npu-1": '{"Total": ["Ascend910-1"], "Detail": 3}'}
            ),
            [1],
            ["fail"],
        ),
    ],
)
def test_what_clusterd_and_noded_hold(api, found, chips, status):
    api.put("configmaps", found)
    holds = SchedulerHolds(Cluster()).of("npu-1")
    assert (holds.chips, [check.status for check in volcano_checks.of_holds(holds, True)]) == (chips, status)


def test_holds_that_may_not_be_read_are_not_taken_for_none(api):
    api.refusals["list", "configmaps"] = 403
    assert [check.status for check in volcano_checks.of_holds(SchedulerHolds(Cluster()).of("npu-1"), True)] == ["warn"]


def target(found, family, used=0, holds=Holds()):  # noqa: B008
    plugin = pod("ascend-device-plugin-x", owner="DaemonSet")
    plugin["spec"]["containers"][0]["command"] = FLAGS.split()
    member = Member(Machine("npu-1", IDENTITY, ""), verification(None, family))
    return probe_or_result(member, found, [pod(chips=used), plugin], SETTINGS, True, False, holds)


@pytest.mark.parametrize(
    ("family", "chips", "label", "used", "expected"),
    [
        ("910b", 8, "module-910b-8", 0, [7]),
        ("910b", 16, "", 0, [15]),
        ("a3", 16, "", 0, [14, 15]),
        ("a3", 16, "module-a3-16-super-pod", 15, [15]),
        ("910", 8, "module", 0, [7]),
    ],
)
def test_the_scheduler_places_the_probe_on_part_of_each_kind_of_node(family, chips, label, used, expected):
    found = member_node(family, chips, label)
    manifest = probe.manifest(target(found, family, used), SETTINGS)
    assert (manifest["spec"]["schedulerName"], vendor.choose(manifest, found, list(range(used, chips)))) == (
        "volcano",
        expected,
    )


def test_it_refuses_a_pod_that_names_no_rules():
    with pytest.raises(vendor.Refusal):
        vendor.choose(
            probe.manifest(probe.ProbeTarget("npu-1", NPU), SETTINGS), member_node("910b", 8, "module-910b-8"), [0]
        )


def test_with_no_volcano_the_probe_takes_the_whole_node_or_is_skipped():
    found = member_node("910b", 8)
    assert (target(found, "910b", holds=None).chips, target(found, "910b", 1, None).check.status) == (8, "skipped")


@pytest.mark.parametrize(
    ("chosen", "time", "status"),
    [("Ascend910-7", probe.SERVED, "pass"), ("Ascend910-3", probe.SERVED, "fail"), ("Ascend910-7", "17", "fail")],
)
def test_the_probe_passes_only_on_the_chips_that_volcano_chose(chosen, time, status):
    found, layout = probe.manifest(target(member_node("910b", 8), "910b"), SETTINGS), Layout(MODELS["910b"])
    said = layout.head("24.1.0") + layout.chip(MODELS["910b"].chips[7], "OK") + "saw /dev/davinci7"
    found["metadata"]["annotations"] |= {NPU: chosen, "predicate-time": time}
    found["status"] = {"containerStatuses": [{"state": {"terminated": {"exitCode": 0, "message": said}}}]}
    assert probe.judge(found, 1).check.status == status
