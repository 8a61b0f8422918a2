"""The npu_sharing role, with the node's own operations and the simulator's npu-smi."""

import itertools

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Code
from ansible_collections.npuops.ascend.plugins.module_utils._chips import held_sharing, sharing
from ansible_collections.npuops.ascend.plugins.module_utils._chips.in_use import Question
from ansible_collections.npuops.ascend.plugins.module_utils._chips.sharing_state import RECORD, Setting, current_slices
from ansible_collections.npuops.ascend.plugins.module_utils._node import facts
from ansible_collections.npuops.ascend.plugins.module_utils._system import process, systemd
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import driver_tree, smi_sharing
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.smi import NpuSmi
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.health.slice_offers import Split
from ansible_collections.npuops.ascend.plugins.plugin_utils._core.problems import Problems
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.nodes import CLAIM_LABEL
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.interface import Planning
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.sharing import checks, sharing_plan, tasks
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.sharing.role import ROLE
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.sharing.settings import SharingSettings
from lab.vendor import sharing as simulator
from support import kube_objects
from support.simulated_sharing import SharingNode

# The 310P's physical ids are 2 to 5, on two Duo cards.
FIRST_CARD = [2, 3]
TWO = {132: "vir02", 133: "vir02", 148: "vir02", 149: "vir02"}


def split(*templates, chips=FIRST_CARD):
    return {"npu_sharing_vnpus": [{"templates": list(templates), **({"chips": chips} if chips else {})}]}


@pytest.fixture
def node(monkeypatch, tmp_path):
    return SharingNode(monkeypatch, tmp_path)


def site(node, check_mode=False, **variables):
    host = node.host(**variables)
    host.check_mode = check_mode
    ROLE.check_variables(host, Problems())
    if ROLE.plan(host, Planning(host.ask(ROLE.plan_reads(host)), Problems())):
        tasks.converge(host, SharingSettings(host.variable).config())
    return host


def statuses(node, **variables):
    host = node.host(**variables)
    config = SharingSettings(host.variable).config()
    return {check.id: check.status for check in checks.of_node(host, config, tasks.read(host, config))}


def test_slices_are_made_once_and_come_back_at_each_boot(node):
    assert statuses(node, **split("vir02", "vir02")) == {"sharing.settings": "fail"}
    assert (site(node, **split("vir02", "vir02")).changed, node.slices) == (True, TWO)
    again = site(node, **split("vir02", "vir02"))
    assert (again.changed, again.trips) == (False, [["read_sharing"]])
    assert (node.reboot(), node.slices, statuses(node, **split("vir02", "vir02"))) == (
        None,
        TWO,
        {"sharing.settings": "pass"},
    )


@pytest.mark.parametrize("model", ["310p", "910b", "a3"])
def test_the_switch_is_set_comes_back_at_each_boot_and_is_turned_off_again(monkeypatch, tmp_path, model):
    node = SharingNode(monkeypatch, tmp_path, model)
    site(node, npu_sharing_device_share=True)
    assert (node.reboot(), node.shared) == (None, [chip.physical for chip in node.model.chips])
    site(node, npu_sharing_device_share=False)
    assert (node.shared, node.units, RECORD.find()) == ([], {}, None)


def test_with_no_variable_nothing_is_asked_of_npu_smi_and_nothing_changes(node):
    site(node, **split("vir02", "vir02"))
    node.hangs = True
    assert (site(node).changed, statuses(node), node.slices) == (False, {}, TWO)


def test_check_mode_shows_each_chip_and_changes_nothing(node):
    host = site(node, check_mode=True, **split("vir04", "vir02"))
    assert host.diffs[:2] == [(f"chip {chip}", "whole", "1 x vir02, 1 x vir04") for chip in FIRST_CARD]
    assert (node.calls, node.units, RECORD.find()) == ([], {}, None)


