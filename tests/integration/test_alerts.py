"""Which alerts the real promtool raises from the metrics.prom that several runs leave. It needs no nodes."""

import tempfile
import time
from pathlib import Path

import pytest
import yaml
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, UNKNOWN, WARN
from ansible_collections.npuops.ascend.plugins.module_utils._node.verification import verify
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.report import write
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.all_roles import check
from lab import cache
from lab.host import CHECKOUT, run
from support.inspections import but, chip, verification
from support.operators import audit, new_run

HOUR = 3600
# These runs have no cluster to ask.
ALERTS = 'count by (alertname, severity, node) (ALERTS{alertname!="AscendCheckKeepsWarning", check!~"cluster.api|node.ready|node.resources|probe.pod"})'


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    return tmp_path / "report"


def assert_alerts(folder, *wanted):
    """Each is an alert's name, its severity and its node."""
    lines = [line.rsplit(" ", 1) for line in (folder / "metrics.prom").read_text().splitlines() if line[0] != "#"]
    samples = [{"labels": '{{alertname="{}", severity="{}", node="{}"}}'.format(*one), "value": 1} for one in wanted]
    test = {
        "input_series": [{"series": series, "values": value} for series, value in lines],
        "promql_expr_test": [{"expr": ALERTS, "eval_time": "0m", "exp_samples": samples}],
    }
    path = Path(tempfile.mkdtemp(dir=folder.parent), "test.yml")
    path.write_text(yaml.safe_dump({"rule_files": [str(CHECKOUT / "examples/prometheus-rules.yml")], "tests": [test]}))
    assert "SUCCESS" in run(cache.monitoring()["promtool"], "test", "rules", path)


def audit_chip(folder, health, statuses):
    verified = but(verification(statuses), usage={"chips": [chip(0, health), chip(1)]})
    host = new_run(folder.parent, folder, node={verify: verified})
    check(host, ["npu_verify"], after_changes=False)
    write(host, kubeconfig_optional=True)


UNHEALTHY = ("AscendChipUnhealthy", "critical", "npu-1")
WARNING = ("AscendChipWarning", "warning", "npu-1")
CHECK_FAILS = ("AscendNodeCheckFails", "warning", "npu-1")


@pytest.mark.parametrize(
    ("health", "statuses", "alerts"),
    [
        ("OK", {}, []),
        ("Critical", {"chips.health": FAIL}, [UNHEALTHY]),
        ("UNKNOWN", {"chips.health": FAIL}, [UNHEALTHY]),
        ("Warning", {"chips.health": WARN}, [WARNING]),
        ("Warning", {"chips.health": UNKNOWN}, [WARNING, CHECK_FAILS]),
        ("UNKNOWN", {"chips.visible": FAIL}, [CHECK_FAILS]),
    ],
    ids=["ok", "critical", "npu-smi says UNKNOWN", "warning", "a warning that may be worse", "npu-smi does not answer"],
)
def test_a_chips_alert_is_as_severe_as_its_health(folder, health, statuses, alerts):
    audit_chip(folder, health, statuses)
    assert_alerts(folder, *alerts)


@pytest.mark.parametrize("health", ["Critical", "UNKNOWN"])
def test_a_chips_alert_lasts_until_a_run_sees_the_chip_healthy(folder, health):
    audit_chip(folder, health, {"chips.health": FAIL})
    audit_chip(folder, "UNKNOWN", {"chips.visible": FAIL})
    assert_alerts(folder, UNHEALTHY, CHECK_FAILS)
    write(new_run(folder.parent, folder), kubeconfig_optional=True)
    assert_alerts(folder, UNHEALTHY, CHECK_FAILS)
    audit_chip(folder, "OK", {})
    assert_alerts(folder)


def test_a_node_that_drops_out_of_the_inventory_alerts_until_it_is_forgotten(folder, monkeypatch):
    def audit_at(hours, name, statuses=None, **variables):
        monkeypatch.setattr(time, "time", lambda: hours * HOUR)
        audit(folder.parent, folder, name, statuses, **variables)

    audit_at(100, "npu-1", {"driver.loaded": FAIL})
    audit_at(124, "npu-2")
    assert_alerts(folder, CHECK_FAILS)
    audit_at(151, "npu-2")
    assert_alerts(folder, CHECK_FAILS, ("AscendNodeNotSeen", "warning", "npu-1"))
    audit_at(152, "npu-2", ascend_forget_nodes="npu-1")
    assert_alerts(folder)
