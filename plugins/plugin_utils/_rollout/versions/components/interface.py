"""What a component of an upgrade must provide. The list of components is COMPONENTS, in planner.py."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from .....module_utils._node.inspection import Inspection
from .....module_utils._node.upgrade_record import Job, PreviousVersions, TargetVersions
from ...._claims.claim_record import Phase
from ...._core.host import Host
from ...._core.problems import Problems
from ...._packages.catalog import Catalog, Package
from ...._settings.settings import Settings

Details = TypeVar("Details")
Versions = TypeVar("Versions", PreviousVersions, TargetVersions)


@dataclass(frozen=True)
class PlanInputs:
    """All that a component plans from. It has no host, so planning cannot touch the node."""

    node: Inspection
    settings: Settings
    catalog: Catalog
    # The job of `maintain` that the changes are a part of, if any. It gives the next kernel its modules itself.
    job: Job | None = None

    @property
    def may_reboot(self) -> bool:
        return self.settings.ascend_allow_reboot or bool(self.job and self.job.reboot)


@dataclass(frozen=True)
class ComponentChange(Generic[Details]):
    """The move of one component to another version."""

    # What the component's `apply` needs.
    details: Details
    # The version that it moves to. Nodes with other targets get another canary.
    target: str
    # For the plan, such as "runtime 7.0.0 to 7.3.0".
    description: str
    # These are staged on the node before it is cordoned.
    packages: list[Package] = field(default_factory=list)
    os_packages: list[str] = field(default_factory=list)
    os_package_files: list[Package] = field(default_factory=list)
    # Whether the DaemonSets that use the driver must be paused.
    disturbs_chips: bool = False
    needs_reboot: bool = False
    # Whether the vendor's installer will unload a running driver.
    runs_installer: bool = False
    # Whether it must wait until the other changes are applied, and the node has had their reboot.
    goes_last: bool = False


# By the name of the component. One that stays as it is has no entry.
Changes = dict[str, ComponentChange[Any]]


class Component(ABC, Generic[Details]):
    """A part of a node that `upgrade` can move to another version, and back. The methods after `apply` are optional."""

    # Its key in the stored records.
    name: str
    # The Node's phase while `apply` runs.
    phase: Phase
    # The check that a change of this component fixes. It must pass on a node where the component stays as it is.
    check_id = ""
    # Whether the plan names its change before the others.
    is_named_first = False

    @abstractmethod
    def installed_version(self, node: Inspection) -> str:
        """Return the version that the node has."""

    @abstractmethod
    def wanted_version(self, settings: Settings) -> str:
        """Return the version that the inventory asks for, or the empty string."""

    @abstractmethod
    def plan(self, inputs: PlanInputs, earlier: Changes, problems: Problems) -> ComponentChange[Details] | None:
        """Return the change that reaches the inventory's version, if one is needed. Add what prevents it to `problems`.

        `earlier` has the changes of the components that come before this one in the list.
        """

    @abstractmethod
    def rollback_packages(self, inputs: PlanInputs, missing: Problems) -> list[Package]:
        """Return the packages to stage so that a change can be rolled back. Add what is not there to `missing`."""

    @abstractmethod
    def plan_rollback(self, inputs: PlanInputs, previous: PreviousVersions) -> ComponentChange[Details] | None:
        """Return the change that restores the previous version, unless the node still has that."""

    @abstractmethod
    def apply(self, host: Host, node: Inspection, details: Details) -> None:
        """Make a change, forward or back, on the drained node."""

    def dry_run(self, host: Host, node: Inspection, details: Details) -> None:
        """Raise if the node shows that `apply` would fail. It is called for the plan, and changes nothing."""
        return

    def is_reboot_pending(self, node: Inspection) -> bool:
        """Return whether a change has been applied that takes effect only with a reboot."""
        return False

    def check_reboot(self, inputs: PlanInputs, changes: Changes, problems: Problems) -> None:
        """Add what forbids a reboot with these changes to `problems`. It is called also if this component stays."""
        return

    def rollback_remark(self, previous: PreviousVersions, node: Inspection) -> str:
        """Return a sentence about what a finished rollback could not restore, or the empty string."""
        return ""

    def record_previous(
        self, previous: PreviousVersions, inputs: PlanInputs, staged: list[Package]
    ) -> PreviousVersions:
        """Return the record with what `plan_rollback` will need. `staged` is what `rollback_packages` has returned."""
        return self._with_version(previous, self.installed_version(inputs.node))

    def record_target(self, target: TargetVersions, settings: Settings) -> TargetVersions:
        return self._with_version(target, self.wanted_version(settings))

    def _with_version(self, record: Versions, version: str) -> Versions:
        if hasattr(record, self.name):
            own_field: dict[str, Any] = {self.name: version}
            return replace(record, **own_field)
        return replace(record, others=record.others | {self.name: version}) if version else record
