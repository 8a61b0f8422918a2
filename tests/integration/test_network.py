"""The training fleet's chips on real switches, with a driver in each of the three modes."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from lab import fabric, packages
from lab.demo_fleets import TRAINING_FLEET
from support.workloads import KEY_910, pod

OLD, NEW = "24.1.0", "25.2.0"
MODES = {"npu-1": "os_managed", "npu-2": "precompiled", "npu-3": "preinstalled"}
NO_ACCEPTANCE = {"npu_cann_version": "", "npu_cann_toolbox_version": "", "ascend_accept_required": False}
FLEET = tuple(
    replace(
        spec,
        preinstalled=OLD * (mode == "preinstalled"),
        variables=spec.variables | NO_ACCEPTANCE | {"npu_driver_mode": mode},
    )
    for spec, mode in zip(TRAINING_FLEET, MODES.values(), strict=False)
)
CALLS = "/var/log/lab-hccn-calls"


@pytest.fixture(scope="module", autouse=True)
def converged(lab, bastion, nodes):
    for version in (OLD, NEW):
        packages.bundle(lab.packages, "910b", version)
    nodes["npu-3"].ssh(
        "lab-hardware fault hccn-busy; hccn_tool -i 1 -mtu -s size 4200; hccn_tool -i 1 -mtu -s size 4200"
    )
    bastion.must_play("site")
    nodes["npu-3"].ssh("lab-hardware heal")


def proof(bastion, *arguments, **variables):
    run = bastion.play("fabric", *arguments, **variables)
    found = json.loads((run.folder / "ascend-report/fabric.json").read_text())
    assert (run.status == 0) == (found["status"] == "pass")
    return found


def blamed(found):
    return {(suspect["node"], suspect["physical_id"]): suspect["kind"] for suspect in found["suspects"]}


def hccn(node, words):
    return node.ssh(f"PATH=$PATH:/run/ascend/driver/tools hccn_tool {words}")


def test_a_converged_site_is_one_module_and_the_table_has_the_chips_addresses(bastion, nodes):
    run = bastion.must_play("site", "-vvv")
    assert {name: (run.changed[name], run.executions(node.address)) for name, node in nodes.items()} == dict.fromkeys(
        MODES, (0, 1)
    )
    table = json.loads(
        (bastion.must_play("rank_table", "-l", "npu-3,npu-1").folder / "ascend-report/rank_table.json").read_text()
    )
    assert table["server_list"][1]["device"][2] == {"device_id": "2", "device_ip": "10.20.0.66", "rank_id": "10"}


def test_each_fault_is_blamed_on_its_port_and_site_mends_those_that_are_settings(bastion, nodes):
    one, two, three = nodes.values()
    one.ssh("lab-hardware fault link-down 1; lab-hardware fault switch-mtu 2 1500; lab-hardware fault weak-optics 7")
    two.ssh("sed -i s/^address_4=.*/address_4=10.20.9.9/ /etc/hccn.conf; lab-hardware fault flaps 7 4")
    hccn(two, "-i 3 -ip -s address 10.20.0.32 netmask 255.255.0.0")
    hccn(three, "-i 5 -tls -s enable 1; hccn_tool -i 6 -mtu -s size 1500")
    hccn(three, "-i 0 -ip -s address 10.21.0.9 netmask 255.255.0.0")
    # The vendor's TLS query would write these lines again.
    before = one.ssh("sed -i /^tls_enable/d /etc/hccn.conf; cat /etc/hccn.conf")
    found = proof(bastion)
    cables = {("npu-1", 1): "link", ("npu-1", 2): "large_frames"}
    assert blamed(found) == cables | {
        ("npu-2", 3): "repeated_address",
        ("npu-2", 4): "stale_address",
        ("npu-3", 0): "stale_address",
        ("npu-3", 5): "tls",
        ("npu-3", 6): "mtu",
    }
    assert [(suspect["switch"], suspect["port"]) for suspect in found["suspects"][:2]] == [
        ("leaf-b", "400GE1/1/2"),
        ("leaf-a", "400GE1/1/3"),
    ]
    assert [warning["kind"] for warning in found["warnings"]] == ["optics", "flaps", "gateway"]
    seen = bastion.play("verify")
    assert one.read("/etc/hccn.conf") == before
    assert "fail: Chip 5 (leaf-b 400GE1/3/6) has TLS on, where 23 ports" in seen.said("npu-3", "network.pool")
    assert "as does chip 0 of npu-1" in seen.said("npu-2", "network.addresses")
    assert seen.said("npu-2", "network.link").startswith("warn: Chip 7 (leaf-b 400GE1/2/8) has lost its link 4 times")
    assert bastion.play("site").statuses == {"npu-1": "fail", "npu-2": "pass", "npu-3": "pass"}
    assert blamed(proof(bastion)) == cables
    for node in (one, two):
        node.ssh("lab-hardware heal")


@pytest.mark.extended
def test_a_lost_uplink_and_an_unreachable_node(lab, bastion, nodes):
    fabric.set_link(lab.namespace, "leaf-b-up", "down")
    nodes["npu-3"].set_link("down")
    found = proof(bastion)
    fabric.set_link(lab.namespace, "leaf-b-up", "up")
    nodes["npu-3"].set_link("up")
    assert sorted((suspect["switch"], suspect["node"], suspect["tie"]) for suspect in found["suspects"]) == [
        ("leaf-a", None, True),
        ("leaf-b", None, True),
    ]
    assert [(entry["node"], entry["physical_id"]) for entry in found["unknown"]] == [("npu-3", None)]


def test_a_clash_with_a_host_outside_the_run_stops_every_change(bastion):
    run = bastion.play("site", "--limit", "npu-1", npu_network_node_index=2, npu_runtime_default=True)
    assert (run.status, run.changed) == (2, {"npu-1": 0})
    assert "10.20.0.48 is given to chip 0 of npu-1 and to chip 0 of npu-2." in run.text


def test_a_limited_run_takes_no_address_that_a_host_outside_it_still_has(bastion, nodes):
    """The inventory may move npu-1 to npu-2's addresses only if it moves npu-2 too."""
    moved = bastion.lab.folder / "moved.yml"
    indexes = {"npu-1": {"npu_network_node_index": 2}, "npu-2": {"npu_network_node_index": 9}}
    moved.write_text(json.dumps({"ascend_nodes": {"hosts": indexes}}))
    before = hccn(nodes["npu-1"], "-i 0 -ip -g")
    run = bastion.must_play("site", "-i", bastion.lab.inventory, "-i", moved, "-l", "npu-1")
    assert (run.check("npu-1", "network.settings")["status"], hccn(nodes["npu-1"], "-i 0 -ip -g")) == ("warn", before)


