"""A reset erases evidence, so it is made only once the archive is in a place that lasts."""

import os
import tarfile
import tempfile

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.repair import evidence, repair
from ansible_collections.npuops.ascend.plugins.plugin_utils._report_folder import file_access
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import final_summary
from support.inspections import but
from support.schedules import RESET

TAKE, WRITE = evidence.take, file_access.write


@pytest.fixture
def repair_chip(play, run, monkeypatch, tmp_path):
    """Repairs a chip that a reset cures, with real files. Gives the result, and the steps that were taken."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))

    def fail_once_claimed(fleet, patches):
        """The run begins because of a new card, and so with no bad chip."""
        node, facts, execute = fleet.nodes["a"], fleet.nodes["a"].device_facts, repair.NodeRepair.run
        swap = {"serials": {"0": "SN0", "1": "NEW"}, "new_cards": [1], "recorded_serials": {"0": "SN0", "1": "OLD"}}
        node.device_facts = lambda **asked: but(facts(**asked), **swap)
        patches.setattr(repair.NodeRepair, "run", lambda self: (fleet.chip_fails("a"), execute(self)))

    def story(fleet, fails_late=False, **variables):
        results, run_repair = [], repair.run
        with monkeypatch.context() as patches:
            patches.setattr(evidence, "take", TAKE)
            patches.setattr(file_access, "write", WRITE)
            for part in ("_add_node", "_add_cluster"):
                patches.setattr(evidence, part, lambda *_archive: None)
            patches.setattr(repair, "run", lambda host: results.append(run_repair(host)) or results[0])
            if fails_late:
                fail_once_claimed(fleet, patches)
            else:
                fleet.chip_fails("a")
            assert run(fleet, "repair", **RESET, **variables).errors == {}
        return results[0], [attempt.step for attempt in fleet.nodes["a"].attempts]

    return lambda **variables: play(lambda fleet: story(fleet, **variables))


def test_a_folder_that_cannot_be_written_blocks_no_repair(repair_chip, tmp_path):
    (tmp_path / "report").touch()
    result, steps = repair_chip()
    assert (result["state"], steps) == ("mended", ["reset"])
    assert tarfile.is_tarfile(result["evidence"])
    assert os.stat(result["evidence"]).st_mode & 0o077 == 0
    assert all(path in " ".join(result["summary"]) for path in (result["evidence"], str(tmp_path / "report")))


def test_with_no_place_for_the_evidence_the_diagnosis_is_given_and_nothing_is_reset(repair_chip, tmp_path):
    (tmp_path / "report").touch()
    (tmp_path / "tmp").rmdir()
    result, steps = repair_chip()
    assert (result["state"], steps, result["evidence"], len(result["found"])) == ("deferred", [], None, 1)
    assert str(tmp_path / "report") in result["detail"]


def test_a_fault_that_comes_during_a_run_has_its_evidence_saved_too(repair_chip):
    result, steps = repair_chip(fails_late=True)
    assert (result["state"], result["found"], steps) == ("mended", [], ["reset"])
    assert tarfile.is_tarfile(result["evidence"])


def test_a_fault_that_comes_during_a_run_is_not_reset_with_no_place_for_the_evidence(repair_chip, tmp_path):
    (tmp_path / "report").touch()
    (tmp_path / "tmp").rmdir()
    result, steps = repair_chip(fails_late=True)
    assert (result["state"], steps, result["evidence"]) == ("deferred", [], None)


@pytest.fixture
def awx(monkeypatch, tmp_path):
    """The job's container has two mounts: the job's own folder, and a volume."""
    monkeypatch.setenv("AWX_PRIVATE_DATA_DIR", "/tmp/awx_7_abc")
    monkeypatch.setenv("AWX_ISOLATED_DATA_DIR", str(tmp_path / "runner/artifacts/7"))
    mounts = ("/", str(tmp_path / "runner"), str(tmp_path / "volume"))
    monkeypatch.setattr(os.path, "ismount", lambda path: str(path) in mounts)


@pytest.mark.parametrize("folder", ["runner/project/ascend-report", "in-the-image/report"])
def test_under_awx_nothing_is_reset_while_the_folder_would_be_discarded(repair_chip, awx, tmp_path, folder):
    result, steps = repair_chip(ascend_report_dir=str(tmp_path / folder))
    assert (result["state"], steps, result["evidence"]) == ("deferred", [], None)
    assert str(tmp_path / folder) in result["detail"]


def test_under_awx_a_volume_keeps_the_evidence(repair_chip, awx, tmp_path):
    result, steps = repair_chip(ascend_report_dir=str(tmp_path / "volume/report"))
    assert (result["state"], steps) == ("mended", ["reset"])
    assert result["evidence"].startswith(str(tmp_path / "volume/report"))


def test_plain_ansible_runner_keeps_its_folder(repair_chip, awx, monkeypatch, tmp_path):
    monkeypatch.delenv("AWX_PRIVATE_DATA_DIR")
    assert repair_chip(ascend_report_dir=str(tmp_path / "runner/project/ascend-report"))[0]["state"] == "mended"


@pytest.mark.parametrize(("folder", "warnings"), [("runner/project/ascend-report", 1), ("volume/report", 0)])
def test_under_awx_every_playbook_says_that_its_files_will_be_lost(make_host, awx, tmp_path, folder, warnings):
    host = make_host(ascend_report_dir=str(tmp_path / folder))
    host.show = lambda _lines: None
    final_summary.show(host, "explain", ["An answer."])
    assert len(host.warnings) == warnings
