"""Planning and checking one node for all its roles."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, UNKNOWN
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import (
    AscendError,
    NodeUnreachable,
    NodeUnusable,
    Problem,
)
from ansible_collections.npuops.ascend.plugins.module_utils._kae import kae_operations
from ansible_collections.npuops.ascend.plugins.module_utils._kae.setup import Difference
from ansible_collections.npuops.ascend.plugins.module_utils._node.inspection import inspect
from ansible_collections.npuops.ascend.plugins.module_utils._node.upgrade_record import PreviousVersions, UpgradeRecord
from ansible_collections.npuops.ascend.plugins.module_utils._node.verification import verify
from ansible_collections.npuops.ascend.plugins.module_utils._runtime.rules import Violation
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import outcome
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.all_roles import check, plan
from support.inspections import KAE, NO_DRIVER, NO_RUNTIME, NODE, but, functions, verification
from support.package_files import driver, runtime

BOTH_GROUPS = ("ascend_nodes", "kae_nodes")
BARE = but(NO_DRIVER, runtime=NO_RUNTIME.runtime)
PACKAGES = [driver("24.1.0"), runtime("7.0.0")]
LACKS_VFS = but(KAE, differences=[Difference("kae.vfs", "VFs", "1", "8")])


def answers(node=NODE, kae=KAE):
    return {inspect: node, verify: verification(), kae_operations.inspect: kae}


def checked_roles(host):
    return {name for name, part in outcome.of(host, host.name).parts.items() if part.checks}


def errors(host):
    return [(error.id, error.status) for error in outcome.of(host, host.name).errors]


@pytest.mark.parametrize("check_mode", [False, True])
def test_a_converged_host_is_planned_and_checked_in_one_round_trip(make_host, check_mode):
    host = make_host(answers(), groups=BOTH_GROUPS)
    host.check_mode = check_mode
    assert plan(host, []) == {"changes": False}
    assert [sorted(trip) for trip in host.trips] == [["inspect", "inspect", "read_network", "read_sharing", "verify"]]
    assert checked_roles(host) == {"verify", "kae"}
    assert (host.changed, host.warnings, errors(host)) == (False, [], [])


def test_a_host_with_changes_is_checked_only_afterwards(make_host):
    host = make_host(answers(BARE) | {verify: verification({"driver.loaded": FAIL})}, PACKAGES, groups=BOTH_GROUPS)
    assert plan(host, [])["changes"]
    assert checked_roles(host) == set()
    host.node |= answers()
    check(host, [], after_changes=True)
    assert len(host.trips) == 2
    assert checked_roles(host) == {"verify", "kae"}
    assert outcome.of(host, host.name).parts["verify"].checks == verification().checks


def test_check_mode_does_not_judge_a_node_whose_changes_are_only_planned(make_host):
    host = make_host(answers(BARE), PACKAGES)
    host.check_mode = True
    plan(host, [])
    check(host, [], after_changes=True)
    part = outcome.of(host, host.name).parts["verify"]
    assert (part.is_planned, part.checks, len(host.trips)) == (True, [], 1)


def test_the_problems_of_all_roles_are_named_at_once_and_nothing_changes(make_host):
    node = but(BARE, readiness={"secure_boot": True}, runtime={"violations": [Violation("/usr is writable.", "chmod")]})
    host = make_host(answers(node, but(KAE, problems=[Problem("No engine.")])), groups=BOTH_GROUPS)
    with pytest.raises(AscendError) as refusal:
        plan(host, [])
    signs = ["Secure Boot", "no driver package", "no ascend-docker-runtime package", "/usr is writable", "No engine"]
    assert [sign for sign in [*signs, "Nothing was changed."] if sign not in str(refusal.value)] == []
    assert errors(host) == [("node.preflight", FAIL)] * len(signs)
    assert (len(host.trips), host.uploads, host.changed) == (1, [], False)


def test_all_bad_variables_are_named_before_the_node_is_asked(make_host):
    variables = {"npu_driver_version": 25.1, "npu_runtime_dir": "opt", "kae_device_plugin_qos": True}
    host = make_host(groups=BOTH_GROUPS, **variables)
    with pytest.raises(AscendError) as refusal:
        plan(host, [])
    assert [name for name in variables if name not in str(refusal.value)] == []
    assert (host.trips, errors(host)) == ([], [("node.preflight", FAIL)] * 3)


def test_a_doubtful_variable_that_is_not_near_one_of_ours_is_a_warning(make_host):
    host = make_host(answers(), ascend_driver_version="25.2.0")
    assert plan(host, []) == {"changes": False}
    assert "npu_driver_version?" in host.warnings[0]


@pytest.mark.parametrize(
    ("changes", "sign"),
    [
        ({"upgrade": UpgradeRecord(PreviousVersions(), touched=False)}, "mid-upgrade"),
        ({"pci": []}, "No Ascend NPU"),
        ({"pci": functions("910b") + functions("310p")}, "mixes chips"),
    ],
)
def test_a_node_that_site_must_leave_alone_is_refused_once(make_host, changes, sign):
    host = make_host(answers(but(NODE, changes)))
    with pytest.raises(AscendError, match=sign):
        plan(host, [])
    assert errors(host) == [("node.preflight", FAIL)]


@pytest.mark.parametrize(
    ("groups", "tags", "roles", "todo"),
    [
        (BOTH_GROUPS, None, [], {"driver", "runtime", "kae"}),
        (BOTH_GROUPS, ["driver"], [], {"driver"}),
        (BOTH_GROUPS, ["runtime", "kae"], [], {"runtime", "kae"}),
        (BOTH_GROUPS, ["verify"], [], set()),
        (["ascend_nodes"], None, [], {"driver", "runtime"}),
        (["ascend_nodes"], ["kae"], [], set()),
        (["kae_nodes"], None, [], {"kae"}),
        (["workers"], None, ["npu_runtime"], {"runtime"}),
    ],
)
def test_groups_tags_and_roles_choose_the_roles(make_host, groups, tags, roles, todo):
    host = make_host(answers(BARE, LACKS_VFS), PACKAGES, groups=groups, tags=tags)
    assert set(plan(host, roles)) == {"changes", *todo}


@pytest.mark.parametrize(
    ("tags", "checked", "trips"),
    [(["verify"], {"verify", "kae"}, 1), (["kae"], {"kae"}, 1), (["driver"], set(), 1), (["other"], set(), 0)],
)
def test_the_verify_tag_checks_every_role_and_another_tag_its_own(make_host, tags, checked, trips):
    host = make_host(answers(), groups=BOTH_GROUPS, tags=tags)
    plan(host, [])
    assert (checked_roles(host), len(host.trips)) == (checked, trips)


def test_an_inventory_without_our_groups_is_refused(make_host):
    with pytest.raises(AscendError, match=r"no host.*ascend_nodes.*kae_nodes"):
        plan(make_host(groups=()), [])


@pytest.mark.parametrize(
    ("operation", "error", "reported"),
    [
        (inspect, AscendError("A record is damaged."), ("node.preflight", FAIL)),
        (kae_operations.inspect, AscendError("A record is damaged."), ("node.preflight", FAIL)),
        (verify, AscendError("A record is damaged."), ("node.run", UNKNOWN)),
        (inspect, NodeUnreachable("Connection refused"), ("node.reachable", UNKNOWN)),
        (inspect, NodeUnusable("Missing sudo password"), ("node.reachable", UNKNOWN)),
    ],
)
def test_an_error_reaches_the_outcome_under_its_check(make_host, operation, error, reported):
    host = make_host(answers() | {operation: error}, groups=BOTH_GROUPS)
    with pytest.raises(type(error)):
        plan(host, [])
    assert errors(host) == [reported]


def test_a_node_whose_change_failed_is_not_checked_and_keeps_its_error(make_host):
    host = make_host(answers(BARE), PACKAGES)
    plan(host, [])
    with pytest.raises(AscendError), outcome.recording(host, outcome.CHANGE_FAILED):
        raise AscendError("The build failed.")
    assert check(host, [], after_changes=True)["skipped"]
    assert (len(host.trips), errors(host)) == (1, [("node.run", FAIL)])


def test_a_pass_does_not_outlive_a_check_that_could_not_reach_the_node(make_host):
    host = make_host(answers())
    check(host, [], after_changes=False)
    host.node[verify] = NodeUnreachable("Connection refused")
    with pytest.raises(NodeUnreachable):
        check(host, [], after_changes=False)
    assert (checked_roles(host), errors(host)) == (set(), [("node.reachable", UNKNOWN)])


def test_no_tag_changes_a_node_in_mid_upgrade(make_host):
    upgrading = but(NODE, upgrade=UpgradeRecord(PreviousVersions(), touched=True))
    host = make_host(answers(upgrading, LACKS_VFS), groups=BOTH_GROUPS, tags=["kae"])
    with pytest.raises(AscendError, match="mid-upgrade"):
        plan(host, [])
