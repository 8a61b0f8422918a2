"""Work out what must change on a node to reach the inventory's versions, or to roll back. Nothing here touches the node."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ....module_utils._node.inspection import Inspection
from ....module_utils._node.upgrade_record import Job, PreviousVersions, TargetVersions
from ..._core.problems import Problems
from ..._packages.catalog import Catalog, Package
from ..._settings.settings import Settings
from .components.driver import Driver
from .components.firmware import Firmware
from .components.interface import Changes, Component, ComponentChange, PlanInputs
from .components.mcu import Mcu
from .components.runtime import Runtime

# All that an upgrade can move. They are planned from first to last, so that each can suit those before it.
# They are applied from last to first, so that the driver is replaced last, but for those that need the new driver.
COMPONENTS: list[Component[Any]] = [
    Driver(),
    Mcu(),
    Firmware(),
    Runtime(),
]
NO_ROLLBACK_FIX = (
    "Add it, or set ascend_upgrade_without_rollback: the old one is removed before the new one is known to work."
)


@dataclass(frozen=True)
class NodeChanges:
    """All that one node gets in an upgrade or in a rollback. It is false if the node needs nothing."""

    by_name: Changes
    reboot: bool

    def __bool__(self) -> bool:
        return bool(self.by_name) or self.reboot

    @property
    def steps(self) -> list[tuple[Component[Any], ComponentChange[Any]]]:
        """Each component that changes, with its change, in the order of COMPONENTS."""
        return [(component, self.by_name[component.name]) for component in COMPONENTS if component.name in self.by_name]

    @property
    def disturbs_chips(self) -> bool:
        return self.reboot or any(change.disturbs_chips for change in self.by_name.values())

    @property
    def runs_installer(self) -> bool:
        return any(change.runs_installer for change in self.by_name.values())

    @property
    def targets(self) -> list[str]:
        """The target of each component that changes."""
        return [change.target for _component, change in self.steps]

    @property
    def description(self) -> str:
        first = [change.description for component, change in self.steps if component.is_named_first]
        parts = first + [change.description for component, change in self.steps if not component.is_named_first]
        if self.reboot:
            parts.append("with a reboot")
        return ", ".join(parts)


def target_of(settings: Settings) -> TargetVersions:
    target = TargetVersions()
    for component in COMPONENTS:
        target = component.record_target(target, settings)
    return target


def is_reboot_pending(node: Inspection) -> bool:
    return any(component.is_reboot_pending(node) for component in COMPONENTS)


class UpgradePlanner:
    def __init__(self, node: Inspection, settings: Settings, catalog: Catalog, job: Job | None = None) -> None:
        self.inputs = PlanInputs(node, settings, catalog, job)

    def _with_reboot(self, changes: Changes) -> NodeChanges:
        needs_reboot = any(change.needs_reboot for change in changes.values())
        return NodeChanges(changes, reboot=needs_reboot or is_reboot_pending(self.inputs.node))

    def plan(self, problems: Problems) -> NodeChanges:
        """Return the changes that reach the inventory's versions. Add all that prevents them to `problems`."""
        changes: Changes = {}
        for component in COMPONENTS:
            if change := component.plan(self.inputs, changes, problems):
                changes[component.name] = change
        planned = self._with_reboot(changes)
        if planned.reboot:
            if not self.inputs.may_reboot:
                problems.add("This upgrade needs a reboot.", "Set ascend_allow_reboot.")
            for component in COMPONENTS:
                component.check_reboot(self.inputs, changes, problems)
        return planned

    def prepare_rollback(self, changes: NodeChanges, problems: Problems) -> tuple[PreviousVersions, list[Package]]:
        """Return what the node has now, and the packages that it must be sent so that it can roll back to that."""
        previous, packages, missing = PreviousVersions(), [], Problems()
        for component in COMPONENTS:
            own = component.rollback_packages(self.inputs, missing) if component.name in changes.by_name else []
            previous = component.record_previous(previous, self.inputs, own)
            packages += own
        if not self.inputs.settings.ascend_upgrade_without_rollback:
            for error in missing.errors:
                problems.add(f"It could not be rolled back: {error.detail}", NO_ROLLBACK_FIX)
        return previous, packages

    def plan_rollback(self, previous: PreviousVersions) -> NodeChanges:
        """Return the changes that restore the previous versions."""
        changes: Changes = {}
        for component in COMPONENTS:
            if change := component.plan_rollback(self.inputs, previous):
                changes[component.name] = change
        return self._with_reboot(changes)
