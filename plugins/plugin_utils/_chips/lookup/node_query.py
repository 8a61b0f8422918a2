"""Find a node's host in the inventory, and ask it about its devices. The node may be down."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ....module_utils._base.errors import AscendError, NodeUnusable
from ....module_utils._chips.ids import QUICK_SECONDS
from ....module_utils._node.device_facts import DeviceFacts, device_facts
from ....module_utils._vendor import chip_start
from ..._core.calls import Answers, Call, call
from ..._core.host import Host
from ..._core.store import Slot
from ..._data import Json
from ..._kube import nodes


def inventory_host(host: Host, names: list[str]) -> str:
    """Return the host that has one of these names or addresses, or the empty string."""
    wanted = {name.lower() for name in names}
    hosts = host.group("all")
    by_name = next((name for name in hosts if name.lower() in wanted), "")
    by_variable = (name for name in hosts if wanted & {alias.lower() for alias in host.aliases_of(name)})
    by_first_label = (name for name in hosts if name.lower().partition(".")[0] in wanted)
    return by_name or next(by_variable, "") or next(by_first_label, "")


def names_of(node: Json) -> list[str]:
    return [nodes.name_of(node), *nodes.addresses(node)]


@dataclass(frozen=True)
class NodeReply:
    """A node's facts, or the error that explains why there are none."""

    facts: DeviceFacts | None = None
    error: str = ""


# By host. Lasts until that node is asked again.
NODE_REPLIES = Slot("device-facts", NodeReply)


def ask_with_device_facts(host: Host, timeout: int = QUICK_SECONDS, first: Sequence[Call] = ()) -> Answers:
    """Run the `first` calls and then `device_facts`, in one round trip. If chips are still booting, wait and ask again."""
    # A short wait ends the run sooner. It must not make a chip that is still booting count as failed.
    boot_seconds = max(host.settings.npu_driver_chip_wait, chip_start.DEFAULT_SECONDS)
    calls = [*first, call(device_facts, timeout, boot_seconds)]
    answers = host.ask(calls)
    if not answers.of(device_facts).is_booting:
        return answers
    host.wait_for_chips()
    return host.ask(calls)


def ask(host: Host) -> NodeReply:
    """Ask the node about its devices. An error is returned in the reply, and not raised."""
    try:
        return NodeReply(ask_with_device_facts(host).of(device_facts))
    except (AscendError, NodeUnusable) as error:
        message = error.detail if isinstance(error, AscendError) else str(error)
        return NodeReply(error=" ".join(message.split())[:300])


def ask_and_keep(host: Host) -> None:
    NODE_REPLIES.put(host.store, ask(host), host.target)


def is_from(facts: DeviceFacts, node: Json) -> bool:
    """Tell whether the facts came from this Node's machine. An inventory name may belong to another."""
    identity, info = facts.identity, node["status"].get("nodeInfo", {})
    is_same_machine = identity.hostname.lower() == nodes.name_of(node) and identity.machine_id == info.get("machineID")
    return bool(identity.boot_id == info.get("bootID") or is_same_machine)
