"""Turn the ports' settings and findings into the report's `network.*` checks."""

from __future__ import annotations

from collections import defaultdict

from ....module_utils._base.check import FAIL, PASS, UNKNOWN, WARN, Check
from ....module_utils._base.commands import RUN_SITE
from ....module_utils._base.errors import Problem, short_list
from ....module_utils._network.ports import Port
from . import limits
from .comparison import Finding, FindingKind, of_link
from .node_ports import NodePorts, port_name
from .tasks import LATER, describe_deferrals

# Each check as it reads when it fails, without its detail; and the kinds of finding that it reports.
# Of the rows with one id, the first that has a finding counts.
COMPARED = (
    (Check("network.addresses", FAIL, ""), (FindingKind.REPEATED_ADDRESS, FindingKind.REPEATED_SDID)),
    (Check("network.addresses", WARN, ""), (FindingKind.POD_ID,)),
    (Check("network.pool", FAIL, ""), (FindingKind.IP_VERSION, FindingKind.TLS, FindingKind.MTU, FindingKind.SPEED)),
    (Check("network.certificate", FAIL, ""), (FindingKind.CERTIFICATE,)),
    (Check("network.certificate", UNKNOWN, ""), (FindingKind.TLS_UNKNOWN,)),
    (Check("network.certificate", WARN, ""), (FindingKind.CERTIFICATE_DATE,)),
    (Check("network.config", WARN, ""), (FindingKind.REPEATED_KEY,)),
    (Check("network.gateway", WARN, ""), (FindingKind.GATEWAY, FindingKind.SILENT_GATEWAY)),
    (Check("network.link", WARN, ""), (FindingKind.FLAPS, FindingKind.OPTICS)),
)
MOST_SHOWN = 4


def _listed(texts: list[str]) -> str:
    rest = f"; and {len(texts) - MOST_SHOWN} more" if len(texts) > MOST_SHOWN else ""
    text = "; ".join(texts[:MOST_SHOWN]) + rest
    return f"{text[:1].upper()}{text[1:]}."


def _reporting(check: Check, findings: list[Finding]) -> Check:
    """Fill in a check's detail and fix. The chips that have the same finding are named together."""
    groups = defaultdict(list)
    for finding in findings:
        groups[finding.cause, finding.fix].append(port_name("", finding.port))
    detail = _listed([f"{short_list(places, 3)} {cause}" for (cause, _fix), places in groups.items()])
    return Check(check.id, check.status, detail, " ".join(dict.fromkeys(fix for _cause, fix in groups)))


def _first_difference(node: NodePorts, port: Port) -> str:
    wanted = node.wanted[port.physical_id]
    name = port.differences(wanted)[0]
    if port.live.get(name) != wanted[name]:
        return f"{port_name('', port)} has the {name} {port.live.get(name, 'none')}, not {wanted[name]}"
    if name in port.conflicts:
        return f"/etc/hccn.conf has several lines for the {name} of chip {port.physical_id}"
    saved, to_save = port.saved.get(name, "none"), port.to_save(wanted)[name] or "none"
    return f"/etc/hccn.conf gives chip {port.physical_id} the {name} {saved}, not {to_save}"


def settings(node: NodePorts, deferred: dict[int, str]) -> Check:
    """Check that the ports have the settings that the inventory gives them."""
    if unread := [f"chip {port.physical_id} cannot be read: {port.problem}" for port in node.ports if port.problem]:
        return Check("network.settings", UNKNOWN, _listed(unread), "See the checks of the driver and the chips.")
    if refused := limits.problems(node):
        return Check("network.settings", FAIL, refused[0].detail, refused[0].fix)
    wrong = [_first_difference(node, port) for port in node.differing if port.physical_id not in deferred]
    if wrong:
        return Check("network.settings", FAIL, _listed(wrong), RUN_SITE)
    if deferred:
        return Check("network.settings", WARN, f"A change is deferred, since {describe_deferrals(deferred)}.", LATER)
    return Check("network.settings", PASS, f"{len(node.ports)} ports are set as the inventory says.")


def links(node: NodePorts) -> list[Check]:
    """Return a failed check if a port with an address has no link, which no change of settings would fix."""
    down = [of_link(node, port) for port in node.readable if node.address(port) and not port.has_link]
    return [_reporting(Check("network.link", FAIL, ""), down)] if down else []


def of_plan(problems: list[Problem]) -> list[Check]:
    return [Check("network.plan", FAIL, problem.detail, problem.fix) for problem in problems]


def compared(findings: list[Finding], compared_ports: int) -> list[Check]:
    """Return one node's checks, from its findings in the comparison of all ports."""
    checks: list[Check] = []
    for check, kinds in COMPARED:
        own = [finding for finding in findings if finding.kind in kinds]
        if own and all(earlier.id != check.id for earlier in checks):
            checks.append(_reporting(check, own))
    return checks or [Check("network.pool", PASS, f"Nothing stands out among the run's {compared_ports} ports.")]
