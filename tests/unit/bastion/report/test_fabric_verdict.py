"""The fleet's fabric verdict, after runs on parts of the fleet."""

import json
import re
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import NodeUnreachable
from ansible_collections.npuops.ascend.plugins.module_utils._network.ports import Network, read_network
from ansible_collections.npuops.ascend.plugins.module_utils._network.traffic import PingResult, send_pings
from ansible_collections.npuops.ascend.plugins.plugin_utils._fabric import bandwidth, rounds
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.fabric import result
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.report_files import forget_removed
from lab.host import CHECKOUT
from support import fabrics
from support.inspections import IDENTITY
from support.memory_host import MemoryHost
from support.operators import audit, new_run

ALL = range(4)


class Fleet:
    """Four nodes with two chips each. npu-0 and npu-1 are on one switch, and the others on another."""

    def __init__(self, scratch, monkeypatch):
        self.scratch, self.folder, self.monkeypatch = scratch, scratch / "report", monkeypatch
        self.heal()

    def heal(self):
        self.wiring, self.down = fabrics.Wiring(), set()
        self.ports = {
            (node.name, port.physical_id): replace(port, switch=f"leaf-{number // 2}")
            for number, node in enumerate(fabrics.fleet(len(ALL), chips=2))
            for port in node.ports
        }

    def cut_link(self, name, chip):
        self.ports[name, chip] = replace(self.ports[name, chip], has_link=False)

    def _host(self, store, name, variables):
        by_address = {port.live["address"].partition("/")[0]: key for key, port in self.ports.items()}

        def result(ping):
            target = by_address.get(ping.target)
            return self.wiring.result(self.ports, (name, ping.chip), target) if target else PingResult.ARRIVED

        network = Network(IDENTITY, "910b", [port for key, port in self.ports.items() if key[0] == name])
        node = {
            read_network: NodeUnreachable("No route") if name in self.down else network,
            send_pings: lambda pings: [replace(ping, result=result(ping)) for ping in pings],
        }
        host = MemoryHost(store, node, name, ascend_report_dir=str(self.folder), **variables)
        host.others = {f"npu-{number}": {} for number in ALL}
        return host

    def fabric(self, *numbers, rates=None, check_mode=False):
        """Run the playbook's tasks on these nodes."""
        store, variables = Path(tempfile.mkdtemp(dir=self.scratch)), {"ascend_fabric_bandwidth": rates is not None}
        self.monkeypatch.setattr(bandwidth, "measured", lambda *_hosts: rates)
        hosts = [self._host(store, f"npu-{number}", variables) for number in numbers or ALL]
        for host in hosts:
            host.hosts, host.check_mode = [other.name for other in hosts], check_mode
            rounds.begin(host)
        while rounds.plan(hosts[0])["any_due"]:
            for host in hosts:
                rounds.send(host)
        return result.conclude(hosts[0])

    def metrics(self):
        """Whether the fabric passes, and each suspect's node or else its switch."""
        text = (self.folder / "metrics.prom").read_text()
        suspects = re.findall(r'ascend_fabric_suspect\{\w+="(.*?)"', text)
        return int(re.search(r"(?m)^ascend_fabric_passing (\d)", text)[1]), sorted(set(suspects))

    def verdict(self, **variables):
        """The same, after an audit."""
        audit(self.scratch, self.folder, "npu-0", **variables)
        return self.metrics()


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    return Fleet(tmp_path, monkeypatch)


def test_a_suspect_stays_until_a_run_proves_its_port(fleet):
    fleet.cut_link("npu-3", 1)
    assert fleet.fabric(2, 3)["status"] == "fail"
    assert fleet.fabric(0, 1)["status"] == "pass"
    assert fleet.verdict() == (0, ["npu-3"])
    assert "Chip 1 of npu-3 has no link" in (fleet.folder / "report.html").read_text()
    fleet.heal()
    fleet.down = {"npu-3"}
    assert "Chip 1 of npu-3 has no link" in " ".join(fleet.fabric()["summary"])
    assert fleet.verdict() == (0, ["npu-3"])
    fleet.heal()
    fleet.fabric(3)
    assert fleet.verdict() == (1, [])


