"""A node after `remove`."""

import os
from pathlib import Path

OUR_PATHS = "/usr/local/Ascend/* /opt/Ascend /run/ascend /etc/ascend-docker-runtime.d /etc/systemd/system/npuops*"


def test_only_someone_elses_driver_is_left(host, variables):
    expected = ["/usr/local/Ascend/driver"] if variables["npu_driver_mode"] == "preinstalled" else []
    assert host.run(f"ls -d {OUR_PATHS}").stdout.split() == expected


def test_only_the_vendors_installer_has_needed_a_compiler(host, variables):
    assert host.exists("gcc") is (variables["npu_driver_mode"] != "precompiled")


def test_containerds_config_has_its_original_bytes(host):
    original = Path(os.environ["MOLECULE_EPHEMERAL_DIRECTORY"], "config.toml")
    assert host.file("/etc/containerd/config.toml").content == original.read_bytes()


def test_the_label_goes_and_the_shared_class_stays(node, runtime_class):
    assert [key for key in node.metadata.labels if key.startswith("npuops.ascend/")] == []
    assert runtime_class.handler == "ascend"
