"""The rank table's forms, and what it refuses."""

import json

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.plugin_utils._fabric import fleet_ports
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.fabric import rank_table
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.network.readings import READING
from support.fabrics import fleet
from support.memory_host import MemoryHost


@pytest.fixture
def write(tmp_path):
    def write(nodes, lost=(), **variables):
        host = MemoryHost(tmp_path, ascend_report_dir=str(tmp_path), **variables)
        host.hosts = [node.name for node in nodes] + list(lost)
        host.others = {node.name: {"ansible_host": f"10.77.0.{node.name[4:]}"} for node in nodes}
        for node in nodes:
            READING.put(host.store, node, node.name)
        for name in lost:
            fleet_ports.NODE_ERROR.put(host.store, "It cannot be reached.", name)
        rank_table.write(host)
        return json.loads((tmp_path / "rank_table.json").read_text())

    return write


def test_version_1_0_has_only_text_and_an_order_that_the_inventory_does_not_change(write):
    table = write(fleet(11, chips=2)[::-1])
    assert table == write(fleet(11, chips=2))
    assert [server["server_id"] for server in table["server_list"]] == [f"npu-{number}" for number in range(11)]
    assert table | {"server_list": table["server_list"][1]} == {
        "status": "completed",
        "version": "1.0",
        "server_count": "11",
        "server_list": {
            "server_id": "npu-1",
            "device": [
                {"device_id": "0", "device_ip": "10.0.0.32", "rank_id": "2"},
                {"device_id": "1", "device_ip": "10.0.0.33", "rank_id": "3"},
            ],
        },
    }


def in_pods(*pods):
    nodes = fleet(len(pods), chips=2, family="a3")
    for number, (node, pod) in enumerate(zip(nodes, pods, strict=True)):
        for port in node.ports:
            port.super_pod, port.sdid = pod, str(number << 22 | port.physical_id)
    return nodes


def test_version_1_2_keeps_each_super_pod_together(write):
    table = write(in_pods("1", "0", "1"))
    assert (table["version"], table["server_list"][0]["device"][1]["super_device_id"]) == ("1.2", "4194305")
    assert table["super_pod_list"] == [
        {"super_pod_id": "0", "server_list": [{"server_id": "npu-1"}]},
        {"super_pod_id": "1", "server_list": [{"server_id": "npu-0"}, {"server_id": "npu-2"}]},
    ]


def test_only_a_single_super_pod_needs_no_addresses(write):
    one, two = in_pods("1", "1"), in_pods("1", "2")
    for port in (port for node in one + two for port in node.ports):
        port.live, port.saved = {}, {}
    assert "device_ip" not in write(one)["server_list"][0]["device"][0]
    with pytest.raises(AscendError, match="npu-0 has no address for chips 0, 1"):
        write(two)


def test_mindies_form_has_addresses_for_ids_and_the_master_first(write, tmp_path):
    table = write(fleet(3), ascend_rank_table_mindie=True, ascend_rank_table_master="npu-2")
    assert [(server["server_id"], server["container_ip"]) for server in table["server_list"]] == [
        (f"10.77.0.{number}",) * 2 for number in (2, 0, 1)
    ]
    assert (tmp_path / "rank_table.json").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("changes", "lost", "said"),
    [
        ({"live": {}}, (), "npu-1 has no address for chip 3"),
        (
            {"live": {"address": "10.0.0.16/16"}},
            (),
            "Chip 3 of npu-1 has the address 10.0.0.16, as does chip 0 of npu-0",
        ),
        ({"live": {"IPv6 address": "fd00::3/64"}}, (), "Chip 3 of npu-1 has an address of IPv6"),
        ({"problem": "it hangs"}, (), "Chip 3 of npu-1 cannot be read"),
        ({}, ("npu-9",), "npu-9: It cannot be reached"),
    ],
)
def test_a_refusal_names_the_chip_and_leaves_the_earlier_table(write, tmp_path, changes, lost, said):
    before, nodes = write(fleet(2)), fleet(2)
    vars(nodes[1].ports[3]).update(changes)
    with pytest.raises(AscendError, match=said):
        write(nodes, lost)
    assert json.loads((tmp_path / "rank_table.json").read_text()) == before
