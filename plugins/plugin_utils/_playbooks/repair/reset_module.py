"""The module npu_reset. It knows only what the node does, and neither cordons nor evicts."""

from __future__ import annotations

from ....module_utils._base import chip_names, commands
from ....module_utils._base.errors import AscendError, Code, short_list
from ....module_utils._chips import reset
from ....module_utils._chips.in_use import Use, judge
from ....module_utils._node.device_facts import DeviceFacts, device_facts
from ....module_utils._vendor.smi import DEFAULT_TIMEOUT
from ..._chips.lookup import device_query, node_query
from ..._chips.usage.device_ids import GPU
from ..._chips.usage.questions import question
from ..._core.host import Host
from ..._data import Json


def _chip(text: str, facts: DeviceFacts) -> int:
    """Return the physical id of the one chip that the user means."""
    if facts.smi_error:
        fix = "Run again later." if facts.is_booting else "If it hangs, reboot the node."
        raise AscendError(f"No chip can be reset: {facts.smi_error}", fix)
    devices = [device for device in device_query.resolve(text, facts).devices if device.kind != GPU]
    cards = {chip.npu_id for chip in facts.usage.chips if chip.physical_id in [device.number for device in devices]}
    if not devices or len(cards) > 1:
        raise AscendError(f"{text} is not one chip of this node.", "Name one, by its physical id or as CARD:CHIP.")
    return devices[0].number


def run(host: Host, options: Json) -> Json:
    text = options["device"].strip()
    if device_query.means_unhealthy(text):
        raise AscendError("npu_reset takes one named chip.", "The repair playbook finds the unhealthy ones.")
    device_query.check_form(text)
    if options["timeout"] < 1:
        raise AscendError(f"timeout is {options['timeout']}.", "Give a number of seconds above 0.")
    facts = node_query.ask_with_device_facts(host, DEFAULT_TIMEOUT).of(device_facts)
    plan = host.run(reset.plan_reset, _chip(text, facts))
    if others := {device.number for device in device_query.resolve(text, facts).devices} - set(plan.chips):
        raise AscendError(
            f"{text} also means {chip_names.several(others)}, which this reset would not reach.", "Name one chip."
        )
    asked = question(host, plan.chips)
    found = judge(facts.usage, asked)
    if found.use != Use.IDLE:
        named = chip_names.inferred(chip_names.several(plan.chips), facts.usage.ids_certain)
        evict = f" {commands.playbook('repair', ascend_node=host.target)} can evict the Pods." if found.pods else ""
        raise AscendError(
            f"The reset would take down {named}, since {plan.why}. That is in use by {short_list(found.names)}.",
            found.fix + (evict if host.settings.ascend_kubernetes else ""),
            code=Code.CHIPS_BUSY,
        )
    chips = plan.chips
    if not host.check_mode:
        done = host.run(reset.reset, plan, options["timeout"], asked)
        chips = done.chips
        if done.network_faults:
            host.changed = True
            raise AscendError(
                f"Not every chip took its network settings back: {short_list(done.network_faults)}.",
                "See /var/log/hccn_tool/hccn_config.log.",
                "The chips are reset.",
            )
    host.show_change(chip_names.inferred(chip_names.several(chips), facts.usage.ids_certain), "", "reset")
    return {"chips": chips, "scope": plan.scope}
