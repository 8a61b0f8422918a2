"""npu-exporter's Pods, as the DaemonSets of a cluster in memory would make them."""

import copy
import re

from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.objects import connect
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster import exporter, exporter_check
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.members import members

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


def series(text):
    """Each line's name, labels and value."""
    lines = re.findall(r"([a-z_]+)(?:{(.*?)})? (\S+)", text)
    return [(name, dict(re.findall(r'(\w+)="([^"]*)"', labels)), float(value)) for name, labels, value in lines]


def named_pods(text):
    """The chips of each Pod that the exporter names."""
    found = {}
    for name, labels, _value in series(text):
        if name == "npu_container_info":
            found.setdefault(f"{labels['namespace']}/{labels['pod_name']}", []).append(int(labels["npuID"]))
    return found


def scrape(lab, bastion):
    """In the lab: the node that the Service gives for its one exporter, and the Pods that this names. None until it is ready."""
    subsets = lab.cluster.get("endpoints", exporter.NAME, "-n", "kube-system").get("subsets", [{}])
    for address in subsets[0].get("addresses", []):
        text = bastion.command("busybox", "wget", "-Y", "off", "-qO-", f"http://{address['ip']}:8082/metrics").text
        return address["nodeName"], named_pods(text)
    return None
