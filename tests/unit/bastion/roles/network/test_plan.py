"""From variables to each chip's settings, for one node and for the whole inventory."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._chips.in_use import InUse
from ansible_collections.npuops.ascend.plugins.module_utils._engine.cri import Sandbox
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.network import fleet_plan, tasks
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.network.node_ports import NodePorts
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.network.readings import READING
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.network.settings import NetworkSettings
from support.fabrics import port
from support.memory_host import MemoryHost

FOUR = [f"10.{plane}.0.0/24" for plane in range(4)]


def variables(**short):
    return {f"npu_network_{name}": value for name, value in short.items()}


def config(**short):
    return NetworkSettings(variables(**short).get).config()


@pytest.mark.parametrize(
    ("given", "of_chip_5"),
    [
        ({"subnet": "10.20.0.0/16", "node_index": "0"}, {"address": "10.20.0.21/16"}),
        ({"subnet": "10.20.0.0/16", "node_index": 20}, {"address": "10.20.1.85/16"}),
        ({"subnet": "10.20.0.0/24", "node_index": 20, "addresses_per_node": 8}, {"address": "10.20.0.173/24"}),
        ({"first_address": " 10.0.0.252/16 "}, {"address": "10.0.1.1/16"}),
        ({"addresses": [f"10.0.0.{9 - n}" for n in range(8)], "subnet": "10.0.0.0/24"}, {"address": "10.0.0.4/24"}),
        (
            {"subnet": FOUR, "node_index": 1, "gateway": "10.0.0.1,10.1.0.1, 10.2.0.1,10.3.0.1"},
            {"address": "10.1.0.9/24", "gateway": "10.1.0.1", "netdetect": "10.1.0.1"},
        ),
        (
            {"first_address": "FD00:0::A/64", "gateway": "fd00::01", "netdetect": "fd01::1"},
            {"IPv6 address": "fd00::f/64", "IPv6 gateway": "fd00::1", "IPv6 netdetect": "fd01::1"},
        ),
        (
            {"mtu": "4200", "tls": "no", "pfc": "0,0,0,0,1,0,0,0", "dscp": {33: 2}},
            {"MTU": "4200", "TLS": "off", "PFC": "0,0,0,0,1,0,0,0", "DSCP 33": "2"},
        ),
        ({"pfc": [False] * 4 + [True] + [False] * 3}, {"PFC": "0,0,0,0,1,0,0,0"}),
        ({"first_address": '["10.0.0.2/24", "10.1.0.2/24"]'}, {"address": "10.1.0.4/24"}),
        ({"pool": "a"}, {}),
    ],
)
def test_a_chips_settings(given, of_chip_5):
    assert config(**given).for_chips(list(range(8)))[5] == of_chip_5
    assert sorted(config(**given).names) == sorted(of_chip_5)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"addresses": ["10.0.0.1/24"] * 7}, "has 7 addresses for 8 chips"),
        ({"addresses": ["10.0.0.300/24"]}, "'10.0.0.300/24', which is not an address"),
        ({"first_address": "10.0.0.2"}, "no prefix length"),
        ({"first_address": "10.0.0.250/24"}, "puts chip 5 outside the usable addresses of 10.0.0.0/24"),
        ({"first_address": "10.1.0.2/24", "subnet": "10.0.0.0/24"}, "outside npu_network_subnet"),
        ({"first_address": "10.0.0.2/24", "gateway": "10.1.0.1"}, "outside the subnet of chip 0"),
        ({"first_address": "10.0.0.2/24", "gateway": "fd00::1"}, "mix IPv4 and IPv6"),
        ({"first_address": "10.0.0.2/24", "addresses": ["10.0.0.2/24"]}, "both set"),
        ({"subnet": "10.0.0.0/24"}, "without npu_network_node_index"),
        ({"subnet": "10.0.0.5/24", "node_index": 1}, "not a subnet"),
        ({"subnet": "10.0.0.0/24", "node_index": 15}, "outside the usable addresses"),
        ({"subnet": "10.0.0.0/24", "node_index": 1, "addresses_per_node": 4}, "too few for chip 7"),
        ({"gateway": "10.0.0.1"}, "given no addresses"),
        ({"first_address": "10.0.0.2/24", "gateway": "10.0.0.0"}, "10.0.0.0, which no host of 10.0.0.0/24 can have"),
        ({"first_address": "10.0.0.2/24", "gateway": "10.0.0.255"}, "no host of 10.0.0.0/24 can have"),
        ({"first_address": "10.0.0.2/24", "netdetect": "10.0.0.255"}, "no host of 10.0.0.0/24 can have"),
        ({"first_address": "10.0.0.2/24", "netdetect": "127.0.0.1"}, "a loopback address"),
        ({"subnet": "127.0.0.0/16", "node_index": 1}, "a loopback address"),
        ({"subnet": "224.0.0.0/16", "node_index": 1}, "a multicast address"),
        ({"subnet": "0.0.0.0/0", "node_index": 1}, "an unspecified address"),
        ({"first_address": "fe80::10/64"}, "a link-local address"),
        ({"addresses": ["240.0.0.2/24"]}, "a reserved address"),
        ({"mtu": 1000}, "not from 1280 to 9702"),
        ({"pfc": [4]}, "each of the eight priorities"),
        ({"dscp": {33: 4}}, "maps 33 to 4"),
    ],
)
def test_a_slip_is_named(given, said):
    with pytest.raises(AscendError, match=said):
        config(**given).for_chips(list(range(8)))


@pytest.mark.parametrize(
    ("chips", "outside", "said"),
    [
        (8, {"first_address": "10.0.0.24/16"}, ""),
        (8, {"first_address": "10.0.0.8/16"}, ""),
        (16, {"first_address": "10.0.0.8/16"}, "10.0.0.16 is given to chip 8 of far and to chip 0 of npu-1."),
        (8, {"subnet": "10.0.0.0/16", "node_index": 0}, "10.0.0.16 is given to chip 0 of far and to chip 0 of npu-1."),
        (
            8,
            {"first_address": "10.0.9.1/16", "gateway": "10.0.0.17"},
            "10.0.0.17 is given to chip 1 of npu-1, and is the gateway of far.",
        ),
        (
            8,
            {"addresses": [f"10.0.9.{n}/16" for n in range(1, 8)]},
            "For far, npu_network_addresses has 7 addresses for 8 chips.",
        ),
        (8, {"subnet": "10.0.0.0/16"}, ""),
    ],
)
def test_a_host_outside_the_run_is_checked_too(tmp_path, chips, outside, said):
    host = MemoryHost(tmp_path)
    host.others = {"far": variables(**outside)}
    node = NodePorts("npu-1", "910b", [port(chip) for chip in range(chips)], config(first_address="10.0.0.16/16"))
    READING.put(host.store, node, "npu-1")
    assert " ".join(problem.detail for problem in fleet_plan.problems(host)) == said


def test_a_chip_waits_for_the_one_in_use_whose_address_it_is_to_get_but_a_file_waits_for_nothing():
    ports = [port(chip, f"10.0.0.{chip + 1}/24") for chip in range(5)]
    ports[4].saved = {}
    node = NodePorts("npu-1", "910b", ports, config(addresses=[f"10.0.0.{n}/24" for n in (9, 1, 2, 8, 5)]))
    job = InUse(pods=[Sandbox("vision", "job", "uid", "", "")])
    assert tasks.deferrals(node, {0: job, 4: job}, {"10.0.0.8": "chip 7 of far"}) == {
        0: "is in use by vision/job",
        1: "is to get 10.0.0.1, which chip 0 still has",
        2: "is to get 10.0.0.2, which chip 1 still has",
        3: "is to get 10.0.0.8, which chip 7 of far still has",
    }
