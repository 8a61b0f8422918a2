"""Start two Pods that each have a slice of one chip, for the demo of the fleet `inference`."""

from __future__ import annotations

import json
import re
from functools import partial
from typing import Any

from . import images
from .fleet import Lab
from .host import wait_for

KEY = "huawei.com/Ascend310P-2c"
# The kubelet chooses the slices. Of three on the Duo's two chips, two are on one.
NAMES = ("model-a", "model-b", "model-c")


def _pod(name: str) -> dict[str, Any]:
    container = {
        "name": "serve",
        "image": images.BUSYBOX,
        "command": ["sh", "-c", "exec sleep 999999 </dev/davinci_manager"],
        "resources": {"limits": {KEY: 1}},
    }
    spec = {"containers": [container], "runtimeClassName": "ascend", "terminationGracePeriodSeconds": 1}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


def _slice_of(lab: Lab, name: str) -> str:
    return " ".join(re.findall(r"davinci[0-9]+", lab.cluster.kubectl("exec", name, "--", "ls", "/dev")))


def start_two_on_one_chip(lab: Lab) -> dict[str, str]:
    """Return what each of the two sees in its /dev."""
    for name in NAMES:
        lab.cluster.kubectl("create", "--filename=-", stdin=json.dumps(_pod(name)))
    seen = {name: wait_for(f"Pod {name}", partial(_slice_of, lab, name)) for name in NAMES}
    chips = {name: (int(device.removeprefix("davinci")) - 100) // 16 for name, device in seen.items()}
    kept = [name for name in NAMES if list(chips.values()).count(chips[name]) > 1][:2]
    lab.cluster.kubectl("delete", "pod", *(name for name in NAMES if name not in kept))
    return {name: f"/dev/{seen[name]}, a slice of chip {chips[name]}" for name in kept}
