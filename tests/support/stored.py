"""Open each kind of file that a release has stored, with today's code, and check that nothing of it is lost."""

import csv
import json
import re
import shutil
import tarfile
from types import SimpleNamespace

from ansible_collections.npuops.ascend.plugins.module_utils._base import wire
from ansible_collections.npuops.ascend.plugins.module_utils._chips.repair_record import REPAIRS
from ansible_collections.npuops.ascend.plugins.module_utils._driver import bundle, driver_state
from ansible_collections.npuops.ascend.plugins.module_utils._engine import pod_resources
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd.journal import JOURNAL, HandlerRecord
from ansible_collections.npuops.ascend.plugins.module_utils._engine.docker import state as docker_state
from ansible_collections.npuops.ascend.plugins.module_utils._kae import kae_record
from ansible_collections.npuops.ascend.plugins.module_utils._network import port_record
from ansible_collections.npuops.ascend.plugins.module_utils._node import standalone
from ansible_collections.npuops.ascend.plugins.module_utils._node.upgrade_record import UPGRADE
from ansible_collections.npuops.ascend.plugins.module_utils._runtime import runtime_state
from ansible_collections.npuops.ascend.plugins.module_utils._system import archive, records, seal
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.buses import KNOWN_CHIPS
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims import claim_record, placeholder
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import lease, nodes
from ansible_collections.npuops.ascend.plugins.plugin_utils._report import chips_csv, fleet, metrics, page
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.model import Report
from ansible_collections.npuops.ascend.plugins.plugin_utils._report_folder import history
from ansible_collections.npuops.ascend.plugins.plugin_utils._report_folder.folder import ReportFolder
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout import progress

from support import release
from support.memory_host import MemoryHost

RECORDS = {
    record.name: record
    for record in (
        driver_state.RECORD,
        runtime_state.RECORD,
        kae_record.RECORD,
        port_record.RECORD,
        docker_state.record_of("ascend"),
        records.Record("handler-ascend-01f47751eb07", HandlerRecord),
        pod_resources.LINK,
        standalone.CLAIM,
        standalone.PROBE,
        JOURNAL,
        KNOWN_CHIPS,
        REPAIRS,
        UPGRADE,
    )
}


def load(path):
    return json.loads(path.read_text())


