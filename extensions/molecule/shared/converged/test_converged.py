import json
import os
from pathlib import Path

from lab.fleet import Lab

testinfra_hosts = [f"ssh://root@{Lab().nodes['node'].address}?ssh_config={Lab().ssh_config}&controlpersist=0"]
MODE = os.environ["MOLECULE_SCENARIO_NAME"]


def test_a_pod_saw_its_chip_in_this_boot(host):
    report = json.loads(Path(os.environ["LAB_FOLDER"], "report/report.json").read_text())["nodes"]["node"]
    assert report["status"] == "pass"
    assert report["versions"]["driver_mode"] == MODE
    assert next(check for check in report["checks"] if check["id"] == "probe.pod")["detail"].startswith("A Pod saw")
    assert host.check_output("npu-smi info").count("910B3") == 8


def test_only_a_staged_driver_has_no_compiler_and_starts_before_containerd(host):
    assert host.exists("gcc") is (MODE != "precompiled")
    assert ("npuops-ascend-driver" in host.check_output("systemctl show containerd -p After")) is (
        MODE == "precompiled"
    )
    assert host.mount_point("/run/ascend/driver").exists is (MODE == "precompiled")
