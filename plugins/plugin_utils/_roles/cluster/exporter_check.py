"""The check cluster.exporter: our npu-exporter listens on each node, only for its scrapers, and can name Pods."""

from __future__ import annotations

from ....module_utils._base import commands, versions
from ....module_utils._base.check import FAIL, PASS, SKIPPED, UNKNOWN, WARN, Check
from ....module_utils._node.verification import Verification
from ..._data import Json
from ..._kube import nodes as kube_nodes
from ..._kube.client import ApiError, Cluster
from ..._kube.daemon_set import NAMESPACE, NETWORK_POLICY, version_in_tag
from ..._kube.objects import SITE_ON_ALL
from ..._settings.settings import Settings
from ..._text.ranges import as_ranges
from ..shared.members import Member
from . import exporter, exporter_gate
from .exporter_gate import GateFailure

# The first exporter that speaks CRI v1. containerd 2 has dropped the older version.
CRI_V1 = "7.3.0"
ACCEPT = f"To let every Pod read the names of all Pods that use chips, set npu_cluster_exporter_allow_open: true. Then run {SITE_ON_ALL}."


def _policy_problem(cluster: Cluster, may_be_open: bool) -> Check | None:
    try:
        policy = cluster.get(NETWORK_POLICY, exporter.NAME, NAMESPACE)
    except ApiError as error:
        if error.status != 403:
            raise
        detail = f"It is not known who may reach npu-exporter. {error.detail}"
        return Check("cluster.exporter", WARN if may_be_open else UNKNOWN, detail, exporter.GRANT_POLICY)
    if policy is None:
        status = WARN if may_be_open else FAIL
        return Check("cluster.exporter", status, "npu-exporter has no NetworkPolicy.", f"Run {SITE_ON_ALL}.")
    return None


def _gate_problem(pods: dict[str, Json], may_be_open: bool) -> Check | None:
    ungated = [name for name, pod in pods.items() if not exporter_gate.is_gated(pod)]
    if ungated and not may_be_open:
        detail = (
            f"On {as_ranges(ungated)}, npu-exporter does not test its NetworkPolicy, so it may be open to every Pod."
        )
        return Check("cluster.exporter", FAIL, detail, f"Run {SITE_ON_ALL}.")
    failures = {name: exporter_gate.failure_of(pod) for name, pod in pods.items()}
    if names := [name for name, failure in failures.items() if failure is GateFailure.NOT_ENFORCED]:
        return Check(
            "cluster.exporter",
            FAIL,
            f"npu-exporter stays closed on {as_ranges(names)}, because its NetworkPolicy has no effect there: "
            "its Pod can connect to the API server, which the policy forbids.",
            "Use a network plugin that enforces NetworkPolicies, which Flannel alone does not, "
            f"and see that no other policy in {NAMESPACE} lets this Pod out. It tries again within five minutes. {ACCEPT}",
        )
    if names := [name for name, failure in failures.items() if failure is GateFailure.CANNOT_TEST]:
        logs = commands.kubectl("logs", "-n", NAMESPACE, pods[names[0]]["metadata"]["name"])
        return Check(
            "cluster.exporter",
            FAIL,
            f"npu-exporter stays closed on {as_ranges(names)}, because its Pod cannot test the NetworkPolicy.",
            f"{logs} says why. The image needs bash and timeout, as Huawei's has. {ACCEPT}",
        )
    return None


def _listening_problem(pods: dict[str, Json], names: list[str]) -> Check | None:
    """Return a warning if a node has no exporter that listens. It is no failure, since jobs run without the exporter."""
    silent = [name for name in names if name not in pods or not exporter.is_listening(pods[name])]
    if not silent:
        return None
    describe = commands.kubectl("describe", "pods", "-n", NAMESPACE, "-l", exporter.LABEL)
    fix = f"{describe} says why. If there is no Pod, run {commands.SITE}."
    return Check("cluster.exporter", WARN, f"npu-exporter does not listen on {as_ranges(silent)}.", fix)


def _why_it_names_no_pods(pod: Json, verified: Verification) -> tuple[str, str] | None:
    """Return the cause and the fix if the exporter cannot name Pods. It would run on, with empty labels."""
    container, variant = pod["spec"]["containers"][0], exporter.variant_of(verified.node.engine, verified)
    if variant is None:
        fix = f"See that dockerd and the kubelet run, and run {commands.SITE}."
        return "the socket of Docker's containerd or of the kubelet's CRI does not answer", fix
    if not set(variant.flags) <= set(container["command"]):
        return "it has other sockets than the node uses", f"Run {SITE_ON_ALL}."
    version = version_in_tag(container["image"])
    if not versions.at_least(verified.versions.containerd or "0", "2.0") or versions.at_least(version or "0", CRI_V1):
        return None
    has = f"it is {version}" if version else "its image's tag does not tell its version"
    fix = f"Set npu_cluster_exporter_image to an image whose tag is {CRI_V1} or later, and run {SITE_ON_ALL}."
    return f"containerd 2 needs an exporter of {CRI_V1} or later, and {has}", fix


def _naming_problem(pods: dict[str, Json], served: dict[str, Member]) -> Check | None:
    causes = {name: why for name, pod in pods.items() if (why := _why_it_names_no_pods(pod, served[name].verified))}
    if not causes:
        return None
    cause, fix = first = next(iter(causes.values()))
    names = [name for name, why in causes.items() if why == first]
    return Check("cluster.exporter", WARN, f"On {as_ranges(names)}, npu-exporter may name no Pods: {cause}.", fix)


def check(cluster: Cluster, settings: Settings, members: list[Member]) -> Check:
    served = {
        kube_nodes.name_of(member.node): member
        for member in members
        if member.node and member.has_runtime and not kube_nodes.is_claimed(member.node)
    }
    pods = {name: pod for name, pod in exporter.pods_by_node(cluster).items() if name in served}
    if not pods and (others := exporter.foreign(cluster)):
        return Check("cluster.exporter", SKIPPED, f"The npu-exporter is someone else's ({', '.join(others)}).")
    may_be_open = settings.npu_cluster_exporter_allow_open
    found = [
        _policy_problem(cluster, may_be_open) if pods else None,
        _gate_problem(pods, may_be_open),
        _listening_problem(pods, list(served)),
        _naming_problem(pods, served),
    ]
    if problems := [problem for problem in found if problem]:
        return next((problem for problem in problems if problem.is_bad), problems[0])
    access = (
        "It may be open, as npu_cluster_exporter_allow_open accepts."
        if may_be_open
        else "Its NetworkPolicy is enforced."
    )
    return Check("cluster.exporter", PASS, f"npu-exporter listens on each node of the run. {access}")
