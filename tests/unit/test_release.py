"""What each release promised still holds, and what it stored still opens."""

import json
from types import SimpleNamespace

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base import wire
from ansible_collections.npuops.ascend.plugins.module_utils._chips import usage as chip_usage
from ansible_collections.npuops.ascend.plugins.module_utils._driver import driver_state
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd.journal import HandlerRecord
from ansible_collections.npuops.ascend.plugins.module_utils._kae import kae_record
from ansible_collections.npuops.ascend.plugins.module_utils._node import standalone
from ansible_collections.npuops.ascend.plugins.module_utils._node.upgrade_record import UPGRADE
from ansible_collections.npuops.ascend.plugins.module_utils._runtime import runtime_state
from ansible_collections.npuops.ascend.plugins.module_utils._system import records
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims import claim_record, claim_store
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import cordon, nodes
from ansible_collections.npuops.ascend.plugins.plugin_utils._report import page as report_page
from ansible_collections.npuops.ascend.plugins.plugin_utils._report import summary
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.model import Report
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster import vendor_labels
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout import progress
from lab.host import CHECKOUT
from support import release, stored, surface
from support.memory_host import MemoryHost
from support.release import MADE

# Each line of a release's promises.txt that no longer holds, with the name under which the changelog tells of it.
CHANGED_ON_PURPOSE = {
    "role npu_cluster sets npu_cluster_guard to False": "npu_cluster_guard",
    "role npu_cluster variable npu_cluster_guard defaults to False": "npu_cluster_guard",
}
FILES = sorted(
    str(path.relative_to(MADE)) for path in MADE.glob("*/**/*") if path.is_file() and path.name != "promises.txt"
)


@pytest.fixture
def as_node(monkeypatch):
    return lambda version, name: monkeypatch.setattr(records, "FOLDER", str(MADE / version / "nodes" / name))


def cluster_object(version, name):
    return stored.load(MADE / version / f"objects/{name}.json")


def promised(version):
    return set((MADE / version / "promises.txt").read_text().splitlines())


def test_each_release_has_its_folder():
    assert {path.name for path in MADE.iterdir() if path.is_dir()} == set(release.COMMITS)


@pytest.mark.parametrize("version", release.COMMITS)
def test_every_released_name_and_default_stands(version):
    assert promised(version) - surface.promises(CHECKOUT) == promised(version) & set(CHANGED_ON_PURPOSE)


def test_each_promise_that_was_changed_on_purpose_is_in_the_changelog():
    for promise, name in CHANGED_ON_PURPOSE.items():
        made_by = [version for version in release.COMMITS if promise in promised(version)]
        assert made_by
        assert name in promise
        assert name in surface.changelog(CHECKOUT, without=made_by)


@pytest.mark.parametrize("name", FILES)
def test_each_stored_file_opens_whole(name, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "FOLDER", str(tmp_path))
    reader = stored.reader_of(name.partition("/")[2])
    assert reader, "add a reader to tests/support/stored.py"
    reader(MADE / name, tmp_path)


@pytest.mark.parametrize("version", release.COMMITS)
@pytest.mark.parametrize(
    ("name", "driver"),
    [("precompiled", ("precompiled", "24.1.0", True)), ("mid-upgrade", ("os_managed", "25.2.0", False))],
)
def test_a_drivers_record_means_what_it_meant(as_node, version, name, driver):
    as_node(version, name)
    found = driver_state.read()
    assert (found.mode, found.version, found.complete) == driver


@pytest.mark.parametrize(("version", "with_kae"), [("0.1.0", "kae"), ("0.2.0", "os_managed")])
def test_the_other_records_mean_what_they_meant(as_node, version, with_kae):
    as_node(version, "precompiled")
    assert runtime_state.read(None).package_mounts[-1] == "/var/queue_schedule"
    assert [chip.physical_id for chip in chip_usage.survey(None).chips] == [2, 3, 4, 5]
    assert b"containerd" in records.Record("handler-ascend-01f47751eb07", HandlerRecord).load().edit.original
    as_node(version, with_kae)
    assert kae_record.RECORD.find().wanted.of("hisi_hpre").vfs == 2


