"""The opt-ins that a step needs, and the command that gives them."""

from __future__ import annotations

from ....module_utils._base import commands
from ..._chips.health.fault_levels import Remedy
from ..._claims.occupancy import Occupancy
from ..._core.host import Host
from ..._kube import eviction

RESET = "ascend_allow_reset"
REBOOT = "ascend_allow_reboot"
EVICTION = "ascend_allow_eviction"
DATA_LOSS = "ascend_allow_data_loss"
INSIST = "ascend_repair_insist"
# Lifting an isolation is part of what a reset is for, and stops no workload.
FOR_STEP = {Remedy.FREE: RESET, Remedy.RESET: RESET, Remedy.REBOOT: REBOOT}
# A suggested command repeats these from the present run.
REPEATED = ("ascend_device", INSIST, DATA_LOSS, "ascend_assume_idle", "ascend_before_tasks", "ascend_after_tasks")


def given(host: Host) -> list[str]:
    """Return the opt-ins of this run. With none, repair changes nothing."""
    return [name for name in (RESET, REBOOT, EVICTION) if getattr(host.settings, name)]


def missing_to_evict(host: Host, found: Occupancy) -> list[str]:
    """Return the opt-ins that evicting these Pods needs, and that this run lacks."""
    needs = [EVICTION] if found.work else []
    if eviction.describe_data_loss(found.work):
        needs.append(DATA_LOSS)
    return [name for name in needs if not getattr(host.settings, name)]


def command(host: Host, node: str, *further: str) -> str:
    """Return the command that runs this repair again, with these further opt-ins."""
    settings = host.settings
    kept = {name: getattr(settings, name) for name in REPEATED}
    variables = {name: value for name, value in kept.items() if value} | dict.fromkeys([*given(host), *further], True)
    return commands.playbook("repair", ascend_node=node, **variables)


def after_swap(node: str) -> str:
    """Return the command that verifies a new card and puts the node back in service."""
    return commands.playbook("repair", ascend_node=node, ascend_allow_reset=True)
