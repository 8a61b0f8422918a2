"""The answer of the fabric playbook."""

from __future__ import annotations

import statistics
from collections import defaultdict

from ....module_utils._base import chip_names, wire
from ....module_utils._base.check import FAIL, PASS, UNKNOWN
from ....module_utils._base.errors import Code
from ..._core.host import Host
from ..._data import Json
from ..._fabric import bandwidth, fleet_ports, rounds
from ..._fabric.analysis import FabricAnalysis, FabricFindings
from ..._report.fabric_verdict import FabricRun, KnownSuspect
from ..._report.report_files import record_fabric
from ..._report_folder.folder import ReportFolder
from ..._results import outcome
from ..._results.publishing import publish
from ..._roles.network.comparison import Finding, FindingKind
from ..._text.grouping import group_hosts
from ..._text.ranges import as_ranges
from .suspects import Suspect, suspects

MOST_SHOWN = 20


def _chips_by_reason(entries: list[tuple[str, int, str]]) -> list[str]:
    """Return a line for each reason. The nodes that have it for the same chips are named together."""
    chips = defaultdict(list)
    for node, chip, reason in entries:
        chips[node, reason].append(chip)
    nodes = group_hosts((node, (chip_names.several(numbers), reason)) for (node, reason), numbers in chips.items())
    return [f"{named} of {as_ranges(names)}: {reason}" for (named, reason), names in nodes.items()]


def _section(title: str, lines: list[str], file: str = "fabric.json") -> list[str]:
    rest = [f"  And {len(lines) - MOST_SHOWN} more; see {file}."] if len(lines) > MOST_SHOWN else []
    return [title, *(f"  {line}" for line in lines[:MOST_SHOWN]), *rest] if lines else []


def _described(suspect: Suspect) -> str:
    cable = " ".join(filter(None, (suspect.switch, suspect.port)))
    if cable and suspect.node:
        return f"{suspect.cause} Cabled to {cable}. {suspect.next_step}"
    return f"{suspect.cause} {suspect.next_step}"


def _warning(finding: Finding) -> Json:
    port = finding.port
    cause = f"Chip {port.physical_id} of {finding.node} {finding.cause}."
    where = {"node": finding.node, "physical_id": port.physical_id, "switch": port.switch, "port": port.switch_port}
    return where | {"kind": finding.kind.value, "cause": cause, "next_step": finding.fix}


def _add_bandwidth(host: Host, analysis: FabricAnalysis, judged: FabricFindings) -> tuple[list[Json], str]:
    """Add the slow ports to `judged`. Return the rates for fabric.json, and the summary's line."""
    best, slow = bandwidth.judge(analysis, bandwidth.measured(host, host.play_hosts()))
    unmeasured = len(judged.proved - set(best))
    judged.faults += slow
    judged.proved -= {(fault.node, fault.port.physical_id) for fault in slow}
    line = f"Bandwidth - {len(best)} ports measured"
    if best:
        line += f", median {statistics.median(best.values()):.0f} MB/s"
    if unmeasured:
        line += f"; {unmeasured} not, which were in use, had no idle partner, or failed to run the test"
    rates = [{"node": node, "physical_id": chip, "megabytes_per_second": rate} for (node, chip), rate in best.items()]
    return rates, f"{line}."


def _still_suspected(suspect: KnownSuspect) -> str:
    if suspect.kind == FindingKind.BANDWIDTH:
        return f"{suspect.cause} Only a run with ascend_fabric_bandwidth can clear it."
    return f"{suspect.cause} This run could not test that again."


def conclude(host: Host) -> Json:
    """Judge all ports, update the fleet's verdict, and write fabric.json and the summary."""
    pings_by_node, node_errors = rounds.pings_by_node(host), fleet_ports.node_errors(host)
    analysis = rounds.analyze(host, pings_by_node)
    judged, pings = analysis.judge(), sum(sent.ping.commands for own in pings_by_node.values() for sent in own.done)
    rates, of_bandwidth = _add_bandwidth(host, analysis, judged) if rounds.measures_bandwidth(host) else ([], "")
    found = suspects(list(analysis.nodes.values()), judged.faults)
    unproved = [(node, chip, reason) for (node, chip), reason in judged.unproved.items()]
    if found:
        status = FAIL
    elif unproved or node_errors or not judged.proved:
        status = UNKNOWN
    else:
        status = PASS
    head = f"Fabric - {status}. {len(judged.proved)} of {len(analysis.ports)} ports are proved, by {pings} pings."
    warnings = [
        (finding.node, finding.port.physical_id, f"{finding.cause}. {finding.fix}") for finding in judged.warnings
    ]
    lines = [
        head if analysis.ports or node_errors else f"Fabric - {status}. No chip of the run has a port that we support.",
        *filter(None, [of_bandwidth]),
        *_section("SUSPECTS", list(map(_described, found))),
        *_section("UNKNOWN", fleet_ports.error_lines(host) + _chips_by_reason(unproved)),
        *_section("WARNINGS", _chips_by_reason(warnings)),
    ]
    answer = {
        "status": status.value,
        "pings": pings,
        "ports": len(analysis.ports),
        "proved": len(judged.proved),
        "suspects": wire.dump(found),
        "unknown": [{"node": name, "physical_id": None, "reason": reason} for name, reason in node_errors.items()]
        + [{"node": node, "physical_id": chip, "reason": reason} for node, chip, reason in unproved],
        "warnings": list(map(_warning, judged.warnings)),
        "bandwidth": rates,
    }
    folder = ReportFolder.of(host)
    if not host.check_mode:
        run = FabricRun(
            pools={name: node.pool_key for name, node in analysis.nodes.items()},
            ports=set(analysis.ports),
            proved=judged.proved,
            measured={(rate["node"], rate["physical_id"]) for rate in rates},
            suspects=[wire.load(KnownSuspect, suspect) for suspect in wire.dump(found)],
            unproved={*node_errors, *(node for node, _chip in judged.unproved)},
        )
        kept = record_fabric(host, folder, run)
        lines += _section("STILL SUSPECTED from earlier runs", list(map(_still_suspected, kept)), "fleet.json")
    reason = outcome.failure(Code.CHECKS_FAILED, " ".join(line.strip() for line in lines))
    outcome.set_verdict(host, host.name, None if status == PASS else reason)
    task_result = publish(host, "fabric", answer, lines, folder)
    # Ansible would print each entry of `warnings` as a warning of the task.
    task_result["port_warnings"] = task_result.pop("warnings")
    return task_result
