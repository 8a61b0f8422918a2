"""Fill the lab's API server with Nodes that have no kubelet, and their Pods: python -m lab.crowd NODES PODS"""

from __future__ import annotations

import http.client
import json
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import images, network, processes
from .fleet import Lab
from .host import LabError, run

KEY = "huawei.com/Ascend910"
CONNECTIONS = 4


def name(number: int) -> str:
    return f"crowd-{number:04}"


def fill(lab: Lab, nodes: int, pods: int) -> None:
    # They would find the silent Nodes dead, and evict their Pods.
    for program in ("controllers", "scheduler"):
        processes.stop(lab.cluster.folder / f"{program}.pid")
    run("env", f"NPUOPS_LAB={lab.name}", *lab.on_bastion(sys.executable, "-m", "lab.crowd", nodes, pods), timeout=3600)


def _node(number: int) -> dict[str, Any]:
    amounts = {KEY: "8", "cpu": "192", "memory": "1536Gi", "pods": "110"}
    status = {
        "capacity": amounts,
        "allocatable": amounts,
        "conditions": [{"type": "Ready", "status": "True"}],
        "images": [
            {"names": [f"lab.invalid/image-{index}@sha256:{index:064}"], "sizeBytes": 1 << 30} for index in range(30)
        ],
    }
    return {
        "metadata": {
            "name": name(number),
            "labels": {"npuops.ascend/runtime": "ready", "npuops.ascend/family": "910b"},
        },
        "status": status,
    }


def _pod(number: int, nodes: int) -> dict[str, Any]:
    """Of a node's Pods, the first four hold a chip each."""
    chip = number // nodes
    container = {
        "name": "work",
        "image": images.BUSYBOX,
        "env": [{"name": f"SETTING_{index}", "value": "x" * 40} for index in range(10)],
        "resources": {"limits": {KEY: "1"} if chip < 4 else {}},
    }
    annotations = {"huawei.com/AscendReal": f"Ascend910-{chip}"} if chip < 4 else {}
    spec = {"nodeName": name(number % nodes), "containers": [container]}
    if chip < 4:
        spec["runtimeClassName"] = "ascend"
    return {"metadata": {"name": f"crowd-{number}", "annotations": annotations}, "spec": spec}


def _create(lab: Lab, path: str, bodies: list[dict[str, Any]]) -> None:
    token = json.loads(lab.cluster.kubeconfig.read_text())["users"][0]["user"]["token"]
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    trust = ssl.create_default_context(cafile=lab.cluster.folder / "server.crt")

    def share(first: int) -> None:
        connection = http.client.HTTPSConnection(network.BASTION_ADDRESS, context=trust)
        for body in bodies[first::CONNECTIONS]:
            connection.request("POST", f"/api/v1/{path}", json.dumps(body), headers)
            answer = connection.getresponse()
            said = answer.read()
            if answer.status not in (201, 409):
                raise LabError(said.decode())

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(share, range(CONNECTIONS)))


if __name__ == "__main__":
    node_count, pod_count = map(int, sys.argv[1:])
    _create(Lab(), "nodes", [_node(number) for number in range(node_count)])
    _create(Lab(), "namespaces/default/pods", [_pod(number, node_count) for number in range(pod_count)])
