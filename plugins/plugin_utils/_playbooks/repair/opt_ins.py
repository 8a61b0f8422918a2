"""The opt-ins that a step needs, and the command that gives them."""

from __future__ import annotations

from ....module_utils._base import commands
from ..._chips.health.fault_levels import Remedy
from ..._claims.occupancy import Occupancy
from ..._core.host import Host
from ..._kube import eviction

EVICTION, DATA_LOSS, INSIST = "ascend_allow_eviction", "ascend_allow_data_loss", "ascend_repair_insist"
# Lifting an isolation is part of what a reset is for, and stops no work.
FOR_STEP = {Remedy.FREE: "ascend_allow_reset", Remedy.RESET: "ascend_allow_reset", Remedy.REBOOT: "ascend_allow_reboot"}
ALL = ("ascend_allow_reset", "ascend_allow_reboot", EVICTION)
KEPT = ("ascend_device", INSIST, DATA_LOSS, "ascend_assume_idle")


def given(host: Host) -> list[str]:
    return [name for name in ALL if getattr(host.settings, name)]


def lacking_to_evict(host: Host, found: Occupancy) -> list[str]:
    needs = [EVICTION] if found.work else []
    if eviction.describe_data_loss(found.work):
        needs.append(DATA_LOSS)
    return [name for name in needs if not getattr(host.settings, name)]


def command(host: Host, node: str, *further: str) -> str:
    """This run again, with these opt-ins too."""
    settings = host.settings
    kept = {name: getattr(settings, name) for name in KEPT}
    variables = {name: value for name, value in kept.items() if value} | dict.fromkeys([*given(host), *further], True)
    return commands.playbook("repair", ascend_node=node, **variables)


def after_swap(node: str) -> str:
    return commands.playbook("repair", ascend_node=node, ascend_allow_reset=True)
