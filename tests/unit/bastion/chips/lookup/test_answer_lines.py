"""A chip has one name, also where npu-smi, the device plugin and /dev number it differently."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.smi import Fault
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.health.plugin_view import view_of
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.lookup import answer_lines, device_pods
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.lookup.node_query import NodeReply
from support.inspections import but, chip
from support.kube_objects import node, pod
from support.sick_chips import facts, plugin_data

DUO, A3 = ["0C", "0C"], ["38", "3A"]


def answer(buses, ids_certain=True):
    """npu-smi's card 2 has the physical ids 4 and 5. A Pod holds both, and the second has a fault."""
    chips = [
        chip(4 + index, health, npu_id=2, chip_id=index, bus_id=f"0000:{buses[index]}:00.0")
        for index, health in enumerate(["OK", "Alarm"])
    ]
    found = but(
        facts(),
        usage={"chips": chips, "ids_certain": ids_certain},
        faults=[Fault(2, 1, "80E18005", {"80E18005": ""})],
        serials={"2": "SN2"},
    )
    member, job = node(withheld=1), pod(chips=2, annotations={"huawei.com/AscendReal": "Ascend910-4,Ascend910-5"})
    cluster = device_pods.ClusterFacts("npu-1", member, [job], "", view_of(member, plugin_data(withheld=[5]), {}))
    return device_pods.answer(cluster, NodeReply(found), "")


@pytest.mark.parametrize("buses", [DUO, A3])
def test_the_text_names_a_chip_by_its_physical_id_and_the_json_keeps_the_plugins_name(buses):
    found = answer(buses)
    text = "\n".join(answer_lines.of_node(found))
    assert "holds chips 4, 5 (from" in text
    assert "\n  chip 5 (npu-smi's NPU 2:1) - " in text
    assert "npu-1 - Chip 5 is at Alarm" in text
    assert f"serial number SN2, PCI address 0000:{buses[1]}:00.0" in text
    assert not any(other in text for other in ("davinci", "Ascend910-", "chip 1"))
    assert [entry["device"] for entry in found.data()["bad_chips"]] == ["Ascend910-5"]


def test_an_inferred_physical_id_is_not_given_as_the_chips_name():
    text = "\n".join(answer_lines.of_node(answer(DUO, ids_certain=False)))
    assert "npu-1 - npu-smi's NPU 2:1 is at Alarm" in text
    assert "\n  npu-smi's NPU 2:1 (probably chip 5) - " in text
