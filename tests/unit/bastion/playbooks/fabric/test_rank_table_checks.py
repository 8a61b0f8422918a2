"""No rank table is written for chips on which the job is known to fail."""

from dataclasses import replace

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage, current_usage
from ansible_collections.npuops.ascend.plugins.module_utils._network.ports import Network, read_network
from ansible_collections.npuops.ascend.plugins.module_utils._network.traffic import PingResult, send_pings
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.hccn_tls import Certificate
from ansible_collections.npuops.ascend.plugins.plugin_utils._fabric import rounds
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.fabric import rank_table, result
from support.fabrics import fleet
from support.inspections import IDENTITY, chip
from support.memory_host import MemoryHost


class Site:
    """Three nodes with two chips each, and one report folder."""

    def __init__(self, folder):
        self.folder, self.runs = folder, 0
        self.ports = {node.name: node.ports for node in fleet(3, chips=2)}
        self.health = {name: ["OK", "OK"] for name in self.ports}
        # The addresses that no ping reaches or leaves.
        self.dead = set()

    def _host(self, name, variables):
        def result(ping):
            ends = {ping.target, self.ports[name][ping.chip].live["address"].partition("/")[0]}
            return PingResult.LOST if ends & self.dead else PingResult.ARRIVED

        node = {
            read_network: Network(IDENTITY, "910b", self.ports[name]),
            current_usage: Usage(chips=[chip(*entry) for entry in enumerate(self.health[name])]),
            send_pings: lambda pings: [replace(ping, result=result(ping)) for ping in pings],
        }
        return MemoryHost(self.folder / str(self.runs), node, name, ascend_report_dir=str(self.folder), **variables)

    def _hosts(self, numbers, variables):
        self.runs += 1
        (self.folder / str(self.runs)).mkdir()
        hosts = [self._host(f"npu-{number}", variables) for number in numbers or range(3)]
        for host in hosts:
            host.hosts, host.others = [other.name for other in hosts], {name: {} for name in self.ports}
        return hosts

    def fabric(self):
        hosts = self._hosts((), {})
        for host in hosts:
            rounds.begin(host)
        while rounds.plan(hosts[0])["any_due"]:
            for host in hosts:
                rounds.send(host)
        return result.conclude(hosts[0])

    def write(self, *numbers, **variables):
        """Return the run's warnings."""
        hosts = self._hosts(numbers, variables)
        for host in hosts:
            rank_table.read(host)
        rank_table.write(hosts[0])
        return [warning for host in hosts for warning in host.warnings]


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.mark.parametrize(
    "fault",
    [
        lambda port: replace(port, has_link=False),
        lambda port: replace(port, live=port.live | {"TLS": "on"}),
    ],
    ids=["no link", "TLS differs"],
)
def test_a_port_that_cannot_connect_is_refused_unless_the_job_has_one_node(site, fault):
    site.ports["npu-1"][1] = fault(site.ports["npu-1"][1])
    with pytest.raises(AscendError, match="Chip 1 of npu-1"):
        site.write()
    assert not (site.folder / "rank_table.json").exists()
    assert site.write(0, 2) == site.write(1) == []


def test_an_expired_certificate_is_refused(site):
    for ports in site.ports.values():
        for port in ports:
            port.live["TLS"] = "on"
    site.ports["npu-2"][0].certificate = Certificate.EXPIRED
    with pytest.raises(AscendError, match="Chip 0 of npu-2"):
        site.write()


def test_ports_that_have_no_cables_yet_need_no_link(site):
    site.ports["npu-1"][1].has_link = False
    assert site.write(npu_verify_network=False) == []


@pytest.mark.parametrize("health", ["Alarm", "Critical", "Missing"])
def test_a_failed_chip_is_refused(site, health):
    site.health["npu-1"][1] = health
    with pytest.raises(AscendError, match=f"Chip 1 of npu-1 .*{health}"):
        site.write(1)


@pytest.mark.parametrize("health", [["OK", "Warning"], []], ids=["Warning", "not known"])
def test_a_chip_that_may_be_unwell_gets_a_warning(site, health):
    site.health["npu-1"] = health
    (warning,) = site.write()
    assert "npu-1" in warning


def test_a_port_that_fabric_has_blamed_is_refused_until_fabric_clears_it(site):
    site.dead.add("10.0.0.33")
    assert site.fabric()["status"] == "fail"
    with pytest.raises(AscendError, match="Chip 1 of npu-1"):
        site.write(0, 1)
    assert site.write(0, 2) == []
    site.dead.clear()
    site.fabric()
    assert site.write(0, 1) == []


def test_a_fault_that_fabric_found_by_reading_is_judged_by_the_new_reading(site):
    site.ports["npu-1"][1].has_link = False
    site.fabric()
    site.ports["npu-1"][1].has_link = True
    assert site.write() == []


def test_a_slower_port_and_a_damaged_record_only_warn(site):
    site.ports["npu-1"][1].speed = 100000
    site.fabric()
    assert ["Chip 1 of npu-1" in warning for warning in site.write()] == [True]
    (site.folder / "fleet.json").write_text("{")
    assert ["fleet.json" in warning for warning in site.write()] == [True]
