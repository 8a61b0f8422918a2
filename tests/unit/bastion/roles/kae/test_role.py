"""KAE's part in site and remove: the node's set-up, the device plugin, and who keeps it there."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, PASS
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Problem
from ansible_collections.npuops.ascend.plugins.module_utils._kae import kae_operations
from ansible_collections.npuops.ascend.plugins.module_utils._kae.setup import Difference
from ansible_collections.npuops.ascend.plugins.plugin_utils._core.problems import Problems
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import credentials
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.objects import Objects, connect
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import outcome
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.all_roles import check, plan
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.kae import cluster, tasks
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.kae.role import ROLE
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.interface import RemovalContext
from support.cluster_fleet import daemon_set
from support.inspections import KAE, NODE, VF, but
from support.kube_objects import node, pod
from support.memory_cluster import MemoryCluster

HPRE = "kae.kunpeng.com/hisi_hpre"
PLUGIN = {"kae_device_plugin_image": "plugin:1"}
LACKS_VFS = but(KAE, differences=[Difference("kae.vfs", "VFs", "1", "8")])
OURS = but(NODE, records=["kae"])


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setattr(credentials, "find", lambda *_given: None)
    found = MemoryCluster(monkeypatch)
    found.put("nodes", node(offers={HPRE: 1}, labels={}))
    return found


@pytest.fixture
def kae_host(make_host, api):
    def make(found=KAE, **variables):
        answers = {kae_operations.inspect: found, kae_operations.apply: None, kae_operations.remove: None}
        return make_host(answers, groups=("kae_nodes",), npu_verify_plugin_wait=0, **variables)

    return make


def deploy(host):
    check(host, [], after_changes=False)
    ROLE.converge_cluster(host)


def label(api):
    return api.all("nodes")["npu-1"]["metadata"]["labels"].get(cluster.LABEL)


@pytest.mark.parametrize("check_mode", [False, True])
@pytest.mark.parametrize("found", [LACKS_VFS, but(KAE, is_program_outdated=True)], ids=["VFs", "the boot program"])
def test_what_differs_is_shown_and_set_up_unless_in_check_mode(kae_host, found, check_mode):
    host = kae_host(found)
    host.check_mode = check_mode
    assert plan(host, [])["kae"].set_up
    tasks.converge(host)
    assert (len(host.diffs), ["apply"] in host.trips) == (1, not check_mode)


def test_check_mode_does_not_fail_a_node_for_what_it_has_planned(kae_host):
    host = kae_host(LACKS_VFS)
    host.check_mode = True
    plan(host, [])
    tasks.converge(host)
    check(host, [], after_changes=True)
    part = outcome.of(host, host.name).parts["kae"]
    assert (part.is_planned, part.checks) == (True, [])


def test_a_value_that_is_left_to_the_plugin_is_warned_of(kae_host):
    host = kae_host(but(KAE, left_to_plugin=[VF.address]))
    assert plan(host, []) == {"changes": False}
    assert [VF.address in warning for warning in host.warnings] == [True]


@pytest.mark.parametrize(("sets_qos", "variant"), [(False, "ready"), (True, "qos")])
def test_only_the_plugin_with_qos_gets_its_flag_debugfs_and_rights(kae_host, api, sets_qos, variant):
    deploy(kae_host(**PLUGIN, kae_device_plugin_qos=sets_qos))
    (found,) = api.all("daemonsets").values()
    spec = found["spec"]["template"]["spec"]
    assert (label(api), spec["nodeSelector"]) == (variant, {cluster.LABEL: variant})
    assert ("-enable-qos=true" in spec["containers"][0]["command"]) == sets_qos
    assert ("/sys/kernel/debug" in [volume["hostPath"]["path"] for volume in spec["volumes"]]) == sets_qos
    assert bool(api.all("clusterroles")) == sets_qos


def test_a_node_that_fails_its_checks_gets_no_plugin(kae_host, api):
    deploy(kae_host(but(KAE, problems=[Problem("The kernel is in lockdown.")]), **PLUGIN))
    assert (api.all("daemonsets"), label(api)) == ({}, None)


def test_someone_elses_plugin_keeps_ours_out(kae_host, api):
    api.put("daemonsets", daemon_set("kae-device-plugin", "theirs:1"))
    host = kae_host(**PLUGIN)
    deploy(host)
    assert (list(api.all("daemonsets")), label(api), len(host.warnings)) == (["kae-device-plugin"], None, 1)


def test_two_images_for_one_cluster_are_refused(kae_host, api):
    host = kae_host(**PLUGIN)
    check(host, [], after_changes=False)
    entry = tasks.KAE_HOST.require(host.store, host.name)
    with pytest.raises(AscendError, match="kae_device_plugin_image"):
        cluster.converge(Objects(host, connect(host)), [entry, but(entry, plugin_image="plugin:2")])
    assert api.all("daemonsets") == {}


@pytest.mark.parametrize(
    ("found", "offered", "failing"), [(KAE, 1, []), (KAE, 0, ["kae.resources"]), (LACKS_VFS, 1, ["kae.vfs"])]
)
def test_after_maintenance_the_engines_and_the_nodes_offer_are_proved(kae_host, api, found, offered, failing):
    api.put("nodes", node(offers={HPRE: offered}, labels={}))
    host = kae_host(found, **PLUGIN)
    statuses = {entry.id: entry.status for entry in ROLE.prove(Objects(host, connect(host)), "npu-1")}
    assert {name: status for name, status in statuses.items() if status != PASS} == dict.fromkeys(failing, FAIL)
    assert label(api) == ("ready" if found is KAE else None)


@pytest.mark.parametrize(("found", "vfs", "refusals"), [(OURS, 1, 1), (OURS, 0, 0), (NODE, 1, 0)])
def test_a_pod_with_a_vf_stops_the_removal_of_our_set_up(kae_host, found, vfs, refusals):
    problems = Problems()
    ROLE.check_removal(kae_host(), RemovalContext(found, [pod(chips=vfs, key=HPRE)], []), problems)
    assert ["vision/train" in error.detail for error in problems.errors] == [True] * refusals


@pytest.mark.parametrize(
    ("found", "check_mode", "trips", "changed"),
    [(OURS, False, [["remove"]], True), (OURS, True, [], True), (NODE, False, [], False)],
)
def test_remove_takes_off_only_a_set_up_that_we_recorded(kae_host, found, check_mode, trips, changed):
    host = kae_host()
    host.check_mode = check_mode
    ROLE.remove(host, RemovalContext(found, [], []))
    assert (host.trips, host.changed) == (trips, changed)
