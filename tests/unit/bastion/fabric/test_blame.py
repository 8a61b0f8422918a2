"""Who is blamed for what, on fleets in memory."""

import random
from collections import defaultdict

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._network.traffic import PingResult
from ansible_collections.npuops.ascend.plugins.plugin_utils._fabric import bandwidth
from ansible_collections.npuops.ascend.plugins.plugin_utils._fabric.analysis import FabricAnalysis
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.network.port_config import PortConfig
from support import fabrics
from support.fabrics import Wiring, fleet, investigate


@pytest.mark.parametrize("layout", fabrics.LAYOUTS)
@pytest.mark.parametrize("size", [1, 2, 3, 33])
def test_a_sound_fleet_is_proved_by_one_ping_for_each_chip_at_the_full_mtu(layout, size):
    found = investigate(fleet(size, layout))
    assert (len(found.judged.proved), found.suspects, found.most_from_one_chip) == (8 * size, [], 1)
    assert {sent.ping.size for sent in found.sent} == {8192 - 28}


def really_faulty(nodes, wiring):
    """A lost uplink is a fault only for ports that have a live partner beyond it."""
    ports = {(node.name, port.physical_id): port for node in nodes for port in node.ports}
    faulty, is_planes = wiring.dead | wiring.small_frames, ports["npu-0", 0].switch.startswith("plane")
    alive = {port.switch for key, port in ports.items() if key not in faulty}
    cut = wiring.cut if len(alive) > 1 and not is_planes else set()
    return faulty | {key for key, port in ports.items() if port.switch in cut}


def judge_seed(seed, size=None):
    nodes, wiring = fabrics.seeded(seed, size)
    found, faulty = investigate(nodes, wiring), really_faulty(nodes, wiring)
    named = defaultdict(set)
    for suspect in found.suspects:
        named[suspect.tie].update((port.node, port.physical_id) for port in suspect.ports)
    assert (seed, faulty - named[True] - named[False], named[False] - faulty) == (seed, set(), set())
    assert not named[True] or named[True] & faulty, seed


def test_every_fault_is_a_suspect_and_a_sound_port_only_in_a_tie():
    for seed in range(100):
        judge_seed(seed)


@pytest.mark.parametrize(("seed", "size"), [(1, 100), (2, 100), (3, 300), (5, 1000)])
def test_so_it_is_in_large_fleets(seed, size):
    judge_seed(seed, size)


def ports_of(nodes, test):
    return {(node.name, port.physical_id) for node in nodes for port in node.ports if test(node, port)}


def test_a_port_a_node_and_a_switch_are_each_named_once():
    nodes = fleet(16, "a leaf for four nodes")
    wiring = Wiring(ports_of(nodes, lambda node, _: node.name == "npu-5"), {("npu-9", 3)}, {"leaf-3"})
    found = investigate(nodes, wiring)
    assert found.named == [
        ("leaf-3", None, "no_traffic", False),
        ("npu-5", None, "no_traffic", False),
        ("npu-9", 3, "large_frames", False),
    ]
    assert [(suspect.switch, suspect.port) for suspect in found.suspects] == [
        ("leaf-3", ""),
        ("leaf-1", ""),
        ("leaf-2", "9/3"),
    ]


def test_two_nodes_tell_the_ends_apart_only_across_rails():
    wiring = Wiring({("npu-1", 2)})
    assert investigate(fleet(2), wiring).named == [("npu-1", 2, "no_traffic", False)]
    tied = investigate(fleet(2), wiring, across_rails=False)
    assert tied.named == [("npu-0", 2, "no_traffic", True), ("npu-1", 2, "no_traffic", True)]
    assert "cannot be told" in tied.suspects[0].cause


def test_of_two_switches_that_do_not_reach_each_other_the_larger_is_not_taken_for_sound():
    found = investigate(fleet(6, "a leaf for four nodes"), Wiring(cut={"leaf-0"}))
    assert found.named == [("leaf-0", None, "no_traffic", True), ("leaf-1", None, "no_traffic", True)]


def test_two_nodes_on_two_switches_that_do_not_reach_each_other_are_not_blamed_themselves():
    nodes = fleet(2)
    for port in (port for node in nodes for port in node.ports):
        port.switch = f"leaf-{port.physical_id % 2}"
    assert [entry[0] for entry in investigate(nodes, Wiring(cut={"leaf-0"})).named] == ["leaf-0", "leaf-1"]


def test_a_port_that_loses_some_pings_is_blamed_and_one_lost_ping_only_warns():
    chance, lost = random.Random(3), []
    lossy = investigate(
        fleet(4),
        lambda _, *ends: PingResult.LOST if ("npu-1", 2) in ends and chance.random() < 0.7 else PingResult.ARRIVED,
    )
    assert [entry[:2] for entry in lossy.named] == [("npu-1", 2)]
    once = investigate(fleet(4), lambda *_: PingResult.ARRIVED if lost else lost.append(1) or PingResult.LOST)
    assert (once.named, len(once.judged.proved), [warning.kind for warning in once.judged.warnings]) == (
        [],
        32,
        ["loss"],
    )


