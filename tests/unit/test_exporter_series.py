"""The series that the simulator gives and the manual names are those of Huawei's exporter."""

import re

import pytest
from lab.host import CHECKOUT
from lab.vendor import exporter_series
from support import exporters
from support.samples import samples

REAL = samples("real-outputs/exporter-*-metrics.txt")
TRAIN = exporter_series.Container("0" * 64, "default", "train", "train", [3, 4])
SIMULATED = exporter_series.text("v26.1.0", list(range(8)), [TRAIN])


def shapes(text):
    return {(name, tuple(labels)) for name, labels, _value in exporters.series(text)}


@pytest.mark.parametrize("path", REAL)
def test_the_simulator_has_the_real_names_and_labels(path):
    assert shapes(SIMULATED) == shapes(path.read_text())


@pytest.mark.parametrize("path", REAL)
def test_both_name_the_same_pod_on_the_same_chips(path):
    assert exporters.named_pods(path.read_text()) == exporters.named_pods(SIMULATED) == {"default/train": [3, 4]}


@pytest.mark.parametrize("path", samples("real-outputs/exporter-26.1.0-metrics.txt"))
def test_the_real_values_mean_what_the_manual_says(path):
    """Chip 5 has the fault 80E01801, and a Pod has chips 3 and 4."""
    found = exporters.series(path.read_text())
    assert {(name, labels.get("id") or labels.get("npuID")): value for name, labels, value in found} == {
        ("machine_npu_nums", None): 8,
        ("npu_exporter_version_info", None): 1,
        ("npu_chip_info_health_status", "5"): 0,
        ("npu_chip_info_error_code", "5"): 0x80E01801,
        ("npu_chip_info_link_status", "5"): 1,
        ("npu_chip_info_temperature", "5"): 45,
        ("npu_container_info", "3"): 1,
        ("npu_container_info", "4"): 1,
        ("container_npu_used_memory", "3"): 3300,
        ("container_npu_used_memory", "4"): 3300,
    }


def test_the_manual_names_only_series_and_labels_that_exist():
    section = (CHECKOUT / "docs/monitoring.md").read_text().partition("\n## npu-exporter")[2].partition("\n## ")[0]
    rows = [re.findall(r"`(\w+)`", row) for row in re.findall(r"(?m)^\| (`[^|]*\|[^|]*)\|", section)]
    labels_of = dict(shapes(SIMULATED))
    assert rows
    assert [(name, label) for name, *labels in rows for label in labels if label not in labels_of[name]] == []
