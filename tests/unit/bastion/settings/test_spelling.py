"""A name that is nearly one of ours stops a playbook that changes things. One that only reads warns of it."""

import re

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Code
from ansible_collections.npuops.ascend.plugins.module_utils._node.verification import verify
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks import removal
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.bundle import bundling
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.find_pods import find_pods
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.maintain import maintain_plan
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.repair import repair, target_node
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.upgrade import upgrade_plan
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles import all_roles
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster import tasks as cluster_tasks
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout import rollout_state
from ansible_collections.npuops.ascend.plugins.plugin_utils._settings import spelling
from lab.host import CHECKOUT
from support.inspections import verification
from support.memory_host import MemoryHost


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("ascend_maintain_task", "ascend_maintain_tasks"),
        ("ascend_devce", "ascend_device"),
        ("npu_driver_cafile", "npu_driver_ca_file"),
        ("ascend_dvce", "ascend_device"),
        ("acsend_devcie", "ascend_device"),
        ("asend_device", "ascend_device"),
        ("scend_device", "ascend_device"),
        ("nup_driver_ca_file", "npu_driver_ca_file"),
        ("kea_engines", "kae_engines"),
        ("ascend-maintain-tasks", "ascend_maintain_tasks"),
        ("ASCEND_DEVICE", "ascend_device"),
        ("ascend_nodes", "ascend_node"),
        ("ascend_own_variable", "ascend_own_variables"),
    ],
)
def test_a_name_within_two_edits_of_ours_is_taken_for_it(name, meant):
    assert spelling.near_misses([name]) == {name: meant}


@pytest.mark.parametrize(
    "name",
    [
        "ascend_rack",
        "ascend_region",
        "ascend_dvc",
        "ascend_device",
        "npu_rack",
        "ASCEND_HOME",
        "ansible_host",
        "__ascend_node",
    ],
)
def test_another_name_is_not(name):
    assert spelling.near_misses([name]) == {}


def test_nothing_that_our_playbooks_and_roles_set_is_taken_for_a_misspelling():
    texts = [path.read_text() for folder in ("playbooks", "roles") for path in CHECKOUT.glob(f"{folder}/**/*.yml")]
    names = {name for text in texts for name in re.findall(r"(?:register|loop_var): (\w+)", text)}
    assert "ascend_upgrade_plan" in names
    assert (spelling.near_misses(names), spelling.warnings(names)) == ({}, [])


@pytest.mark.parametrize(
    "name",
    ["npu_driver_verison", "NPU_DRIVER_VERSION", "ascend_driver_version", "npu_drivr_version", "nup_driver_version"],
)
def test_a_doubtful_name_is_warned_of_with_the_nearest_of_ours(name):
    (warning,) = spelling.warnings([name, "npu_rack"])
    assert {name, "npu_driver_version"} <= set(re.findall(r"\w+", warning))


def test_a_name_that_is_like_none_of_ours_gets_no_guess_but_the_way_to_keep_it():
    (warning,) = spelling.warnings(["ascend_rack"])
    assert re.findall(r"ascend_\w+", warning) == ["ascend_rack", "ascend_own_variables"]


CHANGING = {
    "site": lambda host: all_roles.plan(host, []),
    "a role": lambda host: all_roles.plan(host, ["npu_driver"]),
    "the cluster's objects": lambda host: cluster_tasks.plan(host, True),
    "the other roles' objects": lambda host: all_roles.converge_cluster_objects(host, [], True),
    "remove": removal.remove,
    "bundle": bundling.bundle,
    "repair": lambda host: target_node.locate(host, "repair"),
    "repair, with the node's own variables": repair.run,
    "find_pods that evicts": find_pods.locate,
}


@pytest.mark.parametrize("check_mode", [False, True])
@pytest.mark.parametrize("begin", CHANGING.values(), ids=CHANGING)
def test_a_playbook_that_changes_things_refuses_before_it_asks_anything(tmp_path, begin, check_mode):
    host = MemoryHost(tmp_path, ascend_devce=3, ascend_node="npu-1", ascend_evict=True, ansible_limit="npu-1")
    host.check_mode = check_mode
    with pytest.raises(AscendError, match="ascend_devce") as refused:
        begin(host)
    assert (refused.value.code, refused.value.changed_nothing, host.trips) == (Code.MISSPELT, True, [])


@pytest.mark.parametrize("survey", [upgrade_plan.survey, maintain_plan.survey])
def test_a_rollout_blocks_the_node(tmp_path, survey):
    host = MemoryHost(tmp_path, ascend_maintain_task="patch.yml", ascend_maintain_reboot=True)
    survey(host)
    entry = rollout_state.ENTRY.require(host.store, host.name)
    assert (entry.state, "ascend_maintain_task " in entry.detail, host.trips) == ("blocked", True, [])


def test_a_playbook_that_only_reads_warns_and_goes_on(tmp_path):
    host = MemoryHost(tmp_path, {verify: verification()}, asend_device=3)
    all_roles.check(host, [], after_changes=False)
    assert ([warning.split()[0] for warning in host.warnings], len(host.trips)) == (["asend_device"], 1)


def test_a_name_that_is_far_from_ours_is_only_warned_of(tmp_path):
    host = MemoryHost(tmp_path, ascend_rack=7)
    host.refuse_misspellings()
    assert [warning.split()[0] for warning in host.warnings] == ["ascend_rack"]


def test_the_users_own_variables_are_neither_refused_nor_warned_of(tmp_path):
    host = MemoryHost(tmp_path, ascend_rack=7, ascend_mode="a", ascend_own_variables=["ascend_rack", "ascend_mode"])
    host.refuse_misspellings()
    assert host.warnings == []