def test_only_what_differs_is_changed(node):
    site(node, **split("vir02", "vir02"))
    site(node, **split("vir02", "vir04"))
    assert node.slices == {132: "vir02", 133: "vir04", 148: "vir02", 149: "vir04"}
    assert node.calls[4:] == ["destroy-vnpu", "create-vnpu"] * 2


def test_an_empty_list_takes_off_our_slices_and_leaves_those_made_by_hand(node):
    node.by_hand("create-vnpu -i 32896 -c 0 -f vir04")
    site(node, **split("vir02", "vir02"))
    site(node, npu_sharing_vnpus=[])
    assert (node.slices, node.units, RECORD.find()) == ({164: "vir04"}, {}, None)


def test_slices_that_are_right_already_are_adopted_for_the_next_boot(node):
    for chip in (0, 1):
        node.by_hand(f"create-vnpu -i 2944 -c {chip} -f vir04 -v {135 + 16 * chip}")
    assert statuses(node, **split("vir04"))["sharing.boot"] == "warn"
    site(node, **split("vir04"))
    assert (len(node.calls), node.reboot(), node.slices) == (2, None, {135: "vir04", 151: "vir04"})


@pytest.mark.parametrize("use", ["a job", "a container"])
def test_a_card_in_use_is_deferred_whole_and_the_other_is_changed(node, use):
    site(node, **split("vir02", "vir02"))
    node.busy, node.held_slices = ([3], []) if use == "a job" else ([], [149])
    wanted = split("vir04", chips=None)
    assert len(site(node, **wanted).warnings) == 1
    assert (node.slices, statuses(node, **wanted)) == (TWO | {164: "vir04", 180: "vir04"}, {"sharing.settings": "warn"})
    assert (node.reboot(), node.slices.items() >= TWO.items()) == (None, True)


@pytest.mark.parametrize("use", ["a job", "a container"])
def test_the_node_itself_refuses_to_destroy_a_slice_that_has_come_into_use(node, use):
    site(node, **split("vir02", "vir02"))
    node.busy, node.held_slices = ([2], []) if use == "a job" else ([], [132])
    for change in (
        lambda: sharing.set_sharing([Setting(2, [])], Question()),
        lambda: held_sharing.take_slices_off(Question()),
    ):
        with pytest.raises(AscendError) as refused:
            change()
        assert (refused.value.code, node.slices) == (Code.CHIPS_BUSY, TWO)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        (split(*["vir02"] * 4), "8 AI CPUs of 7"),
        (split("vir04", "vir04_3c", "vir01"), "9 cores of 8"),
        (split("vir04_4c_dvpp", "vir01"), "13 VPC of 12"),
        (split("vir08"), "it has only vir01"),
        (split("vir02", chips=[2]), "split alike"),
        (split("vir02", chips=[0, 1]), "the node has chips 2-5"),
        (split("vir02", chips=[2, 2]), "chip 2 twice"),
        (split(*["vir01"] * 17), "16 is the most"),
        ({"npu_sharing_vnpus": [{"templates": ["vir02"]}] * 2}, "two entries"),
        ({"npu_sharing_vnpus": [{"templates": ["vir02"], "chips": []}]}, "empty list"),
        ({"npu_sharing_vnpus": [{"template": "vir02"}]}, "npu_sharing_vnpus"),
        ({"npu_sharing_vnpus": ["vir02"]}, "npu_sharing_vnpus"),
        (split("vir02") | {"npu_sharing_hami": True}, "HAMi"),
        (split("vir02") | {"npu_sharing_device_share": True}, "npu_sharing_device_share"),
    ],
)
def test_a_plan_that_cannot_be_made_is_refused_before_any_change(node, variables, words):
    with pytest.raises(AscendError) as refused:
        site(node, **variables)
    assert (words in refused.value.detail, node.calls, node.units) == (True, [], {})


def test_a_refusal_says_what_would_fit(node):
    with pytest.raises(AscendError) as refused:
        site(node, **split(*["vir02"] * 4))
    assert refused.value.fix.startswith("3 x vir02 would fit, with one of vir01, vir02_1c beside that.")