def test_the_metrics_follow_fabric_at_once_and_not_in_check_mode(fleet):
    fleet.fabric()
    fleet.cut_link("npu-3", 1)
    fleet.fabric(check_mode=True)
    assert fleet.metrics() == (1, [])
    fleet.fabric()
    assert fleet.metrics() == (0, ["npu-3"])


def test_a_node_that_was_not_proved_stays_so(fleet):
    fleet.down = {"npu-3"}
    fleet.fabric()
    fleet.fabric(0, 1)
    assert fleet.verdict() == (0, [])
    assert 'ascend_fabric_unproved{node="npu-3"} 1' in (fleet.folder / "metrics.prom").read_text()
    fleet.heal()
    fleet.fabric(2, 3)
    assert fleet.verdict() == (1, [])


def test_a_node_that_differs_from_its_pool_is_not_cleared_by_agreeing_with_itself(fleet):
    for chip in (0, 1):
        fleet.ports["npu-3", chip].live["MTU"] = "4200"
    fleet.fabric()
    assert fleet.fabric(3)["status"] == "pass"
    assert fleet.verdict() == (0, ["npu-3"])
    fleet.heal()
    fleet.fabric(0, 3)
    assert fleet.verdict() == (1, [])


def test_two_switches_that_do_not_reach_each_other_are_cleared_only_together(fleet):
    fleet.wiring.cut = {"leaf-1"}
    fleet.fabric()
    assert [fleet.fabric(*part)["status"] for part in ((0, 1), (2, 3))] == ["pass", "pass"]
    assert fleet.verdict() == (0, ["leaf-0", "leaf-1"])
    fleet.heal()
    fleet.fabric()
    assert fleet.verdict() == (1, [])


def test_a_slow_port_is_cleared_only_by_a_measurement(fleet):
    def rates(of_last):
        keys = list(fleet.ports)
        pairs = zip(keys, [*keys[1:], keys[0]], strict=True)
        return [(one, other, of_last if keys[-1] in (one, other) else 20000) for one, other in pairs]

    fleet.fabric(rates=rates(4000))
    assert fleet.fabric()["status"] == "pass"
    assert fleet.verdict() == (0, ["npu-3"])
    fleet.fabric(rates=rates(20000))
    assert fleet.verdict() == (1, [])


def test_a_suspect_goes_with_a_node_that_is_removed_or_forgotten(fleet):
    fleet.cut_link("npu-1", 0)
    fleet.cut_link("npu-3", 0)
    fleet.fabric()
    forget_removed(new_run(fleet.scratch, fleet.folder, "npu-3"))
    assert fleet.verdict() == (0, ["npu-1"])
    assert fleet.verdict(ascend_forget_nodes="npu-1") == (1, [])


def test_the_suspects_in_the_last_releases_folder_outlast_a_run_on_other_nodes(fleet):
    fleet.cut_link("npu-3", 1)
    fleet.fabric()
    # Its keys are those that the release wrote.
    answer = (fleet.folder / "fabric.json").read_text()
    shutil.rmtree(fleet.folder)
    shutil.copytree(CHECKOUT / "tests/released/0.2.0/reports", fleet.folder)
    (fleet.folder / "fabric.json").write_text(answer)
    fleet.fabric(0, 1)
    assert fleet.verdict() == (0, ["npu-3"])


PASSED = json.loads((CHECKOUT / "tests/released/0.2.0/reports/fabric.json").read_text())


@pytest.mark.parametrize(
    "text",
    ["", '{"format": 1, "ti', *(json.dumps(PASSED | other) for other in ({"format": 2}, {"time": "today"}))],
    ids=["empty", "cut short", "a later format", "no time"],
)
def test_a_verdict_that_cannot_be_read_is_named_and_does_not_pass(fleet, text):
    fleet.folder.mkdir()
    (fleet.folder / "fabric.json").write_text(text)
    result = audit(fleet.scratch, fleet.folder)
    assert str(fleet.folder / "fabric.json") in " ".join(result["summary"])
    assert [line for line in result["summary"] if line.startswith("NOT ")] == ["NOT READ"]
    assert ((fleet.folder / "report.json").exists(), result["any_failed"]) == (True, False)
    assert fleet.verdict() == (0, [])
    fleet.fabric()
    assert fleet.verdict() == (1, [])
