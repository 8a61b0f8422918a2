"""What site refuses before it changes anything, while the other nodes finish."""

import shutil

import pytest
import yaml
from lab.spec import NodeSpec
from lab.vendor import archives
from support import fingerprints
from support.bastion import NODES_ALONE

KUBERNETES = None
CAUSES = {
    "no-npu": "No Ascend NPU is on this node's PCI bus",
    "missing": "has no driver package 23.0.3 for 910b",
    "corrupt": "does not match its embedded SHA-256",
    "other-chip": "It has: Ascend-hdk-310p-npu-driver_25.2.0",
    "other-arch": "which is not what its name says",
    "other-version": "holds version 24.1.0",
    "bad-variable": "npu_driver_version is 25.1, a number and not text",
    "licence": "set npu_runtime_accept_eula: true",
}
FLEET = (
    NodeSpec("good", "950", kubelet=False),
    NodeSpec("good-310", "310", kubelet=False),
    *(NodeSpec(name, "none" if name == "no-npu" else "910b", kubelet=False) for name in CAUSES),
)
OTHER_ARCH = "aarch64" if archives.ARCH == "x86_64" else "x86_64"


@pytest.fixture(scope="module")
def outcome(lab, bastion, nodes):
    folders = {
        name: lab.folder / f"packages for {name}"
        for name in ("corrupt", "other-chip", "other-arch", "other-version", "licence")
    }
    for name, folder in folders.items():
        folder.mkdir()
        archives.runtime(folder, "26.1.0" if name == "licence" else "7.3.0")
    damaged = archives.driver(folders["corrupt"], "910b", "25.2.0")
    damaged.write_bytes(damaged.read_bytes()[:-20] + bytes(20))
    archives.driver(folders["other-chip"], "310p", "25.2.0")
    foreign = archives.driver(folders["other-arch"], "910b", "25.2.0", OTHER_ARCH)
    shutil.move(foreign, foreign.with_name(archives.driver_name("910b", "25.2.0")))
    older = archives.driver(folders["other-version"], "910b", "24.1.0")
    shutil.move(older, older.with_name(archives.driver_name("910b", "25.2.0")))
    archives.driver(folders["licence"], "910b", "25.2.0")
    archives.driver(lab.packages, "310", "24.1.RC2")
    variables = {name: {"ascend_packages_dir": str(folder)} for name, folder in folders.items()}
    variables |= {"missing": {"npu_driver_version": "23.0.3"}, "bad-variable": {"npu_driver_version": 25.10}}
    variables["good-310"] = {"npu_driver_version": "24.1.rc2"}
    (lab.folder / "packages for the 950").mkdir()
    archives.driver(lab.folder / "packages for the 950", "950", "25.7.rc1")
    archives.runtime(lab.folder / "packages for the 950", "26.0.1")
    variables["good"] = {"ascend_packages_dir": str(lab.folder / "packages for the 950")}
    (lab.folder / "host_vars").mkdir()
    for name, values in variables.items():
        (lab.folder / f"host_vars/{name}.yml").write_text(yaml.safe_dump(values))
    before = {name: fingerprints.of_node(nodes[name]) for name in CAUSES}
    return before, bastion.play("site", *NODES_ALONE, npu_verify_probe_image="")


@pytest.mark.parametrize(("name", "cause"), CAUSES.items())
def test_the_cause_is_named_and_the_node_is_untouched(outcome, nodes, name, cause):
    before, run = outcome
    assert run.statuses[name] == "fail"
    assert cause in run.said(name, "node.preflight")
    assert fingerprints.of_node(nodes[name]) == before[name]


@pytest.mark.parametrize("name", CAUSES)
def test_a_refusal_is_printed_once_in_the_runs_last_words(outcome, name):
    _before, run = outcome
    said = " ".join(f"{name} - {run.checks(name, 'node.preflight')[0]['detail']}".split())
    assert run.text.count(said.partition(" - ")[2]) == 1
    assert said in " ".join(run.last_words.rpartition("\nNodes - ")[2].split())


@pytest.mark.parametrize("name", ["good", "good-310"])
def test_the_other_nodes_finish(outcome, name):
    _before, run = outcome
    assert run.status != 0
    troubled = {check["id"] for check in run.report["nodes"][name]["checks"] if check["status"] in ("fail", "unknown")}
    assert troubled == {"node.ready", "node.resources", "probe.pod"}
    assert run.check(name, "chips.visible")["status"] == run.check(name, "containerd.handler")["status"] == "pass"


def test_a_licence_that_the_user_accepts_lets_the_node_finish(outcome, bastion):
    run = bastion.must_play("site", *NODES_ALONE, "--limit", "licence", "-e", "npu_runtime_accept_eula=yes")
    assert run.check("licence", "runtime.files") == {
        "id": "runtime.files",
        "status": "pass",
        "detail": "26.1.0",
        "fix": "",
    }
