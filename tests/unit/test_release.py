"""What release 0.1.0 promised still holds, and what it stored still opens."""

import json

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base import wire
from ansible_collections.npuops.ascend.plugins.module_utils._chips import usage as chip_usage
from ansible_collections.npuops.ascend.plugins.module_utils._driver import bundle
from ansible_collections.npuops.ascend.plugins.module_utils._driver import state as driver_state
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd.journal import HandlerRecord
from ansible_collections.npuops.ascend.plugins.module_utils._kae import record as kae_record
from ansible_collections.npuops.ascend.plugins.module_utils._node.upgrade_record import UPGRADE
from ansible_collections.npuops.ascend.plugins.module_utils._runtime import state as runtime_state
from ansible_collections.npuops.ascend.plugins.module_utils._system import archive, records
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.buses import KNOWN_CHIPS
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import cordon, nodes
from ansible_collections.npuops.ascend.plugins.plugin_utils._maintenance import claim_record
from ansible_collections.npuops.ascend.plugins.plugin_utils._report import page as report_page
from ansible_collections.npuops.ascend.plugins.plugin_utils._report import summary
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.model import Report
from lab.host import CHECKOUT
from support import release, surface
from support.release import MADE

RECORDS = {
    record.name: record
    for record in (driver_state.RECORD, runtime_state.RECORD, kae_record.RECORD, KNOWN_CHIPS, UPGRADE)
}


@pytest.fixture
def as_node(monkeypatch):
    return lambda name: monkeypatch.setattr(records, "FOLDER", str(MADE / "nodes" / name))


def has_all(read, stored):
    """Every stored key is there with its value. Later releases add keys."""
    if isinstance(stored, dict):
        return all(key in read and has_all(read[key], value) for key, value in stored.items())
    return read == stored


def node_object(name):
    return json.loads((MADE / f"objects/{name}.json").read_text())


def test_every_released_name_and_default_stands():
    assert set((MADE / "promises.txt").read_text().splitlines()) - surface.promises(CHECKOUT) == set()


@pytest.mark.parametrize(
    "path", sorted(MADE.glob("nodes/*/*.json")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_each_record_opens_whole(as_node, path):
    as_node(path.parent.name)
    record = RECORDS.get(path.stem) or records.Record(path.stem, HandlerRecord)
    assert has_all({"format": 1, **wire.dump(record.find())}, json.loads(path.read_text()))


@pytest.mark.parametrize(
    ("name", "driver"),
    [("precompiled", ("precompiled", "24.1.0", True)), ("mid-upgrade", ("os_managed", "25.2.0", False))],
)
def test_a_drivers_record_means_what_it_meant(as_node, name, driver):
    as_node(name)
    found = driver_state.read()
    assert (found.mode, found.version, found.complete) == driver


def test_the_other_records_mean_what_they_meant(as_node):
    as_node("precompiled")
    assert runtime_state.read(None).package_mounts[-1] == "/var/queue_schedule"
    assert [chip.physical_id for chip in chip_usage.survey(None).chips] == [2, 3, 4, 5]
    assert b"version = 2" in records.Record("handler-ascend-01f47751eb07", HandlerRecord).load().edit.original
    as_node("kae")
    assert kae_record.RECORD.find().wanted.of("hisi_hpre").vfs == 2


def test_a_node_in_mid_upgrade_still_says_where_it_was_and_what_it_had(as_node):
    node = node_object("mid-upgrade")
    as_node("mid-upgrade")
    previous = claim_record.record_of(node).previous
    assert previous == UPGRADE.find().previous
    assert has_all(wire.dump(claim_record.record_of(node)) | {"format": 1}, nodes.annotation(node, "upgrade"))
    assert (previous.mode, previous.driver, claim_record.phase_of(node)) == ("os_managed", "24.1.0", "driver")
    assert cordon.uncordon_patch(node, "upgrade")["spec"] == {"unschedulable": None}


@pytest.mark.parametrize("mode", ["os_managed", "precompiled", "preinstalled"])
def test_a_remembered_probe_opens(mode):
    node = node_object(mode)
    assert nodes.is_labelled(node)
    assert nodes.annotation(node, "probe")["versions"]["driver_mode"] == mode


def test_the_bundle_verifies_and_unpacks_whole(tmp_path):
    (path,) = MADE.glob("*.tar.gz")
    manifest = bundle.verify(str(path))
    with path.open("rb") as stream:
        archive.unpack(stream, path.name, str(tmp_path))
    assert manifest.file_name == path.name
    assert {str(file.relative_to(tmp_path)) for file in tmp_path.glob("driver/**/*") if file.is_file()} == set(
        manifest.checksums
    )


def test_the_report_is_still_summed_up_and_rendered():
    report = wire.load(Report, release.report("report"))
    assert wire.dump(report) == release.report("report") | {"changes": []}
    assert summary.lines(report)[0] == "Nodes - 4 pass. Cluster - pass."
    assert "default/training" in report_page.render(report)


@pytest.mark.parametrize("name", ["report", "upgrade", "find_pods", "explain"])
def test_a_key_that_a_report_lost_is_noticed(name):
    """The lab's tests hold each report that they read against the released one."""
    report = release.report(name)
    assert release.lost_keys(name, report) == set()
    del report["time"]
    assert release.lost_keys(name, report) == {"time"}


def test_a_rollback_that_the_release_could_not_finish_keeps_its_first_reason():
    node = node_object("mid-upgrade")
    stored = nodes.annotation(node, "upgrade") | {"reason": "The build failed. Going back failed too: No space."}
    node["metadata"]["annotations"] |= nodes.annotation_patch("upgrade", stored)
    assert claim_record.record_of(node).rollback_reason == "The build failed."