def test_we_refuse_exactly_the_splits_that_npu_smi_refuses(node):
    state = sharing.read_sharing(True, False, 0, 5)
    for names in itertools.combinations_with_replacement(simulator.TEMPLATES["310p"], 3):
        node.lose_all()
        made = [node.npu_smi("set", "-t", "create-vnpu", "-i", "2944", "-c", "0", "-f", name).status for name in names]
        assert bool(sharing_plan._excess(names, state.chips[0], state.templates["2944"])) == any(made), names


@pytest.mark.parametrize(
    ("model", "wanted"), [("310", {"npu_sharing_device_share": True}), ("a3", split("vir05_1c_16g", chips=None))]
)
def test_chips_that_cannot_be_shared_so_are_refused(monkeypatch, tmp_path, model, wanted):
    with pytest.raises(AscendError):
        site(SharingNode(monkeypatch, tmp_path, model), **wanted)


def test_an_a3_is_split_once_its_dies_are_independent(monkeypatch, tmp_path):
    node = SharingNode(monkeypatch, tmp_path, "a3")
    node.fault("a3-vnpu")
    with pytest.raises(AscendError, match="multi-die-policy"):
        site(node, **split("vir05_1c_16g", chips=[1]))
    node.by_hand("multi-die-policy -d 1")
    site(node, **split("vir05_1c_16g", chips=[1]))
    assert node.slices == {116: "vir05_1c_16g"}


def test_the_mode_for_virtual_machines_is_changed_first(node):
    node.by_hand("vnpu-mode -d 1")
    site(node, **split("vir02", "vir02"))
    assert node.slices == TWO


@pytest.mark.parametrize("how", ["fails", "does-nothing"])
def test_a_slice_that_is_not_made_is_an_error_whatever_npu_smi_says(node, how):
    node.fault("create-vnpu", how)
    with pytest.raises(AscendError):
        site(node, **split("vir02"))


@pytest.mark.parametrize("commands", range(6))
def test_the_next_run_finishes_a_change_that_was_killed(node, commands):
    site(node, **split("vir02", "vir02"))
    node.dies_after = commands
    with pytest.raises(KeyboardInterrupt):
        site(node, **split("vir04"))
    site(node, **split("vir04"))
    assert (node.reboot(), sorted(node.slices.values())) == (None, ["vir04"] * 2)


def share_by_hand(node):
    node.by_hand("create-vnpu -i 2944 -c 0 -f vir01 -v 139 -g 3")
    node.by_hand("device-share -i 32896 -d 1")


def is_shared_as_by_hand(node):
    return ([(vnpu.id, vnpu.template, vnpu.group) for vnpu in simulator.vnpus()], node.shared) == (
        [(139, "vir01", 3)],
        [4, 5],
    )


def test_sharing_by_hand_is_put_back_after_our_reboots_and_then_forgotten(node):
    share_by_hand(node)
    for _reboot in range(2):
        held_sharing.hold_sharing()
        node.reboot()
    assert statuses(node) == {"sharing.kept": "fail"}
    assert held_sharing.put_sharing_back(Question()) == held_sharing.PutBack(has_changed=True)
    assert (is_shared_as_by_hand(node), RECORD.find()) == (True, None)


def test_a_change_by_the_users_own_tasks_is_not_undone(node):
    share_by_hand(node)
    held_sharing.hold_sharing()
    node.by_hand("destroy-vnpu -i 2944 -c 0 -v 139")
    held_sharing.put_sharing_back(Question())
    assert (node.slices, RECORD.find()) == ({}, None)


def test_the_slices_of_a_hung_npu_smi_are_taken_from_its_file(node):
    share_by_hand(node)
    node.hangs = True
    assert (held_sharing.hold_sharing(), [one.id for one in current_slices(1)]) == ([], [139])
    node.reboot()
    node.hangs = False
    held_sharing.put_sharing_back(Question())
    assert node.slices == {139: "vir01"}


