"""Verify a node after its repair, with a Pod on the repaired chips where one can be placed."""

from __future__ import annotations

from collections import Counter

from ....module_utils._base import commands
from ....module_utils._base.check import FAIL
from ....module_utils._base.errors import AscendError, Impact
from ....module_utils._node import verification
from ....module_utils._node.verification import Verification
from ..._chips.usage import activity
from ..._core.host import Host
from ..._kube import resources
from ..._kube.client import NODE, Cluster
from ..._kube.nodes import is_labelled, takes_class
from ..._roles.shared import npu_verification
from ..._roles.verify import container_probe, volcano_probe
from ..._roles.verify.probe import Probes, ProbeTarget
from ..._roles.verify.volcano_checks import HOLDS_CHECK
from ..._rollout.health_check import check_npus, expect_any_versions, failures_of_other_roles
from .diagnosis import Diagnosis

VERSION_CHECKS = ("driver.version", "firmware.version", "firmware.compatibility", "mcu.version", "runtime.files")


def _explained_by_bad_chips(diagnosis: Diagnosis) -> list[str]:
    """Return the ids of the checks that must fail while the bad chips stay as they are."""
    excused = ["chips.health", "chips.ecc", "chips.hccs", "node.resources"] if diagnosis.faults else []
    if diagnosis.has_missing_chip:
        excused += ["chips.bus", "chips.visible", "devices.nodes"]
    return [*excused, HOLDS_CHECK]


def _with_pod(host: Host, cluster: Cluster, diagnosis: Diagnosis, repaired: list[int], owner: tuple[int, ...]) -> str:
    """Run the probe Pod, and say what it has proved. A Pod cannot choose its chip, so it asks for all that are free."""
    name, unproved = diagnosis.name, f"No Pod has proved {diagnosis.name_chips(repaired)}"
    used = sum((Counter(resources.requested(pod)) for pod in activity.pods_on(cluster, name)), Counter[str]())
    node = cluster.get(NODE, name) or {}
    offered = resources.whole_chips(resources.offered(node)) if is_labelled(node) else {}
    if {one.physical_id for one in diagnosis.facts.slices} >= set(repaired):
        return f"{unproved} in particular, since a Pod cannot choose its slice."
    targets = [
        ProbeTarget(name, key, number - used[key], takes_class=takes_class(node), owner=owner)
        for key, number in offered.items()
        if number > used[key]
    ]
    if not targets:
        return f"{unproved}: the Node offers our probe no free chip."
    target = volcano_probe.as_needed(cluster, targets[0], node, host.settings)
    result = Probes(cluster, host.settings).run_until_admitted([target], {name})[name]
    # Volcano places only certain numbers of chips, which says nothing against them.
    if result.check.status == FAIL and not result.is_unschedulable:
        raise AscendError(f"probe.pod: {result.check.detail}", impact=Impact.UNKNOWN)
    if result.chips is None:
        return f"{unproved}: {result.check.detail}"
    if others := sorted(set(repaired) - set(result.chips)):
        return f"No Pod has proved {diagnosis.name_chips(others)}: the probe was given other chips."
    return f"A Pod ran on {diagnosis.name_chips(repaired)}."


def _with_container(host: Host, verified: Verification, repaired: list[int]) -> str:
    check = container_probe.check_host(host, verified, None, repaired)
    if check.status == FAIL:
        raise AscendError(f"{check.id}: {check.detail}", impact=Impact.UNKNOWN)
    return check.detail


def verify(host: Host, cluster: Cluster | None, diagnosis: Diagnosis, repaired: list[int]) -> str:
    """Raise unless the node passes. Return what a Pod has shown."""
    health = check_npus(host, cluster, diagnosis.name, expect_any_versions(host), _explained_by_bad_chips(diagnosis))
    if failures := health.failures or failures_of_other_roles(host, cluster, diagnosis.name):
        raise AscendError(failures, impact=Impact.UNKNOWN)
    if health.remark or not repaired:
        return health.remark
    if cluster:
        return _with_pod(host, cluster, diagnosis, repaired, tuple(health.verified.node.device_owner))
    return _with_container(host, health.verified, repaired)


def wrong_versions(host: Host) -> str:
    """Say how the node's versions differ from the inventory's. Return the empty string if they do not."""
    checks = host.run(verification.verify, npu_verification.expected(host)).checks
    return " ".join(check.detail for check in checks if check.id in VERSION_CHECKS and check.is_bad)


def catch_up(host: Host) -> str:
    """Return the command that gives a quarantined node the inventory's versions."""
    return commands.on(host.name, "upgrade", ascend_upgrade_quarantined=True)
