"""Ask a node whether it is in use, with what the user has said about its workloads."""

from __future__ import annotations

from ....module_utils._chips.in_use import Question
from ....module_utils._chips.usage import Usage, boot_id, current_usage
from ..._core.host import Host


def question(
    host: Host,
    chips: list[int] | None = None,
    reboot: bool = False,
    unloads_driver: bool = False,
    runs_installer: bool = False,
) -> Question:
    """Build the question whether a step would disturb a workload. By default it is about every chip, and nothing else."""
    return Question(
        host.target,
        chips,
        reboot,
        unloads_driver,
        runs_installer,
        ignored_containers=host.settings.ascend_ignore_containers,
        assume_idle=host.settings.ascend_assume_idle == host.target,
        timeout=host.settings.npu_verify_timeout,
    )


def usage_of(host: Host) -> Usage:
    return host.run(current_usage, host.settings.npu_verify_timeout)


def boot_id_of(host: Host) -> str:
    return host.run(boot_id)