def test_slices_that_cannot_be_read_at_all_are_named(node):
    share_by_hand(node)
    (node.folder / "vnpu.cfg").write_text("")
    node.hangs = True
    assert held_sharing.hold_sharing() == [2]


def test_site_puts_back_what_a_killed_reset_has_left_off_but_not_under_a_job(node):
    share_by_hand(node)
    held_sharing.take_slices_off(Question(chips=[2, 3]))
    assert node.slices == {}
    node.lose_all()
    node.busy = [2]
    assert (len(site(node).warnings), node.slices, statuses(node)) == (1, {}, {"sharing.kept": "fail"})
    node.busy = []
    site(node)
    assert (is_shared_as_by_hand(node), RECORD.find()) == (True, None)


def test_remove_takes_off_only_our_sharing_and_none_that_is_in_use(node):
    node.by_hand("create-vnpu -i 32896 -c 0 -f vir04")
    site(node, **split("vir02", "vir02"))
    node.held_slices = [132]
    with pytest.raises(AscendError):
        tasks.undo(node.host())
    node.held_slices = []
    tasks.undo(node.host())
    assert (node.slices, node.units, list(node.folder.glob("records/*"))) == ({164: "vir04"}, {}, [])


def test_remove_restarts_the_device_plugin_so_that_it_offers_whole_chips(node, monkeypatch):
    site(node, **split("vir02", "vir02"))
    told = []
    monkeypatch.setattr(tasks, "find_deferrals", lambda *_args: tasks.Deferrals())
    monkeypatch.setattr(tasks, "_node", lambda *_args: {"metadata": {"name": "npu-1"}})
    monkeypatch.setattr(tasks, "connect", lambda _host: None)
    monkeypatch.setattr(tasks, "restart_plugin", lambda _host, _cluster, name, offer, **_: told.append((name, offer)))
    tasks.undo(node.host())
    assert told == [("npu-1", Split([], whole=4))]


def test_the_module_and_the_facts_return_each_chips_sharing(node):
    result = tasks.as_module(node.host(), {"vnpus": split("vir04")["npu_sharing_vnpus"], "device_share": None})
    vnpus = [{"template": "vir04", "id": 132, "group": 0, "in_use": False}]
    assert (result["chips"][0], result["deferred"]) == ({"physical_id": 2, "vnpus": vnpus, "device_share": False}, [])
    assert [(len(chip.vnpus), chip.device_share) for chip in facts.read_chips(NpuSmi())] == [(1, False)] * 2 + [
        (0, False)
    ] * 2


@pytest.mark.parametrize(
    "output",
    ["", "The vnpu is not in docker mode, does not support querying info-vnpu.", "| Total number of vnpu: 1 |"],
)
def test_output_with_no_table_is_never_taken_for_a_whole_chip(output):
    with pytest.raises(AscendError):
        smi_sharing.parse_vnpus(output)


@pytest.mark.parametrize(("is_ours", "boot", "after"), [(True, {}, TWO), (False, {"sharing.boot": "warn"}, {})])
def test_a_boot_restores_the_slices_of_our_staged_driver_and_is_known_not_to_for_an_operators(
    node, monkeypatch, is_ours, boot, after
):
    monkeypatch.setattr(driver_tree, "find", lambda: driver_tree.STAGED)
    node.units |= {systemd.STAGE_UNIT: ""} if is_ours else {}
    site(node, **split("vir02", "vir02"))
    assert statuses(node, **split("vir02", "vir02")) == {"sharing.settings": "pass"} | boot
    assert (node.reboot(), node.slices) == (None, after)


def test_a_new_split_replaces_what_was_on_record_for_a_reboot(node):
    site(node, **split("vir02", "vir02", "vir02"))
    held_sharing.hold_sharing()
    new = split("vir04", "vir04_3c")
    tasks.converge(node.host(**new), SharingSettings(node.host(**new).variable).config(), is_claim_holder=True)
    node.reboot()
    assert (site(node, **new).changed, statuses(node, **new)) == (False, {"sharing.settings": "pass"})


