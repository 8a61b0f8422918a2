"""metrics.prom, for node-exporter's textfile collector. The names and labels are public."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._base.check import PASS, SKIPPED
from .._claims.service_record import ServiceRecord
from .fleet import Fleet, KnownNode

HELP = {
    "audit_timestamp_seconds": "When site or verify last ran.",
    "node_last_seen_timestamp_seconds": "When a run last reached the node; 0 for never.",
    "node_passing": "Whether the node passed its last run.",
    "node_check": "A check of the node, with its status.",
    "node_reboot_ready": "Whether the kernel that boots next has the driver.",
    "node_version_info": "The version of a component.",
    "node_closed_timestamp_seconds": "When the node was closed as new, quarantined or reserved.",
    "case_opened_timestamp_seconds": "When repair found that the card must be replaced.",
    "chip_healthy": "Whether npu-smi calls the chip OK.",
    "chip_info": "The chip's health as npu-smi words it, and what identifies it.",
    "cluster_check": "A check of the cluster, with its status.",
    "fabric_passing": "Whether every port that fabric has tested is proved.",
    "fabric_timestamp_seconds": "When fabric last ran.",
    "fabric_suspect": "A port, node or switch that fabric suspects.",
    "fabric_unproved": "A node with a port that fabric could not test.",
}
ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
Sample = tuple[str, dict[str, object], int]


def _of_node(node: KnownNode) -> Iterator[Sample]:
    yield "node_last_seen_timestamp_seconds", {}, node.seen
    yield "node_passing", {}, node.status == PASS
    for check, status in node.checks.items():
        yield "node_check", {"check": check, "status": status}, 1
    if (next_boot := node.checks_when_seen.get("driver.next_boot", SKIPPED)) != SKIPPED:
        yield "node_reboot_ready", {}, next_boot == PASS
    for component, version in node.versions.items():
        yield "node_version_info", {"component": component, "version": version}, 1
    for chip in node.chips:
        labels: dict[str, object] = {"npu_id": chip.npu_id, "chip_id": chip.chip_id}
        if chip.is_healthy is not None:
            yield "chip_healthy", labels, chip.is_healthy
        more = {"physical_id": chip.physical_id, "bus_id": chip.bus_id, "serial": chip.serial, "health": chip.health}
        yield "chip_info", labels | more, 1


def _of_service(record: ServiceRecord) -> Iterator[Sample]:
    if closed := record.closed:
        yield "node_closed_timestamp_seconds", {"state": closed.state, "reason": closed.reason}, closed.since
    for case in record.cases:
        card: dict[str, object] = {"serial": case.serial, "physical_ids": ",".join(map(str, case.physical_ids))}
        yield "case_opened_timestamp_seconds", card | {"reason": case.reason, "evidence": case.evidence}, case.since


def _samples(fleet: Fleet) -> Iterator[Sample]:
    yield "audit_timestamp_seconds", {}, fleet.time
    for name, node in fleet.nodes.items():
        for metric, labels, value in _of_node(node):
            yield metric, {"node": name, **labels}, value
    for name, record in fleet.service.items():
        for metric, labels, value in _of_service(record):
            yield metric, {"node": name, **labels}, value
    for check, status in fleet.cluster.items():
        yield "cluster_check", {"check": check, "status": status}, 1
    if fabric := fleet.fabric:
        yield "fabric_passing", {}, fabric.is_passing
        yield "fabric_timestamp_seconds", {}, fabric.time
        for name in fabric.unproved:
            yield "fabric_unproved", {"node": name}, 1
        for suspect in fabric.suspects:
            yield (
                "fabric_suspect",
                {"node": suspect.node, "physical_id": suspect.physical_id, "switch": suspect.switch},
                1,
            )


def render(fleet: Fleet) -> str:
    # By their labels, since node-exporter refuses a series that occurs twice.
    series: dict[str, dict[str, int]] = {metric: {} for metric in HELP}
    for metric, labels, value in _samples(fleet):
        pairs = (f'{key}="{str(text).translate(ESCAPES)}"' for key, text in labels.items() if text not in (None, ""))
        series[metric][",".join(pairs)] = int(value)
    lines = []
    for metric, values in series.items():
        if values:
            lines += [f"# HELP ascend_{metric} {HELP[metric]}", f"# TYPE ascend_{metric} gauge"]
        for label_text, value in values.items():
            in_braces = f"{{{label_text}}}" if label_text else ""
            lines.append(f"ascend_{metric}{in_braces} {value}")
    return "\n".join(lines) + "\n"
