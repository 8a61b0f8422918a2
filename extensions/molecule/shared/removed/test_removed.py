import os
import subprocess

from lab.fleet import Lab
from lab.host import SOURCES

testinfra_hosts = [f"ssh://root@{Lab().nodes['node'].address}?ssh_config={Lab().ssh_config}&controlpersist=0"]


def test_only_someone_elses_driver_is_left(host):
    left = host.check_output(
        "ls -d /usr/local/Ascend/* /opt/Ascend /run/ascend /etc/ascend-docker-runtime.d /etc/systemd/system/npuops* 2>/dev/null; true"
    )
    assert left.split() == (
        ["/usr/local/Ascend/driver"] if os.environ["MOLECULE_SCENARIO_NAME"] == "preinstalled" else []
    )


def test_containerds_config_has_its_original_bytes(host):
    originals = [path.read_text().strip() for path in SOURCES.glob("files/containerd-*.toml")]
    assert host.file("/etc/containerd/config.toml").content_string.strip() in originals


def test_the_label_goes_and_the_shared_class_stays():
    names = subprocess.check_output(["kubectl", "get", "nodes,runtimeclasses", "--show-labels"], text=True)
    assert "npuops.ascend/" not in names
    assert "runtimeclass.node.k8s.io/ascend" in names
