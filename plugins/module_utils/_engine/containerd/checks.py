"""Does containerd serve the handler, and will it after a restart?"""

from __future__ import annotations

from ..._base.check import FAIL, PASS, WARN, Check
from ..._base.commands import RUN_SITE
from .state import ContainerdState

TAKEOVER = "The vendor's old installer has pointed the runc handler at ascend-docker-runtime, so any image can reach the chips."
OPEN_DEFAULT = "The {name} handler is containerd's default, so any image that sets ASCEND_VISIBLE_DEVICES reaches the chips past scheduler and quota."


def handler(containerd: ContainerdState, name: str, binary: str) -> list[Check]:
    served, on_disk = containerd.served, containerd.on_disk
    if not served or name not in served.runtimes:
        checks = [Check("containerd.handler", FAIL, f"The running containerd has no {name} handler.", RUN_SITE)]
    elif not served.outline(name).runs(binary):
        checks = [
            Check(
                "containerd.handler",
                FAIL,
                f"The {name} handler runs {served.binary(name) or 'runc'}, not {binary}.",
                RUN_SITE,
            )
        ]
    elif served.option(name, "SystemdCgroup") and containerd.kubelet_cgroup_driver == "cgroupfs":
        detail = f"The {name} handler has the systemd cgroup driver and the kubelet has cgroupfs, so runc would refuse its Pods."
        checks = [Check("containerd.handler", FAIL, detail, RUN_SITE)]
    else:
        checks = [Check("containerd.handler", PASS, f"containerd {containerd.version} serves {name}.")]
    if on_disk.outline(name).runs(binary):
        checks.append(Check("containerd.config", PASS, f"{containerd.config} has the handler."))
    else:
        fix = f"{RUN_SITE} If kubespray or the like rewrites the file, add the handler there: see docs/containerd.md."
        checks.append(
            Check(
                "containerd.config",
                FAIL,
                f"{containerd.config} lacks the handler, so containerd will not have it after a restart.",
                fix,
            )
        )
    if containerd.taken_over:
        checks.append(
            Check(
                "containerd.default",
                WARN,
                TAKEOVER,
                "Give runc its own binary back once NPU Pods use the RuntimeClass.",
            )
        )
    elif on_disk.default == name:
        checks.append(Check("containerd.default", WARN, OPEN_DEFAULT.format(name=name), "Make runc the default."))
    return checks
