"""No chip is given an address that another still has, whichever hosts the run leaves out."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage, current_usage
from ansible_collections.npuops.ascend.plugins.module_utils._engine.workloads import Container
from ansible_collections.npuops.ascend.plugins.module_utils._network.port_change import set_ports
from ansible_collections.npuops.ascend.plugins.module_utils._network.ports import Network, read_network
from ansible_collections.npuops.ascend.plugins.module_utils._network.traffic import send_pings
from ansible_collections.npuops.ascend.plugins.module_utils._system.holders import Holder
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.report_files import forget_removed
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.network import (
    address_book,
    readings,
    taken_addresses,
    tasks,
)
from support.fabrics import port
from support.inspections import IDENTITY, but, holder
from support.memory_host import MemoryHost
from support.operators import audit, new_run

ONE, TWO, THREE, FREE = (f"10.0.0.{number}/24" for number in (11, 12, 13, 14))
BUSY = Usage(holders=[holder()])


@pytest.fixture
def run(tmp_path):
    """Plays the role on hosts with one chip each, given as (address, wanted address, usage). Gives those it changed."""
    numbers = iter(range(9))

    def play(answering=(), inventory="abc", variables=None, **nodes):
        folder, changed, hosts = tmp_path / str(next(numbers)), [], []
        folder.mkdir()

        def is_answered(ping):
            unchanged = [address for name, (address, *_rest) in nodes.items() if name not in changed]
            return f"{ping.target}/24" in (*answering, *unchanged)

        for name, (address, wanted, usage) in nodes.items():
            answers = {
                read_network: Network(IDENTITY, "910b", [port(0, address)]),
                current_usage: usage,
                send_pings: lambda pings: [but(ping, is_answered=is_answered(ping)) for ping in pings],
                set_ports: lambda wanted, question, name=name: changed.append(name),
            }
            given = {"npu_network_addresses": [wanted], "ascend_report_dir": str(tmp_path / "report")}
            hosts.append(host := MemoryHost(folder, answers, name, **given | (variables or {})))
            host.hosts, host.others = list(nodes), {other: {} for other in inventory}
        read = [readings.read(host) for host in hosts]
        for host, node in zip(hosts, read, strict=True):
            taken_addresses.publish(host, node)
        for host in hosts:
            tasks.converge(host)
        address_book.update(hosts[0], read)
        play.warnings = [warning for host in hosts for warning in host.warnings]
        return changed

    return play


def test_an_address_is_taken_only_when_another_host_of_the_run_has_given_it_up(run):
    assert run(a=(ONE, TWO, Usage()), b=(TWO, FREE, Usage())) == ["b"]
    assert run(b=(TWO, FREE, Usage()), a=(ONE, TWO, Usage())) == ["b", "a"]


def test_two_hosts_swap_their_addresses_through_a_free_one(run):
    assert run(a=(ONE, TWO, Usage()), b=(TWO, ONE, Usage())) == []
    assert run(a=(ONE, FREE, Usage()), b=(TWO, ONE, Usage())) == ["a", "b"]
    assert run(a=(FREE, TWO, Usage()), b=(ONE, ONE, Usage())) == ["a"]


def test_a_chip_in_use_holds_up_every_chip_that_waits_behind_it(run):
    assert run(a=(ONE, TWO, Usage()), b=(TWO, THREE, Usage()), c=(THREE, FREE, BUSY)) == []


def test_an_address_that_answers_a_ping_is_not_taken_from_a_host_outside_the_run(run):
    assert run([TWO], a=(ONE, TWO, Usage())) == []
    assert run([TWO], a=(ONE, FREE, Usage())) == ["a"]


def test_a_chip_that_cannot_ping_does_not_take_the_address_that_a_host_outside_the_run_last_had(run):
    assert run(b=(TWO, FREE, BUSY)) == []
    assert run(a=("", TWO, Usage())) == []
    assert "chip 0 of b" in run.warnings[0]
    run(b=(FREE, FREE, Usage()))
    assert run(a=("", TWO, Usage())) == ["a"]


@pytest.mark.parametrize("way", ["remove", "request"])
def test_a_host_that_drops_out_of_the_inventory_keeps_its_addresses_until_it_is_forgotten(run, tmp_path, way):
    run(b=(TWO, FREE, BUSY))
    assert run(inventory="a", a=("", TWO, Usage())) == []
    assert "ascend_forget_nodes=b" in run.warnings[0]
    if way == "remove":
        forget_removed(new_run(tmp_path, tmp_path / "report", "b"))
    else:
        audit(tmp_path, tmp_path / "report", "a", ascend_forget_nodes="b")
    assert run(inventory="a", a=("", TWO, Usage())) == ["a"]


def test_the_run_that_is_asked_to_forget_a_host_may_use_its_addresses(run):
    run(b=(TWO, FREE, BUSY))
    assert run(inventory="a", variables={"ascend_forget_nodes": "b"}, a=("", TWO, Usage())) == ["a"]


@pytest.mark.parametrize("text", ["", '{"format": 2}', '{"format": 1, "hosts": 3}'])
def test_a_record_of_addresses_that_cannot_be_read_is_not_taken_for_an_empty_one(run, tmp_path, text):
    (tmp_path / "report").mkdir()
    (tmp_path / "report/addresses.json").write_text(text)
    with pytest.raises(AscendError, match=r"addresses\.json"):
        run(a=("", TWO, Usage()))


def test_an_ignored_container_that_has_the_chip_open_defers_the_change_by_name(run):
    usage = Usage(holders=[Holder(7, "python", [0], "", "m")], containers=[Container("m", "monitor", [0], True)])
    assert run(variables={"ascend_ignore_containers": ["monitor"]}, a=(ONE, FREE, usage)) == []
    assert "the container monitor" in run.warnings[0]
