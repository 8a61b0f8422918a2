"""A host's name, as a pattern, reaches that host and no other. Ansible's own inventory is the judge."""

import shlex

import pytest
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible_collections.npuops.ascend.plugins.module_utils._base import commands
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._node.upgrade_record import end
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout import order
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout.rollout_state import (
    Entry,
    begin_rollout,
    save_entry,
)
from ansible_collections.npuops.ascend.plugins.plugin_utils._settings.invocation import Invocation
from ansible_collections.npuops.ascend.plugins.plugin_utils._text.screen import wrapped

USUAL = ["npu", "1", "npu-1", "npu.1", "npu_1", "10.0.0.1", "fd00::1"]
ODD = ["npu 1", "npu,1", "npu:1", "npu:a", "@npu", "!npu", "&npu", "~npu", "-npu", "npu*", "npu?1", "npu[1]"]
ODD += ["it's", 'a"b', "a\\b", "a`b", "a;b", "$HOME", "{{a}}", "npu.1 x", "节点 1", "节点", "a\u3000b", "a\U0001f600"]


@pytest.fixture
def inventory():
    found = InventoryManager(DataLoader(), parse=False)
    for name in (*USUAL, *ODD, "npux1 x", "npu 10"):
        found.add_host(name, "ungrouped")
    return found


def reached_by(text, inventory):
    (line,) = [line for line in wrapped(Invocation().complete(text), "  ") if "`" in line]
    words = shlex.split(line.split("`")[1])
    limit = words[words.index("--limit") + 1]
    assert not limit.startswith("-")
    inventory.subset(limit)
    return [host.name for host in inventory.get_hosts("all")]


@pytest.mark.parametrize("name", USUAL + ODD)
def test_a_suggested_command_reaches_only_its_host(inventory, name):
    assert reached_by(commands.on(name, "verify"), inventory) == [name]


@pytest.mark.parametrize("name", USUAL)
def test_a_usual_name_stays_readable(name):
    assert f"--limit {name}`" in commands.on(name, "verify")


def test_a_command_for_several_hosts(inventory):
    assert set(reached_by(commands.on([*ODD, "fd00::1"], "verify"), inventory)) == {*ODD, "fd00::1"}


@pytest.mark.parametrize("name", ODD)
def test_a_command_that_a_node_suggests_arrives_whole(make_host, inventory, name):
    with pytest.raises(AscendError) as raised:
        make_host({end: AscendError("It failed.", commands.on(name, "upgrade"))}).run(end)
    assert reached_by(raised.value.fix, inventory) == [name]


def test_a_rollout_gives_each_host_its_turn_in_order(make_host, inventory):
    host = make_host()
    host.hosts = ODD[::-1]
    for name in ODD:
        save_entry(host, name, Entry())
    begin_rollout(host, 1, [])
    assert [found.name for found in inventory.get_hosts(order.playbook_batches(host)["hosts"])] == host.hosts
