"""Write the vendor's rank table from what the chips report."""

from __future__ import annotations

import ipaddress
import itertools
import json
import re

from ....module_utils._base import chip_names, commands
from ....module_utils._base.errors import AscendError
from ....module_utils._network.ports import Port
from ....module_utils._vendor.hccn_settings import ADDRESS, ip_of
from ..._core.host import Host
from ..._core.problems import Problems
from ..._data import Json, printable
from ..._fabric import fleet_ports
from ..._fabric.analysis import uses_roce
from ..._report_folder.file_access import Readers
from ..._report_folder.folder import ReportFolder
from ..._roles.network import comparison
from ..._roles.network.node_ports import NodePorts
from ..._settings.variables import Variables
from . import rank_table_checks

LONGEST_ID = 64
MOST_SHOWN = 20


class RankTableSettings(Variables):
    ascend_rank_table_host_ip: str
    ascend_rank_table_master: str
    ascend_rank_table_mindie: bool


def _natural_sort_key(name: str) -> list[tuple[str, int]]:
    """Return a key by which npu-2 sorts before npu-10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"([^0-9]*)([0-9]*)", name)]


def _pod(node: NodePorts) -> str:
    """Return the id of the node's super pod, or an empty string."""
    return node.ports[0].super_pod if node.ports else ""


def _is_one_pod(nodes: list[NodePorts]) -> bool:
    pods = set(map(_pod, nodes))
    return len(pods) == 1 and pods != {""}


def in_rank_order(nodes: list[NodePorts], master: str) -> list[NodePorts]:
    """Sort the nodes: the master comes first, and the nodes of a super pod stay together."""
    first_pod = next((_pod(node) for node in nodes if node.name == master), None)
    return sorted(
        nodes,
        key=lambda node: (
            _pod(node) != first_pod,
            _natural_sort_key(_pod(node)),
            node.name != master,
            _natural_sort_key(node.name),
            node.name,
        ),
    )


def add_problems(nodes: list[NodePorts], problems: Problems) -> None:
    """Add the problems for which no valid table can be made of these ports."""
    needs_addresses = not _is_one_pod(nodes) or any(map(uses_roce, nodes))
    for node in nodes:
        if node.family == "950":
            problems.add(f"{node.name} has 950 chips, whose rank table is not supported.", "Leave it out with --limit.")
        elif not node.ports:
            problems.add(f"The chips of {node.name} have no network port.", "Leave it out with --limit.")
        for port in (port for port in node.ports if port.problem):
            problems.add(f"Chip {port.physical_id} of {node.name} cannot be read: {port.problem}.", commands.RUN_VERIFY)
        if needs_addresses and (bare := [port.physical_id for port in node.readable if not node.address(port)]):
            problems.add(
                f"{node.name} has no address for {chip_names.several(bare)}.",
                f"See docs/network.md, and run {commands.SITE}.",
            )
        if any(port.sdid for port in node.readable) and (
            bare := [port.physical_id for port in node.readable if not port.sdid]
        ):
            problems.add(f"{node.name} does not tell the SDID of {chip_names.several(bare)}.", commands.RUN_VERIFY)
    ports = [(node, port) for node in nodes for port in node.readable]
    versions = comparison.outliers(
        [(node, port) for node, port in ports if node.address(port)], comparison.FindingKind.IP_VERSION
    )
    for fault in itertools.chain(comparison.repeated_addresses(ports), comparison.repeated_sdids(ports), versions):
        problems.add(f"Chip {fault.port.physical_id} of {fault.node} {fault.cause}.", fault.fix)
        if len(problems.errors) > MOST_SHOWN:
            break


def _device(node: NodePorts, port: Port, rank: int, has_pods: bool) -> Json:
    device = {"device_id": str(port.physical_id)}
    if address := node.address(port):
        device["device_ip"] = ip_of(address)
    if has_pods:
        device["super_device_id"] = port.sdid
    device["rank_id"] = str(rank)
    return device


