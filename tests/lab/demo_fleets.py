"""The fleets that `make demo` and `make lab` start, by FLEET."""

from __future__ import annotations

from dataclasses import replace

from . import fabric, packages
from .spec import NodeSpec

DEMO_DRIVER = "24.1.0"
DEMO_FLEET = tuple(
    replace(spec, chip_start=8)
    for spec in (
        NodeSpec(
            "npu-1", "910b", "1.6", variables={"npu_driver_mode": "os_managed", "npu_driver_version": DEMO_DRIVER}
        ),
        NodeSpec(
            "npu-2", "310p", "1.7", variables={"npu_driver_mode": "precompiled", "npu_driver_version": DEMO_DRIVER}
        ),
        NodeSpec("npu-3", "a3", "2", preinstalled="25.2.0", variables={"npu_driver_mode": "preinstalled"}),
    )
)
TRAINING_FLEET = tuple(
    NodeSpec(
        f"npu-{number}",
        switches=("leaf-a", "leaf-b"),
        variables={
            "npu_driver_mode": "os_managed",
            "npu_driver_version": DEMO_DRIVER,
            "npu_network_subnet": fabric.SUBNET,
            "npu_network_gateway": fabric.GATEWAY,
            "npu_network_node_index": number,
            "npu_network_mtu": 8192,
            "npu_network_tls": False,
            "npu_cann_version": packages.CANN,
            "npu_cann_toolbox_version": packages.TOOLBOX,
            "npu_cann_accept_eula": True,
            "ascend_accept_required": True,
        },
    )
    for number in range(1, 5)
)
DOCKER_FLEET = (
    NodeSpec(
        "npu-1",
        docker="26",
        kubelet=False,
        variables={"ascend_kubernetes": False, "npu_driver_mode": "os_managed", "npu_driver_version": DEMO_DRIVER},
    ),
)
INFERENCE_FLEET = tuple(
    NodeSpec(name, "310p", variables={"npu_driver_mode": "os_managed", "npu_driver_version": DEMO_DRIVER, **sharing})
    for name, sharing in (
        ("npu-1", {"npu_sharing_vnpus": [{"templates": ["vir02", "vir02", "vir02"], "chips": [2, 3]}]}),
        ("npu-2", {"npu_sharing_device_share": True}),
    )
)
FLEETS = {"": DEMO_FLEET, "training": TRAINING_FLEET, "inference": INFERENCE_FLEET, "docker": DOCKER_FLEET}
