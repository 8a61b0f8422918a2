"""Nodes and Pods as an API server gives them, with only the fields that decisions read."""

import json

NPU = "huawei.com/Ascend910"
VERIFIED = {"npuops.ascend/runtime": "ready"}


def node(
    name="npu-1",
    offers=None,
    labels=VERIFIED,
    ready=True,
    taints=(),
    annotations=None,
    boot="boot-1",
    machine="machine-1",
    withheld=0,
):
    amounts = {key: str(number) for key, number in ({NPU: 2} if offers is None else offers).items()}
    return {
        "metadata": {"name": name, "labels": dict(labels), "annotations": annotations or {}},
        "spec": {"taints": list(taints)},
        "status": {
            "capacity": amounts,
            "allocatable": {key: str(int(number) - withheld) for key, number in amounts.items()},
            "conditions": [{"type": "Ready", "status": str(ready)}],
            "nodeInfo": {"bootID": boot, "machineID": machine},
        },
    }


def pod(name="train", chips=0, key=NPU, owner="", labels=None, annotations=None, status=None, **spec):
    """Its name is also its uid."""
    owners = [{"kind": owner, "name": name, "controller": True}] if owner else []
    container = {"name": "main", "image": "work:1", "resources": {"limits": {key: str(chips)} if chips else {}}}
    return {
        "metadata": {
            "name": name,
            "namespace": "vision",
            "uid": name,
            "ownerReferences": owners,
            "labels": labels or {},
            "annotations": annotations or {},
        },
        "spec": {"nodeName": "npu-1", "containers": [container], **spec},
        "status": status or {"phase": "Running"},
    }


def plugin_lists(name, **lists):
    """The device plugin's ConfigMap for a node. `free` is the list that has the resource's own name."""
    listed = {f"{NPU}-{kind}".removesuffix("-free"): names for kind, names in lists.items()}
    return {
        "metadata": {"name": f"mindx-dl-deviceinfo-{name}", "namespace": "kube-system"},
        "data": {"DeviceInfoCfg": json.dumps({"DeviceInfo": {"DeviceList": listed}})},
    }


def event(about, reason, message, kind="Pod", type="Warning", minute=1):
    return {
        "metadata": {"name": f"{about}.{reason}.{type}.{minute}", "namespace": "vision"},
        "involvedObject": {"kind": kind, "name": about, "uid": about},
        "type": type,
        "reason": reason,
        "message": message,
        "lastTimestamp": f"2026-01-01T00:{minute:02}:00Z",
    }
