"""The real promtool, node-exporter and Prometheus, on what verify writes."""

import json
import re
import shlex
import shutil

import pytest
import yaml
from lab import cache, processes
from lab.host import CHECKOUT, run, wait_for
from lab.spec import NodeSpec
from lab.vendor import launcher
from support.cron import NightlyAudit

KUBERNETES = ""
FLEET = (NodeSpec("npu", kubelet=False, preinstalled="25.2.0", variables={"ascend_kubernetes": False}),)
DASHBOARD = CHECKOUT / "examples/grafana-dashboard.json"
RULES = CHECKOUT / "examples/prometheus-rules.yml"


@pytest.fixture(scope="module")
def programs(lab):
    return cache.monitoring()


@pytest.fixture
def nightly(lab, tmp_path):
    audit = NightlyAudit(tmp_path)
    shutil.copy(lab.inventory, audit.fleet / "inventory.yml")
    settings = (lab.folder / "ansible.cfg").read_text().replace(str(lab.inventory), "inventory.yml")
    (audit.fleet / "ansible.cfg").write_text(re.sub(r"collections_path = .*\n", "", settings))
    return audit


@pytest.fixture
def query(lab, nodes, programs, nightly, tmp_path):
    """Return the labels of a query's series, from a Prometheus that scrapes the audit's folder and the node's exporter."""
    scrape = {"job_name": "bastion", "static_configs": [{"targets": ["127.0.0.1:9100"]}]}
    target = {"targets": [f"{nodes['npu'].address}:8082"], "labels": {"node": "npu"}}
    (tmp_path / "exporters.json").write_text(json.dumps([target]))
    discovery = {"files": [f"{tmp_path}/exporters.json"], "refresh_interval": "1s"}
    live = {"job_name": "npu-exporter", "file_sd_configs": [discovery]}
    settings = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config = {"global": settings, "rule_files": [str(RULES)], "scrape_configs": [scrape, live]}
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    daemons = {
        "prometheus-node-exporter": (
            "--web.listen-address=127.0.0.1:9100",
            "--collector.disable-defaults",
            "--collector.textfile",
            f"--collector.textfile.directory={nightly.report}",
        ),
        "prometheus": (
            "--web.listen-address=127.0.0.1:9090",
            f"--config.file={tmp_path}/prometheus.yml",
            f"--storage.tsdb.path={tmp_path}/data",
        ),
    }
    for name, options in daemons.items():
        processes.spawn(tmp_path / f"{name}.pid", *lab.on_bastion(programs[name], *options))
    ask = (programs["promtool"], "query", "instant", "-o", "json", "http://127.0.0.1:9090")
    yield lambda expression: [entry["metric"] for entry in json.loads(run(*lab.on_bastion(*ask, expression)))]
    for name in daemons:
        processes.stop(tmp_path / f"{name}.pid")


def test_the_rules_pass_their_tests_and_each_has_a_runbook(programs):
    assert "SUCCESS" in run(programs["promtool"], "test", "rules", CHECKOUT / "tests/support/prometheus-rules-test.yml")
    for rule in (rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]):
        page, _, anchor = rule["annotations"]["runbook_url"].partition("#")
        headings = re.findall(r"(?m)^#+ (.*)", (CHECKOUT / page).read_text())
        assert anchor in ["", *(heading.lower().replace(" ", "-") for heading in headings)]


def test_a_fault_reaches_prometheus_and_the_next_summary(bastion, nodes, programs, query, nightly):
    folder = nightly.report
    suspect = {"node": None, "physical_id": None, "switch": 'leaf "a"\\\n', "cause": "It drops all."}
    suspect |= {"kind": "no_traffic", "tie": False, "ports": [{"node": "npu", "physical_id": 0}]}
    answer = {"format": 1, "time": "2026-01-01T00:00:00Z", "proved": 0, "suspects": [suspect, suspect], "unknown": []}
    (folder / "fabric.json").write_text(json.dumps(answer))
    assert bastion.play("verify", ascend_report_dir=str(folder)).status == 0
    run(programs["promtool"], "check", "metrics", stdin=(folder / "metrics.prom").read_text())
    nodes["npu"].ssh("lab-hardware swap 2; lab-hardware fault health 5 Critical")
    assert bastion.command(*nightly.argv).status == 2
    said = (folder / "summary-verify.txt").read_text()
    assert re.search(
        r"NEW since the last run\n  npu - chips.health fails\n  npu - the card of chip 2 was \w+, and is \w+\n", said
    )
    assert "Firmware - 1 on 7.1.0.5.220" in said
    assert [len(list(folder.glob(f"history/{name}-*.json"))) for name in ("report", "fabric")] == [2, 1]
    run(programs["promtool"], "check", "metrics", stdin=(folder / "metrics.prom").read_text())

    def named():
        return sorted((alert["alertname"], alert.get("npu_id")) for alert in query('ALERTS{alertstate="firing"}'))

    wait_for("the alerts", lambda: named() == [("AscendChipUnhealthy", "5"), ("AscendFabricNotProved", None)], 40)


def test_live_faults_raise_their_alerts_and_each_query_of_the_dashboard_has_data(
    bastion, nodes, query, nightly, tmp_path
):
    """An alert counts from when it is pending. The rules' own tests prove how long each waits."""
    node = nodes["npu"]
    node.ssh("lab-hardware heal")
    node.ssh(f"echo {shlex.quote(launcher('exporter'))} >/opt/npu-exporter; chmod +x /opt/npu-exporter")
    start = f"/opt/npu-exporter -ip={node.address} -logFile=/tmp/exporter.log -endpoint=/none"
    node.ssh(f"systemd-run --unit=exporter {start}")

    def live():
        found = query('ALERTS{alertname=~"AscendLive.*|AscendExporter.*"}')
        return sorted((alert["alertname"], alert.get("id")) for alert in found)

    wait_for("sound chips", lambda: len(query("npu_chip_info_health_status == 1")) == 8 and not live(), 60)
    faults = ("health 0 Critical 80E01801", "hot 1 95", "link-down 2", "flaps 3 5", "ecc-pages 4 64", "off-bus 6")
    faults += ("health 7 OK 40F84E00",)
    node.ssh("; ".join(f"lab-hardware fault {fault}" for fault in faults))
    expected = {"ChipGone": 6, "ChipHot": 1, "ChipUnhealthy": 0, "FaultCode": 7, "LinkDown": 2, "LinkFlaps": 3}
    expected |= {"MemoryErrors": 0, "MemoryWornOut": 4}
    wait_for("the alerts", lambda: live() == [(f"AscendLive{name}", str(chip)) for name, chip in expected.items()], 30)

    bastion.play("verify", ascend_report_dir=str(nightly.report))
    wait_for("the audit's metrics", lambda: query("ascend_node_passing"), 30)
    targets = [target for panel in json.loads(DASHBOARD.read_text())["panels"] for target in panel["targets"]]
    assert [target["expr"] for target in targets if not query(target["expr"].replace("$node", ".+"))] == []

    past = bastion.must_play("history", ascend_node="npu", ascend_report_dir=str(nightly.report))
    assert past.status == 0
    assert "failed" in [event["kind"] for event in json.loads((nightly.report / "history.json").read_text())["events"]]

    node.ssh("systemctl stop exporter")
    wait_for("the exporter's alert", lambda: live() == [("AscendExporterDown", None)], 30)
    # As when its Pod is deleted.
    (tmp_path / "exporters.json").write_text("[]")
    wait_for("the missing exporter's alert", lambda: live() == [("AscendExporterGone", None)], 60)
