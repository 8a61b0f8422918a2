"""Reading the device plugin's ConfigMaps."""

import json

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.health import chip_faults
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.health.plugin_view import PluginViews, view_of
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import credentials
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.client import Cluster
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.find_pods import whole_fleet
from lab.vendor import plugin_config_map
from lab.vendor.plugin_health import Judge
from support.kube_objects import NPU, node
from support.memory_cluster import MemoryCluster
from support.memory_host import MemoryHost
from support.samples import samples
from support.sick_chips import facts

REAL = samples("real-outputs/plugin-26.1.0-isolated-and-well.json")
WELL = {chip: ["OK"] for chip in range(8)}


def isolating_chip_6(*still):
    """Return the ConfigMap's data of a simulated 26.1.0. `still` has the chip's present health and codes."""
    judge = Judge(keeps_reasons=True)
    for state in [["Alarm", "80E01801"], ["OK"]] * 2 + [list(still) or ["OK"]]:
        judge.look(WELL | {6: state})
    return plugin_config_map.data_of(judge, "Ascend910", set(), 0)


def found_in(data, withheld, is_asked):
    view = view_of(node(offers={NPU: 8}, withheld=withheld), data, {})
    (chip,) = chip_faults.find(facts(count=8) if is_asked else None, view)
    return chip.device, chip.codes, chip.is_isolated, chip.is_withheld, chip.remedy


@pytest.mark.parametrize("is_asked", [True, False])
@pytest.mark.parametrize("withheld", [1, 0])
def test_the_code_that_led_to_an_isolation_is_no_present_fault(withheld, is_asked):
    assert found_in(isolating_chip_6(), withheld, is_asked) == ("Ascend910-6", [], True, bool(withheld), "free")


def test_another_code_of_an_isolated_chip_counts_while_npu_smi_cannot_be_asked():
    data = isolating_chip_6("Critical", "80E18402")
    assert found_in(data, 1, is_asked=False) == ("Ascend910-6", ["80E18402"], True, True, "replace")


@pytest.mark.parametrize("path", REAL)
@pytest.mark.parametrize("is_asked", [True, False])
def test_the_real_plugins_isolated_and_well_chip_only_needs_freeing(path, is_asked):
    assert found_in(json.loads(path.read_text()), 1, is_asked) == ("Ascend910-6", [], True, True, "free")


@pytest.mark.parametrize("path", REAL)
def test_the_simulated_plugin_writes_what_the_real_one_does(path):
    def content(data):
        lists = json.loads(data["DeviceInfoCfg"])["DeviceInfo"]["DeviceList"]
        faults, reasons = json.loads(lists.pop(f"{NPU}-Fault")), json.loads(data["UpgradeFaultReason"])
        del faults[0]["fault_time_and_level_map"]["80E01801"]["fault_time"], reasons["Ascend910-6"][0]["upgrade_time"]
        return lists, faults, reasons, data["ManuallySeparateNPU"]

    assert content(isolating_chip_6()) == content(json.loads(path.read_text()))


@pytest.fixture
def fleet(monkeypatch):
    """Three Nodes that offer all their chips. The plugin of the last isolates one."""
    api = MemoryCluster(monkeypatch)
    monkeypatch.setattr(credentials, "find", lambda *_given: None)
    for number in range(3):
        api.put("nodes", node(f"npu-{number}", offers={NPU: 8}))
    metadata = {"name": "mindx-dl-deviceinfo-npu-2", "namespace": "kube-system"}
    api.put("configmaps", {"metadata": metadata, "data": isolating_chip_6()})
    return api


def test_find_pods_names_an_isolated_chip_that_is_still_on_offer(fleet, tmp_path):
    found = whole_fleet.answer(MemoryHost(tmp_path, ascend_report_dir=str(tmp_path)))["bad_chips"]
    assert [(chip["node"], chip["physical_id"], chip["withheld"]) for chip in found] == [("npu-2", 6, False)]


@pytest.mark.parametrize(
    ("refusals", "verbs"), [({}, ["list"]), ({("list", "configmaps"): 403}, ["list", *["get"] * 4])]
)
def test_a_fleet_costs_one_list_or_without_that_right_one_request_a_node(fleet, refusals, verbs):
    fleet.refusals = refusals
    views = PluginViews(Cluster(), is_for_fleet=True)
    assert [len(views.of(member).isolated) for member in fleet.all("nodes").values()] == [0, 0, 1]
    assert [verb for verb, _plural, _namespace in fleet.requests] == verbs