def table(nodes: list[NodePorts], host_addresses: dict[str, str], for_mindie: bool) -> Json:
    """Make the rank table. `nodes` are in rank order. Every value is text, as HCCL wants it."""
    has_pods, ranks, servers = all(map(_pod, nodes)), itertools.count(), []
    ids = {node.name: host_addresses[node.name] if for_mindie else node.name for node in nodes}
    for node in nodes:
        server: Json = {"server_id": ids[node.name]}
        if for_mindie:
            server["container_ip"] = host_addresses[node.name]
        if has_pods and node.name in host_addresses:
            server["host_ip"] = host_addresses[node.name]
        server["device"] = [_device(node, port, next(ranks), has_pods) for port in node.ports]
        servers.append(server)
    result: Json = {
        "status": "completed",
        "version": "1.2" if has_pods else "1.0",
        "server_count": str(len(nodes)),
        "server_list": servers,
    }
    if has_pods:
        result["super_pod_list"] = [
            {"super_pod_id": pod, "server_list": [{"server_id": ids[node.name]} for node in members]}
            for pod, members in itertools.groupby(nodes, _pod)
        ]
    return result


def _host_addresses(host: Host, for_mindie: bool, problems: Problems) -> dict[str, str]:
    """Return each host's own IP address, where the inventory gives one."""
    found: dict[str, str] = {}
    for name in host.play_hosts():
        values = host.inventory_values(name, ["ascend_rank_table_host_ip", "ansible_host"])
        given = RankTableSettings(values.get).ascend_rank_table_host_ip
        try:
            found[name] = str(ipaddress.ip_address(given or str(values["ansible_host"] or name)))
        except ValueError:
            if for_mindie or given:
                problems.add(
                    f"The table needs the IP address of {name} itself.", "Set its ascend_rank_table_host_ip to that."
                )
        if not for_mindie and len(name) > LONGEST_ID:
            problems.add(
                f"The name {name} is longer than the {LONGEST_ID} characters of a server_id.",
                "Shorten it in the inventory.",
            )
    first_with = {address: name for name, address in reversed(found.items())}
    for name, address in found.items():
        if for_mindie and first_with[address] != name:
            problems.add(
                f"{first_with[address]} and {name} both have the address {address}.",
                "Set ascend_rank_table_host_ip for each.",
            )
    return found


def read(host: Host) -> Json:
    fleet_ports.read(host, then=rank_table_checks.read_health)
    return {}


def write(host: Host) -> Json:
    """Check the nodes, and write rank_table.json."""
    settings, problems = RankTableSettings(host.variable), Problems()
    master, for_mindie = settings.ascend_rank_table_master, settings.ascend_rank_table_mindie
    if master and master not in host.play_hosts():
        raise AscendError(
            f"ascend_rank_table_master is {master}, which is no host of this run.", "Name one as the inventory does."
        )
    for line in fleet_ports.error_lines(host):
        problems.add(line, "")
    nodes, addresses = in_rank_order(fleet_ports.nodes(host), master), _host_addresses(host, for_mindie, problems)
    add_problems(nodes, problems)
    rank_table_checks.check(host, nodes, _is_one_pod(nodes), problems)
    del problems.errors[MOST_SHOWN:]
    problems.refuse_if_any("No table was written, and any earlier one is as it was.")
    for node in nodes:
        if stale := [
            port.physical_id
            for port in node.ports
            if node.address(port) != port.saved.get(node.ip_version_prefix(port) + ADDRESS, "")
        ]:
            host.warn(
                f"{node.name}: /etc/hccn.conf has another address for {chip_names.several(stale)}, so the table holds only until the next reset."
            )
    made, folder = table(nodes, addresses, for_mindie), ReportFolder.of(host)
    path = folder.path_of("rank_table.json")
    if not host.check_mode:
        # MindIE refuses a file that others can read.
        readers = Readers.GROUP if for_mindie else Readers.BY_UMASK
        folder.write("rank_table.json", json.dumps(made, indent=2).encode() + b"\n", readers)
    ranks = sum(len(node.ports) for node in nodes)
    summary = [f"Version {made['version']}: {ranks} ranks on {len(nodes)} nodes, from {nodes[0].name}."]
    if not host.check_mode:
        summary.append(f"Written to {path}")
    return {"table": made, "path": path, "summary": list(map(printable, summary))}
