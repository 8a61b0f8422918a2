"""The npu_verify role's part in the playbooks: the checks of an NPU node, on the node and in the cluster."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._base import commands, wire
from ....module_utils._base.check import FAIL, PASS, Check, overall
from ....module_utils._node.standalone import HostState, host_state
from ....module_utils._node.verification import Verification
from ..._chips.health import cann_support
from ..._chips.usage.holdings import with_holders, with_slices
from ..._claims import claim_record, claim_store, service_record
from ..._claims.claim_store import HostClaimStore
from ..._core.calls import Answers, Call, call
from ..._core.host import Host
from ..._data import Json
from ..._results import outcome
from ..._results.outcome import Part
from ..cluster import exporter_check
from ..cluster.admission import guard, pod_admission, stray_chips
from ..shared import gate, npu_verification
from ..shared.cluster_view import ClusterView
from ..shared.interface import Role
from ..shared.members import members
from . import cluster_checks, container_probe
from .cluster_checks import NodeChecks


def _standalone_checks(host: Host, verified: Verification, state: HostState) -> list[Check]:
    """Return the further check of a host with no cluster: its claim if it has one, or else the probe container."""
    claimed = claim_store.as_node(host.name, state)
    if any(check.id == "node.upgrade" for check in verified.checks):
        return []
    if claim_record.is_held(claimed):
        return [cluster_checks.claim_check(claimed, host.name)]
    return [container_probe.check_host(host, verified, state.probe)] if verified.node.has_engine else []


def _with_repair_fix(host: Host, check: Check) -> Check:
    """Send the user from a bad chip to repair. A node's own reply may not suggest that command: see outside_text.py."""
    if check.id != "chips.health" or check.status == PASS:
        return check
    repair = commands.playbook("repair", ascend_node=host.name)
    return replace(check, fix=f"{repair} says what cures it, and which workloads that would stop.")


def _chips(verified: Verification, pods: list[Json] | None = None, node: Json | None = None) -> list[Json]:
    serials = {card.npu_id: card.serial for card in verified.cards}
    chips = [chip | {"serial": serials.get(chip["npu_id"], "")} for chip in with_holders(verified.usage, pods, node)]
    return with_slices(chips, verified.slices)


def _versions(verified: Verification) -> dict[str, str]:
    """Return the versions for the report. The firmware is the one that runs, and not the last one installed."""
    running = ", ".join(sorted({card.firmware for card in verified.cards if card.firmware}))
    further = {"firmware": running, "docker": verified.node.docker_version}
    versions: dict[str, str] = wire.dump(verified.versions)
    return versions | {part: version for part, version in further.items() if version}


class VerifyRole(Role):
    name = "verify"
    ansible_name = "npu_verify"
    order = 40
    cluster_check_ids = ("node.ready", "node.resources", "probe.pod")

    def check_reads(self, host: Host) -> list[Call]:
        requests = npu_verification.requests(host)
        if requests and not host.settings.ascend_kubernetes:
            return [*requests, call(host_state)]
        return requests

    def check(self, host: Host, answers: Answers) -> None:
        verified = npu_verification.keep(host, answers)
        part = Part(is_planned=True)
        if result := verified.result:
            part = Part(
                [_with_repair_fix(host, check) for check in result.checks],
                chips=_chips(result),
                versions=_versions(result),
            )
            part.checks += cann_support.checks(result.cann, result.versions.driver, cann_support.table_of(host))
            if not host.settings.ascend_kubernetes:
                state = answers.of(host_state)
                claim_store.remember(host, state)
                node = claim_store.as_node(host.name, state)
                part.checks += cluster_checks.closure_checks(node, host.name, verified.accept_required)
                part.checks += _standalone_checks(host, result, state)
                has_passed = overall(part.checks) == PASS
                gate.after_verification(host, HostClaimStore(host), service_record.of(node), verified, has_passed)
        outcome.record(host, self.name, verified.machine, part)

    def check_in_cluster(self, host: Host, view: ClusterView) -> list[Check]:
        found = members(host, self.name)
        cluster_checks.refuse_other_cluster(found, view.nodes)
        of_class = cluster_checks.runtime_class_check(view.cluster, host.settings.ascend_runtime_class)
        node_checks = NodeChecks(host, view, found)
        try:
            node_checks.run(has_class=of_class.status != FAIL)
        finally:
            for name, checks in node_checks.checks.items():
                with outcome.edited(host, name) as node:
                    node.parts[self.name].cluster_checks = checks
        for member in found:
            if member.node:
                pods = view.pods_on(member.node)
                strays = stray_chips.checks(view.cluster, member.node, member.verified.usage, pods)
                with outcome.edited(host, member.machine.host) as node:
                    node.parts[self.name].chips = _chips(member.verified, pods, member.node)
                    node.parts[self.name].cluster_checks += strays
        if found and not any(member.has_runtime for member in found):
            return []
        if of_class.status == FAIL:
            return [of_class]
        checks = [
            of_class,
            pod_admission.check(host, view.cluster, view.nodes),
            guard.check(host, view.cluster, view.nodes),
            *node_checks.of_volcano(),
        ]
        if host.settings.npu_cluster_exporter_image:
            checks.append(exporter_check.check(view.cluster, host.settings, found))
        return checks


ROLE = VerifyRole()
