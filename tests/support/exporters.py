"""npu-exporter's Pods, as the DaemonSets of a cluster in memory would make them."""

import copy

from ansible_collections.npuops.ascend.plugins.plugin_utils._cluster import exporter, exporter_check
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.objects import connect
from ansible_collections.npuops.ascend.plugins.plugin_utils._npu.members import members

READY = {"ready": True, "state": {"running": {}}}


def crashed(exit_code):
    return {"ready": False, "state": {"waiting": {}}, "lastState": {"terminated": {"exitCode": exit_code}}}


def template(fleet, node="npu-1"):
    variant = fleet.labels(node)[exporter.LABEL]
    return fleet.api.all("daemonsets")[f"{exporter.NAME}-{variant}"]["spec"]["template"]


def container(fleet, node="npu-1"):
    return template(fleet, node)["spec"]["containers"][0]


def start(fleet, node, status=READY):
    pod = copy.deepcopy(template(fleet, node))
    pod["metadata"] |= {"name": f"exporter-{node}", "namespace": "kube-system"}
    pod["spec"]["nodeName"] = node
    fleet.api.put("pods", pod | {"status": {"containerStatuses": [status]}})


def verdict(fleet, **variables):
    """The check cluster.exporter of a new run on all hosts."""
    host = fleet.first_host(**variables)
    found = members(host, "cluster")
    for member in found:
        member.node = fleet.api.all("nodes")[member.machine.host]
    return exporter_check.check(connect(host), host.settings, found)