def test_site_forgets_the_record_for_a_reboot_that_never_came(node):
    node.by_hand("device-share -i 32896 -d 1")
    held_sharing.hold_sharing()
    node.by_hand("device-share -i 32896 -d 0")
    assert not site(node).changed
    node.reboot()
    assert (site(node).changed, node.shared) == (False, [])


def test_the_inventory_overrules_slices_that_can_no_longer_be_put_back(node):
    for _slice in range(3):
        node.by_hand("create-vnpu -i 2944 -c 0 -f vir02")
    held_sharing.take_slices_off(Question())
    for chip, template in itertools.product((0, 1), ("vir04", "vir04_3c")):
        node.by_hand(f"create-vnpu -i 2944 -c {chip} -f {template}")
    new = split("vir04", "vir04_3c")
    site(node, **new)
    assert (site(node, **new).changed, statuses(node, **new)) == (False, {"sharing.settings": "pass"})


def test_slices_come_back_though_the_switch_cannot_be_read(node):
    node.by_hand("create-vnpu -i 2944 -c 0 -f vir04")
    real, refusal = node.npu_smi, process.CommandResult(215, "Error parameter of -t", "")
    node.npu_smi = lambda *words, answers="": refusal if "device-share" in words else real(*words, answers=answers)
    with held_sharing.slices_off(Question(chips=FIRST_CARD)):
        assert node.slices == {}
    assert node.slices == {132: "vir04"}
    assert statuses(node, npu_sharing_device_share=False) == {"sharing.settings": "unknown"}


def test_a_split_that_is_not_made_yet_keeps_no_node_out_of_service_and_a_lost_one_does(node):
    site(node, **split("vir02", "vir02"))
    assert [check.status for check in ROLE.check_before_maintenance(node.host(**split("vir04")))] == ["warn"]
    node.lose_all()
    assert [check.status for check in ROLE.check_before_maintenance(node.host(**split("vir04")))] == ["fail"]


def test_slices_that_are_owed_and_cannot_be_read_are_unknown(node):
    node.by_hand("create-vnpu -i 2944 -c 0 -f vir04")
    held_sharing.take_slices_off(Question())
    node.hangs = True
    assert statuses(node) == {"sharing.kept": "unknown"}


def test_a_node_that_moves_between_slices_and_hami_has_only_one_of_them(node):
    site(node, **split("vir02", "vir02"))
    site(node, npu_sharing_hami=True)
    assert (node.reboot(), node.slices, node.shared) == (None, {}, [2, 3, 4, 5])
    site(node, **split("vir02", "vir02"))
    assert (node.reboot(), node.slices, node.shared) == (None, TWO, [])


def test_no_slice_is_changed_while_the_device_plugin_may_not_restart(node, monkeypatch):
    site(node, **split("vir02", "vir02"))
    monkeypatch.setattr(tasks, "find_deferrals", lambda *_args: tasks.Deferrals())
    monkeypatch.setattr(tasks, "_node", lambda *_args: {"metadata": {"name": "npu-1"}})
    monkeypatch.setattr(tasks, "connect", lambda _host: None)
    monkeypatch.setattr(tasks, "obstacle_to_restart", lambda *_args: "it has isolated chip 5")
    site(node, **split("vir04"))
    assert (node.slices, statuses(node, **split("vir04"))) == (TWO, {"sharing.settings": "warn"})


def test_the_module_refuses_a_node_that_another_run_has_claimed(node, monkeypatch):
    claimed = kube_objects.node(labels={CLAIM_LABEL: "upgrading"})
    monkeypatch.setattr(tasks, "_node", lambda *_args: claimed)
    with pytest.raises(AscendError):
        tasks.as_module(node.host(ascend_kubernetes=True), {"vnpus": None, "device_share": True})
    assert node.shared == []