@pytest.mark.parametrize("version", release.COMMITS)
def test_a_node_in_mid_upgrade_still_says_where_it_was_and_what_it_had(as_node, version):
    as_node(version, "mid-upgrade")
    previous = claim_record.record_of(cluster_object(version, "mid-upgrade")).previous
    assert previous == UPGRADE.find().previous
    assert (previous.mode, previous.driver) == ("os_managed", "24.1.0")


@pytest.mark.parametrize(
    ("version", "purpose", "phase"),
    [
        ("0.1.0", "upgrade", "driver"),
        ("0.2.0", "upgrade", "driver"),
        ("0.2.0", "maintain", "tasks"),
        ("0.2.0", "repair", "resetting"),
        ("0.2.0", "reboot", "rebooting"),
        ("0.2.0", "remove", "removing"),
    ],
)
def test_a_claimed_node_keeps_its_purpose_and_its_cordon_is_still_ours(version, purpose, phase):
    node = cluster_object(version, f"mid-{purpose}")
    assert nodes.is_claimed(node)
    assert (claim_record.purpose_of(node), claim_record.phase_of(node)) == (purpose, phase)
    assert cordon.uncordon_patch(node, "upgrade")["spec"] == {"unschedulable": None}


@pytest.mark.parametrize(("purpose", "phase"), [("upgrade", "driver"), ("maintain", "tasks")])
def test_a_claimed_host_with_no_cluster_keeps_its_purpose(as_node, purpose, phase):
    as_node("0.2.0", f"docker-mid-{purpose}")
    host = claim_store.as_node("npu-3", standalone.host_state())
    assert (claim_record.purpose_of(host), claim_record.phase_of(host)) == (purpose, phase)
    written = json.loads(standalone.CLAIM.find().record)
    assert stored.has_all({"format": 1} | wire.dump(claim_record.record_of(host)), written)


def test_an_unfinished_maintenance_still_knows_which_hosts_are_done_and_which_are_due(as_node, tmp_path):
    as_node("0.2.0", "mid-maintain")
    job, inventory = UPGRADE.find().maintenance.job, {"npu-1", "npu-2", "npu-3"}
    host = MemoryHost(tmp_path, ascend_report_dir=str(MADE / "0.2.0/reports"))
    in_folder, in_cluster = (
        progress.MaintainProgress(host, is_standalone=True),
        progress.MaintainProgress(host, is_standalone=True),
    )
    config_map = cluster_object("0.2.0", "configmap-maintain")
    in_cluster.store = progress.ConfigMapStore(SimpleNamespace(get=lambda *_name: config_map))
    assert [bool(in_cluster.done_at(job, name)) for name in ("npu-1", "npu-2")] == [True, False]
    assert not in_cluster.is_finished([job], inventory)
    assert not in_folder.is_finished([job], inventory)


@pytest.mark.parametrize(
    ("version", "mode"),
    [(version, mode) for version in release.COMMITS for mode in ("os_managed", "precompiled")]
    + [("0.1.0", "preinstalled")],
)
def test_a_remembered_probe_opens(version, mode):
    node = cluster_object(version, mode)
    assert nodes.is_labelled(node)
    assert nodes.annotation(node, "probe")["versions"]["driver_mode"] == mode


def test_a_vendors_label_that_the_release_set_is_still_given_back():
    assert vendor_labels.to_restore(cluster_object("0.2.0", "os_managed")) == {"accelerator": None}


@pytest.mark.parametrize(
    ("version", "headline"),
    [("0.1.0", "Nodes - 4 pass. Cluster - pass."), ("0.2.0", "Nodes - 3 fail. Cluster - pass.")],
)
def test_the_report_is_still_summed_up_and_rendered(version, headline):
    report = wire.load(Report, stored.load(MADE / version / "reports/report.json"))
    assert summary.lines(report)[0] == headline
    assert "default/training" in report_page.render(report)


def test_a_rollback_that_the_first_release_could_not_finish_keeps_its_first_reason():
    node = cluster_object("0.1.0", "mid-upgrade")
    written = nodes.annotation(node, "upgrade") | {"reason": "The build failed. Going back failed too: No space."}
    node["metadata"]["annotations"] |= nodes.annotation_patch("upgrade", written)
    assert claim_record.record_of(node).rollback_reason == "The build failed."