def test_a_chip_that_cannot_send_is_proved_by_the_pings_to_it_and_a_lone_one_is_not():
    mute = investigate(
        fleet(3), lambda _, source, _target: PingResult.NOT_SENT if source[0] == "npu-1" else PingResult.ARRIVED
    )
    assert (mute.named, len(mute.judged.proved)) == ([], 24)
    assert list(investigate(fleet(1, chips=1)).judged.unproved) == [("npu-0", 0)]


def super_pod(size):
    nodes = fleet(size, chips=16, family="a3")
    for number, node in enumerate(nodes):
        for port in node.ports:
            port.super_pod, port.sdid = "7", str(number << 22 | port.physical_id)
    return nodes


@pytest.mark.parametrize("size", [1, 2])
def test_an_a3_cards_chips_never_ping_each_other_and_a_super_pod_is_pinged_over_hccs_too(size):
    sound = investigate(super_pod(size))
    assert (len(sound.judged.proved), sound.most_from_one_chip) == (16 * size, 2)
    found = investigate(
        super_pod(size),
        lambda ping, *ends: PingResult.LOST if ping.over_hccs and ("npu-0", 5) in ends else PingResult.ARRIVED,
    )
    assert found.named == [("npu-0", 5, "hccs", False)]
    assert [sent for sent in found.sent if (sent.node, sent.ping.chip ^ 1) == (sent.to_node, sent.to_chip)] == []


@pytest.mark.parametrize(
    ("changes", "kind"),
    [
        ({"has_link": False}, "link"),
        ({"speed": 100000}, "speed"),
        ({"live": {"MTU": "1500"}}, "mtu"),
        ({"live": {"TLS": "on"}}, "tls"),
        ({"live": {"address": "10.0.0.16/16"}}, "repeated_address"),
        ({"saved": {"address": "10.0.9.9/16"}}, "stale_address"),
        ({"live": {"address": ""}}, "no_address"),
    ],
)
def test_what_a_reading_shows_is_blamed_on_just_that_port(changes, kind):
    nodes = fleet(3)
    port = nodes[1].ports[4]
    for name, value in changes.items():
        merged = getattr(port, name) | value if isinstance(value, dict) else None
        setattr(port, name, {key: text for key, text in merged.items() if text} if merged else value)
    found = investigate(nodes)
    assert found.named == [("npu-1", 4, kind, False)]
    assert list(found.judged.unproved) == [("npu-0", 0)] * (kind == "repeated_address")


def test_flaps_weak_light_and_a_missing_gateway_only_warn():
    nodes = fleet(2)
    nodes[0].ports[1].losses_of_link, nodes[0].ports[2].weak_light = 5, "Rx lane 2"
    del nodes[1].ports[3].live["gateway"]
    found = investigate(nodes)
    assert (found.named, len(found.judged.proved)) == ([], 16)
    assert [warning.kind for warning in found.judged.warnings] == ["flaps", "optics", "gateway"]


def test_subnets_with_no_gateway_between_them_are_not_proved():
    nodes = fleet(9, "a routed subnet for each leaf")
    for port in nodes[8].ports:
        del port.live["gateway"]
    found = investigate(nodes)
    assert (found.named, {node for node, _chip in found.judged.unproved}) == ([], {"npu-8"})


def test_half_against_half_is_a_tie_unless_the_inventory_or_the_pools_decide():
    def named(**changes):
        nodes = fleet(2)
        for port in nodes[1].ports:
            port.live["TLS"] = "on"
        vars(nodes[1]).update(changes)
        return investigate(nodes).named

    assert named() == [("npu-0", None, "tls", True), ("npu-1", None, "tls", True)]
    assert named(config=PortConfig(tls=False)) == [("npu-1", None, "tls", False)]
    assert named(pool="other") == []


@pytest.mark.parametrize("size", [2, 3, 5])
def test_no_chip_is_in_two_bandwidth_tests_at_once_and_only_the_slow_end_is_blamed(size):
    analysis = FabricAnalysis(fleet(size, chips=3))
    tests = bandwidth.ring_of_tests(analysis.groups[0].ends)
    roles = [(in_pass, end) for in_pass, *ends in tests for end in ends]
    assert len(set(roles)) == len(roles) == 6 * size
    pairs = [((one.node, one.chip), (other.node, other.chip)) for _, one, other in tests]
    _, slow = bandwidth.judge(analysis, [(*pair, 9000 if ("npu-1", 1) in pair else 23000) for pair in pairs])
    assert [(fault.node, fault.port.physical_id, fault.is_tie) for fault in slow] == [("npu-1", 1, False)]
