"""Does Docker serve the runtime, and will it after a restart?"""

from __future__ import annotations

from ..._base import commands
from ..._base.check import FAIL, PASS, WARN, Check
from ..._base.commands import RUN_SITE
from .state import DockerState

NEEDS_DEFAULT = (
    "Under Kubernetes on Docker a RuntimeClass does not work, so the {name} runtime must be Docker's default."
)
OPT_IN = (
    "Set npu_runtime_default: true. Any image that sets ASCEND_VISIBLE_DEVICES then reaches the chips past scheduler and quota, "
    "and Pods get no RuntimeClass: see docs/docker.md."
)


def runtime(docker: DockerState, name: str, binary: str, has_cluster: bool) -> list[Check]:
    if name not in docker.served:
        served = Check("docker.runtime", FAIL, f"The running Docker has no {name} runtime.", RUN_SITE)
    elif docker.served[name] != binary:
        served = Check(
            "docker.runtime", FAIL, f"Docker's {name} runtime is {docker.served[name]}, not {binary}.", RUN_SITE
        )
    elif has_cluster and docker.served_default != name:
        served = Check("docker.runtime", FAIL, NEEDS_DEFAULT.format(name=name), f"{OPT_IN} Then run {commands.SITE}.")
    else:
        served = Check("docker.runtime", PASS, f"Docker {docker.version} serves {name}.")
    would_lose_default = has_cluster and docker.served_default == name and docker.default_on_disk != name
    if docker.problem:
        stored = Check("docker.config", FAIL, docker.problem.detail, docker.problem.fix)
    elif docker.on_disk.get(name) != binary or would_lose_default:
        stored = Check(
            "docker.config",
            FAIL,
            f"{docker.config} lacks the runtime's settings, so Docker will not have them after a restart.",
            RUN_SITE,
        )
    else:
        stored = Check("docker.config", PASS, f"{docker.config} has the runtime.")
    checks = [served, stored]
    if has_cluster and docker.served_default == name:
        detail = f"The {name} runtime is Docker's default, so any image that sets ASCEND_VISIBLE_DEVICES reaches the chips past scheduler and quota."
        checks.append(Check("docker.default", WARN, detail, "npu_cluster_guard stops Pods that set it themselves."))
    if docker.lost_access_control:
        detail = "dockerd is started with --authorization-plugin, and was reloaded to add the runtime. It has checked no request since."
        checks.append(Check("docker.authorization", WARN, detail, "Restart Docker as soon as its containers may stop."))
    return checks
