"""The tasks of `upgrade` before any node is cordoned: `survey` each node, and make the `plan`.

The packages are then staged, and each node takes its turn in upgrade_turn.py.
"""

from __future__ import annotations

from ....module_utils._node import upgrade_record
from ..._chips.health.slice_offers import Split
from ..._claims.claim_record import Phase, Purpose
from ..._core.host import Host
from ..._core.problems import Problems
from ..._data import Json
from ..._packages import delivery
from ..._roles.all_roles import check_variables
from ..._roles.shared import duplicate_hosts, npu_inspection, registry
from ..._rollout import node_usage, rollout_plan
from ..._rollout.node_errors import describe
from ..._rollout.rollout_state import Entry, NodeState
from ..._rollout.versions import preparation
from ..._rollout.versions.planner import UpgradePlanner, target_of


def _examine(host: Host, entry: Entry) -> None:
    """Inspect the node, and fill its entry with what it needs and what prevents that."""
    check_variables(host, registry.by_names(["npu_driver", "npu_runtime", "npu_verify"]))
    entry.target, entry.abandons = target_of(host.settings), host.settings.ascend_upgrade_abandon
    node, problems, catalog = npu_inspection.inspect(host), Problems(), delivery.catalog(host)
    rollout_plan.identify(host, entry, node)
    entry.is_marked_due = upgrade_record.DUE.name in node.records
    duplicate_hosts.register(host, node.identity, ["ascend_nodes"])
    if entry.abandons:
        rollout_plan.is_settled_by_record(host, entry, node.upgrade)
        return
    planner = UpgradePlanner(node, host.settings, catalog)
    changes = planner.plan(problems)
    entry.kind = " ".join((node.family, node.platform, node.kernel, node.driver.mode, *changes.targets))
    if rollout_plan.is_settled_by_record(host, entry, node.upgrade):
        return
    verified = preparation.check_and_keep(host, entry, planner, changes, problems)
    entry.change, entry.reboot = changes.description, changes.reboot
    if problems.errors or verified is None:
        entry.block(" ".join(map(describe, problems.errors)))
    elif not changes:
        entry.state = NodeState.CURRENT
    else:
        entry.split = Split.of(len(verified.chips), verified.slices) if verified.chips else None
        entry.pauses_daemons, entry.runs_installer = changes.disturbs_chips, changes.runs_installer
        node_usage.save_usage(host, entry, verified.usage)


def survey(host: Host) -> Json:
    registry.require_group(host, "ascend_nodes")
    return rollout_plan.survey(host, Purpose.UPGRADE, _examine)


def change_of_resumed(entry: Entry) -> str:
    """Describe where a resumed upgrade goes. The inventory decides that, so say if the earlier run was going elsewhere."""
    had = f"{entry.previous.mode} driver {entry.previous.driver}"
    if entry.phase == Phase.ROLLING_BACK:
        return f"back to {had}"
    if entry.earlier_target in (None, entry.target):
        return f"{had} to {entry.target}"
    return (
        f"{had} to {entry.target}, as the inventory now wants. The interrupted run was going to {entry.earlier_target}"
    )


def plan(host: Host) -> Json:
    return rollout_plan.plan(host, change_of_resumed)
