"""Before any node is cordoned: inspect each, sort them into the plan, and stage their packages."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._driver import install as driver_install
from ....module_utils._node.verification import Verification, verify
from ..._claims.claim_record import Phase, Purpose
from ..._core.host import Host
from ..._core.problems import Problems
from ..._core.store import Slot
from ..._data import Json
from ..._engine import engines
from ..._packages import delivery
from ..._packages import images as package_images
from ..._packages.catalog import Package
from ..._roles.all_roles import check_variables
from ..._roles.driver import apply as driver_apply
from ..._roles.shared import duplicate_hosts, npu_inspection, npu_verification, registry
from ..._rollout import rollout_plan
from ..._rollout.node_errors import NODE_ERRORS, describe
from ..._rollout.rollout_state import Entry, NodeState, entry_of, keep, takes_busy_nodes
from .planner import Moves, UpgradePlanner, target_of

# A node that fails these now could not be verified afterwards, with either driver.
MUST_PASS = (
    "chips.",
    "driver.modules",
    "devices.",
    *(f"{name}." for name in engines.BY_NAME),
    "runtime.paths",
    "runtime.mounts",
)


@dataclass
class Staging:
    kept: list[str]
    packages: list[Package]
    tools: list[str]
    os_files: list[Package]
    images: dict[str, Package]


# By host. Lasts until the next upgrade's plan.
STAGING = Slot("upgrade-staging", Staging)


def _check_baseline(verified: Verification, moves: Moves, problems: Problems) -> None:
    mended: dict[str, object] = {
        "driver.version": moves.driver,
        "firmware.version": moves.firmware,
        "runtime.files": moves.runtime,
    }
    if any(check.id == "driver.loaded" and check.is_bad for check in verified.checks):
        # What the list names is the driver's.
        mended["runtime.mounts"] = moves.driver or not moves
    for check in verified.checks:
        must_pass = not mended[check.id] if check.id in mended else moves and check.id.startswith(MUST_PASS)
        if must_pass and check.is_bad:
            problems.add(f"{check.id} fails already: {check.detail}", check.fix if moves else "")


def _examine(host: Host, entry: Entry) -> None:
    check_variables(host, registry.by_names(["npu_driver", "npu_runtime", "npu_verify"]))
    entry.target, entry.gives_up = target_of(host.settings), host.settings.ascend_upgrade_abandon
    node, problems, catalog = npu_inspection.inspect(host), Problems(), delivery.catalog(host)
    rollout_plan.identify(host, entry, node)
    duplicate_hosts.register(host, node.identity, ["ascend_nodes"])
    if entry.gives_up:
        rollout_plan.is_settled_by_record(host, entry, node.upgrade)
        return
    mover = UpgradePlanner(node, host.settings, catalog)
    moves = mover.forward(problems)
    entry.kind = " ".join((node.family, node.platform, node.kernel, node.driver.mode, *moves.targets))
    if rollout_plan.is_settled_by_record(host, entry, node.upgrade):
        return
    npu_inspection.check_hardware(node)
    previous, way_back = mover.way_back(moves, problems)
    entry.change, entry.reboot, entry.previous = mover.described(moves), moves.reboot, previous
    if moves.driver:
        with problems.gathered():
            driver_apply.try_build_tools(host, node, moves.driver)
    if moves or not problems.errors:
        verified = host.run(verify, npu_verification.expected(host))
        _check_baseline(verified, moves, problems)
    if problems.errors or not moves:
        entry.state, entry.detail = (
            NodeState.BLOCKED if problems.errors else NodeState.CURRENT,
            " ".join(map(describe, problems.errors)),
        )
        return
    entry.chips, entry.pauses_daemons = len(verified.chips), moves.disturbs_chips
    entry.runs_installer = moves.runs_installer(node)
    rollout_plan.note_usage(host, entry, verified.usage)
    builds = moves.driver is not None and moves.driver.installer is not None
    staging = Staging(
        node.kept_packages,
        moves.packages + way_back,
        sorted({*node.readiness.missing_packages, *host.settings.npu_driver_extra_packages}) if builds else [],
        moves.driver.os_files if moves.driver else [],
        package_images.to_import(catalog, node.images, node.arch),
    )
    STAGING.put(host.store, staging, host.name)


def survey(host: Host) -> Json:
    registry.require_group(host, "ascend_nodes")
    return rollout_plan.survey(host, Purpose.UPGRADE, _examine)


def change_of_resumed(entry: Entry) -> str:
    """The inventory decides where a resumed upgrade goes, so the plan must say if the earlier run was going elsewhere."""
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


def _send(host: Host, staging: Staging) -> None:
    lacking = {package.sha256: package for package in staging.packages if package.sha256 not in staging.kept}
    if lacking:
        host.run(driver_install.keep, [delivery.send(host, package, staging.kept) for package in lacking.values()])
    if staging.tools:
        files = [delivery.send(host, package, staging.kept) for package in staging.os_files]
        host.run(driver_install.prepare, staging.tools, files)
    delivery.send_images(host, staging.images, staging.kept)
    host.changed = bool(lacking or staging.images)


def stage(host: Host) -> Json:
    entry = entry_of(host, host.name)
    try:
        rollout_plan.drop_needless_record(host, entry)
        if entry.state == NodeState.IDLE or (entry.state == NodeState.BUSY and takes_busy_nodes(host)):
            _send(host, STAGING.require(host.store, host.name))
    except NODE_ERRORS as error:
        entry.state, entry.detail = NodeState.BLOCKED, f"Staging failed: {describe(error)}"
        keep(host, host.name, entry)
    return {}
