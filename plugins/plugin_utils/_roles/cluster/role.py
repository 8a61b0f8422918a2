"""The npu_cluster role's work on each node: check its variables, and find out whether the node serves the handler."""

from __future__ import annotations

from ..._core.calls import Answers, Call
from ..._core.host import Host
from ..._core.problems import Problems
from ..shared import npu_verification
from ..shared.interface import Role
from . import device_plugin, exporter_access, quota


class ClusterRole(Role):
    name = "cluster"
    ansible_name = "npu_cluster"
    order = 30

    def check_variables(self, host: Host, problems: Problems) -> None:
        with problems.collecting():
            quota.from_inventory(host.settings.npu_cluster_quotas)
        with problems.collecting():
            exporter_access.peers(host.settings.npu_cluster_exporter_scrapers)
        device_plugin.version(host.settings)

    def check_reads(self, host: Host) -> list[Call]:
        return npu_verification.requests(host)

    def check(self, host: Host, answers: Answers) -> None:
        npu_verification.keep(host, answers)


ROLE = ClusterRole()
