"""A node that `site` has set up. These tests only read, so they may run on any inventory; see docs/lab.md."""

import json
import re
import tomllib
from pathlib import Path

import pytest

ACCELERATORS = r"0x19e5 0x12\w+ (\S+)"
CHIP_ROW = r"(?m)^\|[^|]*(?:\|[^|]*)?\| (OK|Warning|Alarm|Critical|UNKNOWN) +\|"


def required(variables, name):
    if name not in variables:
        pytest.skip(f"the inventory does not set {name}")
    return variables[name]


def chip_count(host):
    return len(host.check_output("ls -d /dev/davinci[0-9]*").split())


def test_npu_smi_finds_every_chip_of_the_bus_healthy(host):
    table = host.check_output("npu-smi info")
    functions = host.check_output("cd /sys/bus/pci/devices && for f in *; do echo $(cat $f/vendor $f/class) $f; done")
    assert [address for address in re.findall(ACCELERATORS, functions) if address not in table.lower()] == []
    assert re.findall(CHIP_ROW, table) == ["OK"] * chip_count(host)


def test_the_driver_is_the_inventorys(host, variables):
    version = required(variables, "npu_driver_version")
    assert re.search(r"Version: (\S+)", host.check_output("npu-smi info"))[1].lower() == version.lower()


def test_only_a_staged_driver_is_mounted_and_starts_before_containerd(host, variables):
    if (mode := required(variables, "npu_driver_mode")) == "auto":
        pytest.skip("the inventory leaves the driver's mode open")
    is_staged = mode == "precompiled"
    assert host.mount_point("/run/ascend/driver").exists is is_staged
    assert ("npuops-ascend-driver" in host.check_output("systemctl show containerd -p After")) is is_staged


def test_the_engine_has_the_vendors_runtime(host):
    if host.exists("docker") and host.service("docker").is_running:
        binary = host.check_output("docker info --format '{{.Runtimes.ascend.Path}}'")
    else:
        plugins = tomllib.loads(host.check_output("containerd config dump"))["plugins"]
        cri = plugins.get("io.containerd.cri.v1.runtime") or plugins["io.containerd.grpc.v1.cri"]
        binary = cri["containerd"]["runtimes"]["ascend"]["options"]["BinaryName"]
    assert binary.endswith("/ascend-docker-runtime")
    assert host.file(binary).is_executable


def test_the_cluster_offers_every_chip_under_the_runtime_class(host, node, runtime_class):
    offered = {key: number for key, number in node.status.allocatable.items() if key.startswith("huawei.com/")}
    assert sum(map(int, offered.values())) == chip_count(host)
    assert runtime_class.handler == "ascend"
    assert node.metadata.labels["npuops.ascend/runtime"] == "ready"


def test_the_last_report_has_a_probe_that_saw_its_chip(variables):
    report = json.loads(Path(required(variables, "ascend_report_dir"), "report.json").read_text())
    entry = report["nodes"][variables["inventory_hostname"]]
    assert entry["status"] == "pass"
    assert [check["status"] for check in entry["checks"] if check["id"].startswith("probe.")] == ["pass"]
