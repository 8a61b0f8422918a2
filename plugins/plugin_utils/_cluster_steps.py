"""The steps that are taken once for all the hosts of a play, against the cluster."""

from __future__ import annotations

from dataclasses import asdict

from ..module_utils._check import FAIL, PASS, SKIPPED, UNKNOWN, Check
from ..module_utils._errors import AscendError
from . import _admission, _cluster_checks, _device_plugin, _maintenance, _nodes, _quota, _runtime_class
from ._cluster_checks import Member, NodeChecks
from ._data import Json
from ._host import Host
from ._kube import NoKubeconfig
from ._nodes import FAMILY_LABEL, READY, Nodes
from ._objects import Objects, connect
from ._problems import Problems


def members(host: Host) -> list[Member]:
    verified = {name: host.store.get("host", name, "verified") for name in host.play_hosts()}
    return [
        Member(name, result, bool(host.store.get("host", name, "changed")))
        for name, result in verified.items()
        if result
    ]


def _label(objects: Objects, nodes: Nodes) -> bool:
    """Whether any of the play's hosts is in this cluster and serves the handler."""
    host = objects.host
    found = members(host)
    serving = {member.host: member.verified["node"] for member in found if member.serves_handler}
    serving |= {name: planned for name in host.play_hosts() if (planned := host.store.get("host", name, "planned"))}
    matched = {name: node for name, identity in serving.items() if (node := nodes.find(name, identity))}
    for name, node in matched.items():
        if serving[name]["handler"] != host.settings["ascend_runtime_class"]:
            raise AscendError(
                f"ascend_runtime_class is {serving[name]['handler']} for {name}, and {host.settings['ascend_runtime_class']} for others.",
                "Give it one value for the cluster.",
                "",
            )
        if not _nodes.is_labelled(node):
            host.store.put("host", name, "changed", value=True)
        nodes.label(objects, node, {**READY, FAMILY_LABEL: serving[name]["family"]})
        _maintenance.lift_reboot_cordon(objects, node)
    return bool(matched)


def converge(host: Host) -> Json:
    settings = host.settings
    if errors := settings.problems(["npu_cluster"]):
        raise errors[0]
    quotas = _quota.from_inventory(settings["npu_cluster_quotas"])
    try:
        objects = Objects(host, connect(host))
    except NoKubeconfig as error:
        if not host.store.get("reporting"):
            raise
        return {"skipped": True, "msg": str(error)}
    nodes = Nodes(objects.cluster)
    if not _label(objects, nodes):
        host.warn(
            f"No host of this run is a Node at {objects.cluster.server} that serves the handler, so the cluster was left alone."
        )
        return {}
    name = settings["ascend_runtime_class"]
    _runtime_class.converge(objects, name, name, replace=settings["npu_cluster_replace_runtime_class"])
    problems = Problems()
    with problems.gathered():
        if _device_plugin.converge(objects, nodes):
            for member in members(host):
                host.store.put("host", member.host, "changed", value=True)
            if not host.check_mode:
                NodeChecks(host, objects.cluster, nodes, members(host)).await_chips()
    with problems.gathered():
        _admission.converge(objects, nodes)
    with problems.gathered():
        _quota.converge(objects, nodes, quotas, settings["npu_cluster_prune_quotas"])
    host.store.put("cluster-planned", value=host.check_mode and host.changed)
    problems.refuse_if_any(left="The rest of the cluster's set-up was applied.")
    return {}


def verify(host: Host) -> Json:
    found = members(host)
    checks: list[Check] = []
    trouble: Check | None = None
    try:
        cluster = connect(host)
        nodes = Nodes(cluster)
        node_checks = NodeChecks(host, cluster, nodes, found)
        trouble = _cluster_checks.strangers(found, cluster.server)
        if host.store.get("cluster-planned"):
            checks.append(
                Check("cluster.api", SKIPPED, "Changes are planned; the cluster is verified once they are made.")
            )
        elif not trouble:
            checks.append(Check("cluster.api", PASS, f"{cluster.server} has {len(nodes.by_name)} Nodes."))
            checks.append(_cluster_checks.runtime_class(cluster, host.settings["ascend_runtime_class"]))
            node_checks.run(has_class=checks[-1].status != FAIL)
            if checks[-1].status != FAIL:
                checks.append(_admission.check(host, cluster, nodes))
    except AscendError as error:
        trouble = Check("cluster.api", UNKNOWN, error.detail, error.fix)
        host.store.put("no-kubeconfig", value=isinstance(error, NoKubeconfig))
    for member in found:
        lacking = _cluster_checks.unknown("The cluster could not be asked.", "") if trouble else []
        member.checks += [check for check in lacking if all(check.id != done.id for done in member.checks)]
        host.store.put("host", member.host, "cluster_checks", value=[asdict(check) for check in member.checks])
    checks = [check for check in checks if not (trouble and check.id == trouble.id)] + ([trouble] if trouble else [])
    host.store.put("cluster_checks", value=[asdict(check) for check in checks])
    return {}