@pytest.mark.extended
def test_chips_in_use_are_pinged_but_not_measured_or_changed_until_maintain(bastion, nodes, work):
    work.run(pod("training", {KEY_910: 2}, node="npu-3", runtimeClassName="ascend"))
    busy = {int(chip) for chip in re.findall(r"\d+", work.execute("training", "ls /dev/davinci[0-9]*"))}
    life, node, wanted = work.life("training"), nodes["npu-3"], {"npu_network_dscp": {33: 2}}
    node.ssh(f": >{CALLS}; lab-hardware fault bandwidth {min(set(range(8)) - busy)} 9000")
    found = proof(bastion, "-l", "npu-1,npu-3", ascend_fabric_bandwidth=True)
    assert (blamed(found), len(found["bandwidth"])) == ({("npu-3", min(set(range(8)) - busy)): "bandwidth"}, 14)
    assert (
        node.ssh("lab-hardware heal; ls /run/lab-roce-test-* 2>/dev/null; pgrep -f roce_[t]est | grep -v ^$$; true")
        == ""
    )
    run = bastion.must_play("site", "-l", "npu-3", **wanted)
    assert "in use by default/training" in run.said("npu-3", "network.settings")
    touched = {int(line.split()[1]) for line in node.read(CALLS).splitlines() if "-ping" not in line}
    assert (touched, work.life("training")) == (set(range(8)) - busy, life)
    done = bastion.must_play(
        "maintain", "-l", "npu-3", **wanted, ascend_upgrade_evict=True, ascend_allow_data_loss=True
    )
    assert "a change to the network of 2 chips" in done.text
    assert hccn(node, f"-i {min(busy)} -dscp_to_tc -g").split("\n")[34].split() == ["33", "2"]


@pytest.mark.extended
def test_every_mode_keeps_its_settings_through_an_upgrade_and_a_reboot(bastion, nodes):
    wanted = {"npu_driver_version": NEW, "ascend_allow_reboot": True, "ascend_upgrade_max_unavailable": 2}
    bastion.must_play("upgrade", "-l", "npu-1,npu-2", **wanted)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: nodes[name].reboot(), ("npu-1", "npu-3")))
    for name in ("npu-1", "npu-3"):
        nodes[name].ssh("timeout 60 sh -c 'until hccn_tool -i 7 -ip -g; do sleep 0.2; done'")
    found = proof(bastion)
    assert (found["status"], found["proved"], found["pings"], found["warnings"]) == ("pass", 24, 24, [])


@pytest.mark.extended
def test_remove_gives_back_what_a_port_had(bastion, nodes):
    node = nodes["npu-3"]
    hccn(node, "-i 2 -mtu -s size 9000")
    assert "until the next reset, as hccn_tool" in bastion.must_play("remove", "-l", "npu-3").text
    assert sorted(node.ssh("grep -v ^tls_ca_recovered /etc/hccn.conf").split()) == ["mtu_1=4200", "mtu_2=9000"]
    assert (hccn(node, "-i 1 -mtu -g"), "switch[1]" in hccn(node, "-i 1 -tls -g")) == ("mtu:4200\n", True)