def has_all(read, stored):
    """Every stored key is there with its value. Later releases add keys."""
    if isinstance(stored, dict):
        return all(key in read and has_all(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(has_all, read, stored))
    return read == stored


def _record(path, scratch):
    shutil.copy(path, scratch)
    assert has_all({"format": 1, **wire.dump(RECORDS[path.stem].find())}, load(path))


def _seal(path, _scratch):
    assert seal.load(str(path.parent)) == load(path)["files"] != {}


def _node(path, _scratch):
    node = load(path)
    assert nodes.is_claimed(node) is path.stem.startswith("mid-")
    for key, text in node["metadata"]["annotations"].items():
        prefix, _slash, name = key.partition("/")
        if prefix == "npuops.ascend" and name != "cordon":
            assert has_all({"format": 1} | nodes.annotation(node, name), json.loads(text))
        if key == "npuops.ascend/upgrade":
            assert has_all({"format": 1} | wire.dump(claim_record.record_of(node)), json.loads(text))


def _lease(path, _scratch):
    found = load(path)
    assert (found["metadata"]["namespace"], found["metadata"]["name"]) == (lease.NAMESPACE, lease.NAME)
    if holder := found["spec"].get("holderIdentity"):
        # The holder is on another machine, so only its silence could show that it is dead.
        assert not lease.HolderWatch().is_dead(holder, found["metadata"]["resourceVersion"])


def _pause_pod(path, _scratch):
    assert placeholder.group_of(load(path)) in list(placeholder.PauseGroup)
    assert len(placeholder.stopped_by(load(path))) == 1


def _notes(stored):
    assert stored
    for text in stored.values():
        assert has_all(wire.dump(wire.load(progress.HostProgress, json.loads(text))), json.loads(text))


def _config_map(path, _scratch):
    found = load(path)
    assert (found["metadata"]["namespace"], found["metadata"]["name"]) == (progress.NAMESPACE, progress.NAME)
    _notes(progress.ConfigMapStore(SimpleNamespace(get=lambda *_name: found)).read())


def _progress(path, scratch):
    _notes(progress.ReportFolderStore(MemoryHost(scratch, ascend_report_dir=str(path.parent))).read())


def _bundle(path, scratch):
    manifest = bundle.verify(str(path))
    with path.open("rb") as stream:
        archive.unpack(stream, path.name, str(scratch))
    unpacked = {str(file.relative_to(scratch)) for file in scratch.glob("*/**/*") if file.is_file()}
    assert (manifest.file_name, set(manifest.checksums)) == (path.name, unpacked)


def _report(path, _scratch):
    report = wire.load(Report, load(path))
    assert has_all(wire.dump(report), load(path))
    assert all(name in page.render(report) for name in report.nodes)


def _fleet(path, _scratch):
    assert has_all(wire.dump(fleet.read(ReportFolder(path.parent))), load(path))


def _fabric(path, _scratch):
    verdict = fleet.read(ReportFolder(path.parent)).fabric
    assert verdict.is_passing is (load(path)["status"] == "pass")


def _metrics(path, _scratch):
    """Users' alert rules depend on these series."""
    now = metrics.render(fleet.read(ReportFolder(path.parent)))
    series = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    assert set(series) - set(now.splitlines()) == set()


def _chips(path, _scratch):
    now = chips_csv.render(fleet.read(ReportFolder(path.parent))).decode()
    assert has_all(list(csv.DictReader(now.splitlines())), list(csv.DictReader(path.read_text().splitlines())))


def _answer(path, _scratch):
    """No run reads these back. The lab's tests hold each new one against them, and must notice a lost key."""
    found = load(path)
    first = next(iter(found))
    del found[first]
    assert first in release.lost_keys(path.stem, found)


def _history(path, scratch):
    """A later run knows the file as one of its playbook's, and keeps it until its turn has come."""
    name = path.name.partition("-")[0]
    if name == "report":
        _report(path, scratch)
    (scratch / "history").mkdir()
    shutil.copy(path, scratch / "history")
    for runs, is_kept in ((2, True), (1, False)):
        history.keep(MemoryHost(scratch, ascend_history_runs=runs), ReportFolder(scratch), name, b"{}")
        assert (scratch / "history" / path.name).exists() is is_kept


def _evidence(path, _scratch):
    with tarfile.open(path) as packed:
        index = json.load(packed.extractfile(f"{path.name.removesuffix('.tar.gz')}/index.json"))
    assert (index["format"], index["node"] in path.name) == (1, True)


def _for_people(path, _scratch):
    """No program reads these."""
    assert "npu-" in path.read_text()


# By a file's path in its release's folder. The first that matches counts.
READERS = {
    r"nodes/.*/\.npuops-seal\.json": _seal,
    r"nodes/[^/]+/[^/]+\.json": _record,
    r"objects/lease-.*": _lease,
    r"objects/pod-pause\.json": _pause_pod,
    r"objects/configmap-maintain\.json": _config_map,
    r"objects/.*": _node,
    r"ascend-driver-bundle_.*": _bundle,
    r"reports/report\.json": _report,
    r"reports/fleet\.json": _fleet,
    r"reports/fabric\.json": _fabric,
    r"reports/maintain-progress\.json": _progress,
    r"reports/(explain|find_pods|maintain|rank_table|repair|upgrade)\.json": _answer,
    r"reports/metrics\.prom": _metrics,
    r"reports/chips\.csv": _chips,
    r"reports/history/.*": _history,
    r"reports/evidence-.*": _evidence,
    r"reports/(summary\.txt|report\.html|collected-.*)": _for_people,
}


def reader_of(name):
    """Return the function that opens a file, or None. It takes the file's path, and the node's empty records folder."""
    return next((reader for pattern, reader in READERS.items() if re.fullmatch(pattern, name)), None)
