"""Find what would make a job fail on these nodes, before their rank table is written."""

from __future__ import annotations

from ....module_utils._base import chip_names, commands
from ..._chips.usage.questions import usage_of
from ..._core.host import Host
from ..._core.problems import Problems
from ..._core.store import Slot
from ..._report import fleet
from ..._report_folder.folder import FolderError, ReportFolder
from ..._roles.network import comparison
from ..._roles.network.comparison import Finding, FindingKind
from ..._roles.network.node_ports import NodePorts

# By host, npu-smi's word for each chip's health, by its physical id as text. Lasts until the ports are read again.
HEALTH = Slot("rank-table-health", dict)
# The readings of this run show whether these faults are still there.
READ_AGAIN = (
    FindingKind.LINK,
    FindingKind.NO_ADDRESS,
    FindingKind.REPEATED_ADDRESS,
    FindingKind.REPEATED_SDID,
    FindingKind.IP_VERSION,
    FindingKind.TLS,
    FindingKind.CERTIFICATE,
)
LOST_TRAFFIC = (FindingKind.NO_TRAFFIC, FindingKind.LARGE_FRAMES, FindingKind.LOSS)


def read_health(host: Host) -> None:
    HEALTH.put(host.store, {str(chip.physical_id): chip.health for chip in usage_of(host).chips}, host.name)


def _check_health(host: Host, node: NodePorts, problems: Problems) -> None:
    health, doubtful = HEALTH.get(host.store, node.name) or {}, []
    for port in node.readable:
        found = health.get(str(port.physical_id))
        if found in (None, "Warning"):
            doubtful.append(port.physical_id)
        elif found != "OK":
            fix = f"Run {commands.on(node.name, 'verify')}, or leave the node out with --limit."
            problems.add(f"Chip {port.physical_id} of {node.name} has the health {found}.", fix)
    if doubtful:
        chips = chip_names.several(doubtful)
        host.warn(f"{node.name}: npu-smi does not show {chips} as OK. Run {commands.on(node.name, 'verify')}.")


def _port_faults(nodes: list[NodePorts]) -> list[Finding]:
    ports = [(node, port) for node in nodes for port in node.readable if node.address(port)]
    found = [comparison.of_link(node, port) for node, port in ports if node.is_compared and not port.has_link]
    found += comparison.outliers(ports, FindingKind.TLS)
    certificates = (finding for node, port in ports for finding in comparison.of_certificates(node, port))
    return found + [finding for finding in certificates if finding.kind == FindingKind.CERTIFICATE]


def _check_suspects(host: Host, names: list[str], fatal_kinds: tuple[FindingKind, ...], problems: Problems) -> None:
    """Refuse or warn of the ports that `fabric` suspects.

    A tie only warns: the fault may be at its other end, which this job need not use.
    """
    folder = ReportFolder.of(host)
    try:
        verdict = fleet.read(folder).fabric
    except FolderError as error:
        host.warn(f"What fabric has found is not known. {error.detail} {error.fix}")
        return
    for unread in folder.unread:
        host.warn(f"{unread.detail} {unread.fix}")
    if verdict is None:
        return
    for suspect in verdict.suspects:
        if suspect.kind in READ_AGAIN or not any(port.node in names for port in suspect.ports):
            continue
        detail, fix = (
            f"fabric has found this: {suspect.cause}",
            f"Fix it, and run {commands.playbook('fabric')} again.",
        )
        if suspect.kind in fatal_kinds and not suspect.tie:
            problems.add(detail, fix)
        else:
            host.warn(f"{detail} {fix}")


def check(host: Host, nodes: list[NodePorts], is_one_pod: bool, problems: Problems) -> None:
    """Add the problems that would make a job fail. A job on one node uses no network, and one within a super pod only HCCS."""
    for node in nodes:
        _check_health(host, node, problems)
    if len(nodes) < 2:
        return
    if not is_one_pod:
        for fault in _port_faults(nodes):
            problems.add(f"Chip {fault.port.physical_id} of {fault.node} {fault.cause}.", fault.fix)
    fatal_kinds = (FindingKind.HCCS,) if is_one_pod else (FindingKind.HCCS, *LOST_TRAFFIC)
    _check_suspects(host, [node.name for node in nodes], fatal_kinds, problems)
