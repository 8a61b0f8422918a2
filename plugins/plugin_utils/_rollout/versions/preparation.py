"""Before any node is cordoned: check that its versions can be changed and rolled back, and send it the packages."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._driver import driver_install
from ....module_utils._node import upgrade_record
from ....module_utils._node.inspection import Inspection
from ....module_utils._node.verification import Verification, verify
from ..._chips.health import cann_support
from ..._core.host import Host
from ..._core.problems import Problems
from ..._core.store import Slot
from ..._data import Json
from ..._engine import engines
from ..._packages import delivery
from ..._packages import images as package_images
from ..._packages.catalog import Package
from ..._roles.shared import npu_inspection, npu_verification
from .. import rollout_plan
from ..node_errors import NODE_ERRORS, describe
from ..rollout_state import Entry, NodeState, entry_of, save_entry, stages_busy_nodes
from .components.driver import Driver, planned_driver
from .planner import COMPONENTS, NodeChanges, UpgradePlanner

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
    """What a node is sent before it is cordoned."""

    # The checksums of the packages that it has already.
    kept: list[str]
    packages: list[Package]
    os_packages: list[str]
    os_package_files: list[Package]
    images: dict[str, Package]


# By host. Lasts until the next upgrade's plan.
STAGING = Slot("upgrade-staging", Staging)


def _must_pass(check_id: str, changes: NodeChanges, is_driver_down: bool) -> bool:
    """Return whether a failure of this check blocks the upgrade. One that the changes will fix does not."""
    for component in COMPONENTS:
        if check_id == component.check_id:
            return component.name not in changes.by_name
    if check_id == "runtime.mounts" and is_driver_down and Driver.name in changes.by_name:
        # The mounted files are the driver's, and come with the new one.
        return False
    return bool(changes) and check_id.startswith(MUST_PASS)


def _check_baseline(verified: Verification, changes: NodeChanges, problems: Problems) -> None:
    """Add the checks that fail already, and that would also fail the upgraded node."""
    failing = [check for check in verified.checks if check.is_bad]
    is_driver_down = any(check.id == "driver.loaded" for check in failing)
    for check in failing:
        if _must_pass(check.id, changes, is_driver_down):
            problems.add(f"{check.id} fails already: {check.detail}", check.fix if changes else "")


def _staging(host: Host, node: Inspection, changes: NodeChanges, rollback_packages: list[Package]) -> Staging:
    staging = Staging(
        node.kept_packages, [], [], [], package_images.to_import(delivery.catalog(host), node.images, node.arch)
    )
    for change in changes.by_name.values():
        staging.packages += change.packages
        staging.os_packages += change.os_packages
        staging.os_package_files += change.os_package_files
    staging.packages += rollback_packages
    return staging


def check_and_keep(
    host: Host, entry: Entry, planner: UpgradePlanner, changes: NodeChanges, problems: Problems
) -> Verification | None:
    """Add all that would make these changes fail to `problems`, and keep the list of what the node must be sent.

    Return the node's checks, unless there was no need to run them.
    """
    node, verified = planner.inputs.node, None
    npu_inspection.check_hardware(node)
    entry.previous, rollback_packages = planner.prepare_rollback(changes, problems)
    for component, change in changes.steps:
        with problems.collecting():
            component.dry_run(host, node, change.details)
    if changes or not problems.errors:
        verified = host.run(verify, npu_verification.expected(host))
        _check_baseline(verified, changes, problems)
    if verified and (driver := planned_driver(changes.by_name)):
        entry.new_driver = driver.version
        entry.cann_outside_table = cann_support.not_known_to_work(
            verified.cann, driver.version, cann_support.table_of(host)
        )
    STAGING.forget(host.store, host.name)
    if changes and not problems.errors:
        STAGING.put(host.store, _staging(host, node, changes, rollback_packages), host.name)
    return verified


def _send(host: Host, staging: Staging) -> None:
    lacking = {package.sha256: package for package in staging.packages if package.sha256 not in staging.kept}
    if lacking:
        host.run(driver_install.keep, [delivery.send(host, package, staging.kept) for package in lacking.values()])
    if staging.os_packages:
        files = [delivery.send(host, package, staging.kept) for package in staging.os_package_files]
        host.run(driver_install.prepare, staging.os_packages, files)
    delivery.send_images(host, staging.images, staging.kept)
    host.changed = bool(lacking or staging.images)


def stage(host: Host) -> Json:
    """Send the node its packages if it may get a turn, and record on it whether it waits for one."""
    entry, staging = entry_of(host, host.name), STAGING.get(host.store, host.name)
    try:
        rollout_plan.drop_needless_record(host, entry)
        may_get_turn = entry.tries_before_tasks or stages_busy_nodes(host)
        if staging and (
            entry.state in (NodeState.IDLE, NodeState.RESUMED) or (entry.state == NodeState.BUSY and may_get_turn)
        ):
            _send(host, staging)
        if staging and entry.state in (NodeState.IDLE, NodeState.BUSY):
            host.run(upgrade_record.mark_due, entry.previous, entry.target)
        elif entry.is_marked_due and (entry.abandons or entry.state != NodeState.RESUMED):
            host.run(upgrade_record.forget_due)
    except NODE_ERRORS as error:
        entry.block(f"Staging failed: {describe(error)}")
        save_entry(host, host.name, entry)
    return {}
