"""Which chips are bad, why, and what is promised about them."""

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.health import chip_faults
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.health.fault_levels import SOURCE_PHRASES
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.health.plugin_view import PluginViews, view_of
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.health.slice_offers import Split
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.lookup import answer_lines, device_pods
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.lookup.node_query import NodeReply
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.client import ApiError
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.find_pods import find_pods
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.verify import offers
from support.kube_objects import NPU, node, pod
from support.sick_chips import facts, plugin_data

SHORT = node(withheld=1)
ON_0 = pod(chips=1, owner="Job", annotations={"huawei.com/AscendReal": "Ascend910-0"})


def fault(sick, table=None, **plugin):
    view = view_of(node(withheld=len(plugin.get("withheld", ()))), plugin_data(**plugin), table or {})
    (found,) = chip_faults.find(facts({0: sick}), view)
    return found


@pytest.mark.parametrize(
    ("sick", "table", "by_plugin", "source", "remedy"),
    [
        ("Alarm 80E01801", {"80E01801": "SeparateNPU"}, "RestartNPU", "the cluster's table", "replace"),
        ("Alarm 80E01801", {}, "RestartNPU", "the device plugin", "reset"),
        ("Alarm 80E01801", {"80E01801": "Misspelt"}, "ManuallySeparateNPU", "our table", "rerun"),
        ("Alarm 0x80e18005", {}, "", "our table", "reset"),
        ("Alarm 81078603", {}, "PreSeparateNPU", "the device plugin", "ask"),
        ("Alarm 81078603", {"81078603": "NotHandleFault"}, "PreSeparateNPU", "the device plugin", "ask"),
        ("Warning 12345678", {}, "", "npu-smi's severity", "nothing"),
        ("Critical 12345678", {}, "", "npu-smi's severity", "ask"),
    ],
)
def test_a_codes_level_comes_from_the_best_source_which_is_named(sick, table, by_plugin, source, remedy):
    found = fault(sick, table, levels={0: {sick.split()[1]: by_plugin}})
    assert found.remedy == remedy
    assert found.data("npu-1")["faults"][0]["source"] == source
    assert f"{SOURCE_PHRASES[source]})" in found.symptoms


@pytest.mark.parametrize(
    ("sick", "plugin", "remedy"),
    [
        ("Alarm 80E18401 80E18402", {}, "replace"),
        ("Alarm", {}, "reset"),
        ("Missing", {"withheld": [0], "levels": {0: {"40F84E00": "RestartNPU"}}}, "reboot"),
        ("OK", {"withheld": [0], "isolated": [0]}, "free"),
        ("Alarm 80E01801", {"withheld": [0], "isolated": [0]}, "reset"),
        ("OK", {"withheld": [0]}, "ask"),
        ("Warning 80E18401", {"withheld": [0]}, "ask"),
    ],
)
def test_the_remedy_is_that_of_the_worst_symptom(sick, plugin, remedy):
    assert fault(sick, **plugin).remedy == remedy


def answer(device, sick, member, data, reached=True):
    evidence = device_pods.ClusterFacts("npu-1", member, [ON_0], "", view_of(member, data, {}))
    return device_pods.answer(evidence, NodeReply(facts(sick)) if reached else NodeReply(error="no route"), device)


@pytest.mark.parametrize(
    ("member", "data", "is_promised"),
    [
        (SHORT, plugin_data(withheld=[0]), True),
        (SHORT, plugin_data(withheld=[1]), False),
        (SHORT, None, False),
        (node(), plugin_data(withheld=[0]), False),
        (SHORT, {"DeviceInfoCfg": "{"}, False),
        (SHORT, {"DeviceInfoCfg": '{"DeviceInfo": {"DeviceList": {"x-Fault": "[3]", "x-Unhealthy": 7}}}'}, False),
    ],
)
def test_a_replacement_is_promised_to_stay_off_only_a_chip_that_is_withheld_by_name(member, data, is_promised):
    said = find_pods.describe_rescheduling(answer("0", {0: "Alarm 80E21007"}, member, data), member)
    assert ("kubectl cordon npu-1" not in said) == is_promised


@pytest.mark.parametrize("reached", [True, False])
def test_an_isolated_chip_that_npu_smi_calls_well_is_named_with_its_pod_and_the_fix(reached):
    found = answer("unhealthy", {}, SHORT, plugin_data(withheld=[0], isolated=[0]), reached)
    (bad,) = found.data()["bad_chips"]
    assert (bad["device"], bad["isolated"], bad["serial"]) == ("Ascend910-0", True, "SN0" if reached else None)
    assert [entry["owner"] for entry in bad["pods"]] == ["Job/train"]
    assert "npuops.ascend.repair -e ascend_node=npu-1" in " ".join(answer_lines.of_node(found))


def test_verify_names_the_withheld_chip_and_why():
    view = view_of(SHORT, plugin_data(withheld=[1], levels={1: {"80E18005": "RestartNPU"}}), {})
    (check,) = offers.checks(Split([], 2), SHORT, True, view)
    assert check.status == "fail"
    assert "withholds chip 1. Chip 1 has code 80E18005" in check.detail
    assert check.fix.startswith("It needs a reset.")


def test_a_withheld_chip_is_named_where_shares_hide_the_count():
    member = node(offers={NPU: 2, f"{NPU}-memory": 2})
    member["status"]["allocatable"][NPU] = "1"
    found = offers.checks(Split([], 3), member, True, view_of(member, plugin_data(withheld=[1]), {}))
    assert [(check.id, check.status) for check in found] == [("node.resources", "pass"), ("node.withheld", "warn")]


class Forbidding:
    def serves(self, _kind):
        return False

    def get(self, *_what):
        raise ApiError(403, {}, "", "")


@pytest.mark.parametrize(("member", "statuses"), [(SHORT, ["fail", "warn"]), (node(), ["pass", "warn"])])
def test_without_the_right_to_read_the_config_map_it_is_not_known(member, statuses):
    found = offers.checks(Split([], 2), member, True, PluginViews(Forbidding()).of(member))
    assert [check.status for check in found] == statuses
    assert all("is not known" in check.detail for check in found if check.status != "pass")
