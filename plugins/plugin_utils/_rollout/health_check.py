"""Check a node that this run has claimed, on the node and with a probe Pod."""

from __future__ import annotations

import time
from collections.abc import Collection
from dataclasses import dataclass, replace

from ...module_utils._base.check import FAIL, PASS, Check
from ...module_utils._node.verification import Expected, Verification, verify
from .._chips.health.slice_offers import Split, restart_plugin
from .._claims import held_sharing
from .._core.host import Host
from .._kube import nodes as kube_nodes
from .._kube.client import NODE, Cluster
from .._kube.node_list import Machine, Nodes
from .._kube.objects import Objects
from .._roles.cluster import labels
from .._roles.shared import npu_verification, registry
from .._roles.shared.cluster_view import ClusterView
from .._roles.shared.members import Member
from .._roles.verify import container_probe
from .._roles.verify.cluster_checks import NodeChecks
from .._roles.verify.probe import RetryReason
from .._roles.verify.volcano_checks import HOLDS_CHECK

PROBE_ATTEMPTS = 3
PROBES = {"probe.pod": "Pod", "probe.container": "container"}
# The first only says that we are at work, and the others say nothing of the running driver.
NOT_JUDGED = ("node.upgrade", "driver.next_boot", "runtime.boot")


def _failures(checks: list[Check]) -> str:
    return " ".join(f"{check.id}: {check.detail}" for check in checks if check.is_bad)


@dataclass(frozen=True)
class HealthResult:
    verified: Verification
    checks: list[Check]
    retry_reason: RetryReason | None = None

    @property
    def failures(self) -> str:
        return _failures(self.checks)

    @property
    def only_resources_fail(self) -> bool:
        return [check.id for check in self.checks if check.is_bad] == ["node.resources"]

    @property
    def remark(self) -> str:
        """Say why no Pod or container has tested the node, if none has."""
        not_passed = (check for check in self.checks if check.id in PROBES and check.status != PASS)
        return " ".join(f"No {PROBES[check.id]} has tested it: {check.detail}" for check in not_passed)


def expect_any_versions(host: Host) -> Expected:
    """Expect a node that works, whatever versions the inventory wants."""
    return replace(
        npu_verification.expected(host),
        driver_mode="auto",
        driver_version=None,
        driver_min_version=None,
        firmware_version=None,
        mcu_version=None,
        runtime_version=None,
        compatible_firmware=False,
    )


def _attempt(
    host: Host, cluster: Cluster | None, name: str, expected: Expected, excused: Collection[str]
) -> HealthResult:
    verified, lost = host.run(verify, expected), []
    if verified.node.has_held_sharing and verified.chips:
        problem = held_sharing.put_back(host, cluster, name)
        verified, lost = host.run(verify, expected), [Check("sharing.kept", FAIL, problem)] * bool(problem)
    checks = [check for check in (*verified.checks, *lost) if check.id not in (*NOT_JUDGED, *excused)]
    on_node = HealthResult(verified, checks)
    if on_node.failures:
        return on_node
    if cluster is None:
        return HealthResult(verified, [*on_node.checks, container_probe.check_host(host, verified, None)])
    if verified.slices:
        restart_plugin(host, cluster, name, Split.of(len(verified.chips), verified.slices))
    machine, nodes = Machine(host.name, verified.node.identity, name), Nodes(cluster, only=name)
    if verified.node.has_engine and (node := nodes.find(machine)):
        labels.restore(Objects(host, cluster), nodes, node, verified)
    view = ClusterView(cluster, nodes, [machine])
    in_cluster = NodeChecks(host, view, [Member(machine, verified, just_changed=True)], is_claim_holder=True)
    in_cluster.run(has_class=True)
    judged = [check for check in in_cluster.checks[host.name] if check.id not in excused]
    return HealthResult(verified, on_node.checks + judged, in_cluster.retry_reasons.get(host.name))


def check_npus(
    host: Host, cluster: Cluster | None, name: str, expected: Expected, excused: Collection[str] = (HOLDS_CHECK,)
) -> HealthResult:
    """Run the node's checks, and then a probe Pod or container. `excused` has the ids of checks that are known to fail.

    What ClusterD and NodeD withhold is kept from jobs already, and no rollout can cure it.
    """
    # A Node can go on offering chips for a while after its plugin has gone, and the kubelet then rejects the probe.
    for attempt in range(PROBE_ATTEMPTS):
        time.sleep(3 * attempt)
        health = _attempt(host, cluster, name, expected, excused)
        if health.retry_reason is None:
            break
    return health


def failures_of_other_roles(host: Host, cluster: Cluster | None, name: str) -> str:
    """Check what the node has besides NPUs, such as KAE. Return the failures as text."""
    if cluster is None:
        return _failures(
            [check for role in registry.roles_of_host(host) for check in role.check_before_maintenance(host)]
        )
    objects = Objects(host, cluster)
    checks = [check for role in registry.roles_of_host(host) for check in role.prove(objects, name)]
    if not kube_nodes.is_ready(cluster.get(NODE, name) or {}):
        checks.append(Check("node.ready", FAIL, "The Node is not Ready."))
    return _failures(checks)
