"""The npu_network module and the playbooks with no cluster, on a super pod of two A3 nodes."""

import json

import pytest
from lab import fabric
from lab.spec import NodeSpec

pytestmark = pytest.mark.extended
KUBERNETES = None
FLEET = (
    *(NodeSpec(name, "a3", preinstalled="25.2.0", kubelet=False, switches=("leaf",), super_pod=3) for name in "ab"),
)


def answer(run, name):
    return json.loads((run.folder / f"ascend-report/{name}.json").read_text())


def test_a_super_pod_is_proved_over_hccs_and_ipv6_and_has_a_table_of_its_own(lab, bastion, nodes):
    for node in nodes.values():
        node.ssh("rm /etc/hccn.conf")
    first = "fd00::{{ 16 if inventory_hostname == 'a' else 32 }}:0/64"
    bastion.must_play(bastion.role("npu_network", vars={"npu_network_first_address": first}))
    fabric.set_link(lab.namespace, "n2c9h", "down")
    proof = bastion.play("fabric")
    found = answer(proof, "fabric")
    assert [(suspect["node"], suspect["physical_id"], suspect["kind"]) for suspect in found["suspects"]] == [
        ("b", 9, "hccs")
    ]
    assert found["proved"] == 31
    refused = bastion.play("rank_table", ascend_report_dir=str(proof.folder / "ascend-report"))
    assert (refused.status, "Chip 9 of b does not get through" in refused.text) == (2, True)
    table = answer(bastion.must_play("rank_table"), "rank_table")
    assert (table["version"], table["super_pod_list"][0]["super_pod_id"]) == ("1.2", "3")
    assert table["server_list"][1]["device"][3] == {
        "device_id": "3",
        "device_ip": "fd00::32:3",
        "super_device_id": str(2 << 22 | 1 << 18 | 1 << 16 | 3),
        "rank_id": "19",
    }


def test_two_addresses_are_swapped_with_their_gateway_and_a_refusal_is_explained(bastion, nodes):
    node, addresses = nodes["a"], [f"10.20.0.{10 + chip}/16" for chip in range(16)]
    assert bastion.module("a", "npu_network", addresses=addresses)["changed"]
    node.ssh("hccn_tool -i 0 -gateway -s gateway 10.20.0.1; : >/var/log/lab-hccn-calls")
    addresses[:2] = addresses[1::-1]
    planned = bastion.module("a", "npu_network", "--check", "--diff", addresses=addresses)
    assert "-address: 10.20.0.11/16 +address: 10.20.0.10/16" in planned["output"]
    assert node.read("/var/log/lab-hccn-calls") == ""
    ports = bastion.module("a", "npu_network", addresses=addresses)["ports"]
    assert ([port["settings"]["address"] for port in ports], ports[0]["settings"]["gateway"]) == (
        addresses,
        "10.20.0.1",
    )
    assert {line.split()[1] for line in node.read("/var/log/lab-hccn-calls").splitlines()} == {"0", "1"}
    refused = bastion.module("a", "npu_network", first_address="192.168.1.10/24")
    assert "Chip 0 is to get 192.168.1.10/24, but the driver keeps 192.0.0.0/8 for itself." in refused["msg"]
