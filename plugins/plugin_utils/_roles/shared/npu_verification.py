"""Run an NPU node's own checks, and keep the result for the cluster's tasks."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ....module_utils._engine.interface import NO_ENGINE
from ....module_utils._node.verification import Expected, Verification, verify
from ..._core.calls import Answers, Call, call
from ..._core.host import Host
from ..._core.store import Slot
from ..._kube.node_list import Machine
from ..._results import outcome
from . import duplicate_hosts
from .npu_inspection import planned_from


@dataclass(frozen=True)
class Verified:
    machine: Machine
    family: str
    handler: str
    # None in check mode, for a node with planned changes.
    result: Verification | None
    engine: str
    # In place of the result's: the engine's sockets as the inspection found them, if it could.
    inspected_sockets: list[str] | None = None
    # With no result, the version that the node will have. Empty if that is not known.
    planned_driver: str = ""
    # The host's own ascend_accept_required, which a task for the whole cluster cannot read.
    accept_required: bool | None = None
    # The same for npu_sharing_hami.
    is_hami: bool = False

    @property
    def driver_version(self) -> str:
        return self.result.versions.driver if self.result else self.planned_driver

    @property
    def has_engine(self) -> bool:
        return self.engine != NO_ENGINE


# By host. Lasts until the node's next check.
VERIFIED = Slot("verification", Verified)
# By host. It says that this run changes the driver, the runtime or the labels. Lasts until the process ends.
CHANGED = Slot("npu-changed", bool)


def mark_changed(host: Host, name: str) -> None:
    """Record that this run changes the host's driver, runtime or labels or, in check mode, would."""
    CHANGED.put(host.store, True, name)


def has_changed(host: Host, name: str) -> bool:
    return bool(CHANGED.get(host.store, name))


def expected(host: Host) -> Expected:
    """Return what the inventory expects of the node."""
    settings = host.settings
    return Expected(
        handler=settings.ascend_runtime_class,
        driver_mode=settings.npu_driver_mode,
        driver_version=settings.npu_driver_version,
        driver_min_version=settings.npu_driver_min_version,
        firmware_version=settings.npu_driver_firmware_version,
        runtime_version=settings.npu_runtime_version,
        chips=settings.npu_verify_chips,
        timeout=settings.npu_verify_timeout,
        network=settings.npu_verify_network,
        host=host.name,
        engine=settings.npu_runtime_engine,
        has_cluster=settings.ascend_kubernetes,
        mcu_version=settings.npu_driver_mcu_version,
    )


def _is_only_planned(host: Host) -> bool:
    return host.check_mode and has_changed(host, host.name)


def requests(host: Host) -> list[Call]:
    """Return the call that verifies the node. There is none in check mode, for a node with planned changes."""
    if problems := host.settings.problems(["npu_verify"]):
        raise problems[0]
    return [] if _is_only_planned(host) else [call(verify, replace(expected(host), may_wait_for_upgrade=True))]


def keep(host: Host, answers: Answers) -> Verified:
    """Take the verification from the node's answers, and store it for the cluster's tasks."""
    handler = host.settings.ascend_runtime_class
    if _is_only_planned(host):
        node = planned_from(host)
        driver = node.driver.version or host.settings.npu_driver_version
        verified = Verified(
            Machine.of(host, node.identity), node.family, handler, None, node.engine.name, node.engine.sockets, driver
        )
    else:
        result = answers.of(verify)
        verified = Verified(
            Machine.of(host, result.node.identity), result.node.family, handler, result, result.node.engine
        )
    verified = replace(
        verified, accept_required=host.settings.ascend_accept_required, is_hami=host.settings.npu_sharing_hami
    )
    duplicate_hosts.register(host, verified.machine.identity, ["ascend_nodes"])
    VERIFIED.put(host.store, verified, host.name)
    return verified


def of_batch(host: Host, role: str) -> list[Verified]:
    """Return the verifications of the batch's hosts that are in a cluster, were checked by the role, and have no error."""
    names = [name for name, found in outcome.in_cluster(host, role).items() if not found.errors]
    return list(filter(None, (VERIFIED.get(host.store, name) for name in names)))
