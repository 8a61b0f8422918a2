"""Take the handler and the runtime's files off a node, unless something uses them."""

from __future__ import annotations

from collections.abc import Collection

from ...module_utils._base.errors import short_list
from ...module_utils._chips.ids import forget_chips
from ...module_utils._chips.usage import Activity
from ...module_utils._driver.state import Mode
from ...module_utils._runtime import install as runtime_install
from ...module_utils._runtime import state as runtime_state
from .._core.host import Host
from .._core.problems import Problems
from .._domains.interface import Departure
from .._engine import engines
from .._kube import resources
from .._kube.client import is_ours
from .._usage import activity
from .._usage.outside import Outside


def users(departure: Departure, now: Activity, handler_name: str, ignored: Collection[str] = ()) -> list[str]:
    """The Pods and processes that use the chips or the handler, and would not end with the node's label."""
    node, excused = departure.node, {pod["metadata"]["uid"] for pod in departure.leaving}
    # While the handler is the default, Pods with no class run under the runtime too. One that took runc over stays.
    binary = None if node.containerd and node.containerd.taken_over else node.runtime.binary
    found = [
        resources.title(pod)
        for pod in departure.pods
        if resources.wants_chips(pod) and pod["metadata"]["uid"] not in excused
    ]
    found += [
        f"{box.namespace}/{box.name}"
        for box in now.sandboxes
        if (box.handler == handler_name or box.binary == binary) and box.uid not in excused
    ]
    found += [
        f"the container {entry.name}"
        for entry in now.containers
        if entry.runtime == handler_name or (node.driver.mode.is_ours and entry.chips and entry.id not in ignored)
    ]
    for holder in now.holders:
        # The vendor's uninstaller also minds a process that holds only the manager's device.
        if holder.pod_uid not in excused and (holder.chips or node.driver.mode == Mode.OS_MANAGED):
            pod = activity.pod_of(holder, departure.pods)
            found.append(resources.title(pod) if pod else str(holder))
    return list(dict.fromkeys(found))


def check(host: Host, departure: Departure, problems: Problems) -> None:
    now = activity.of(host)
    if found := users(departure, now, host.settings.ascend_runtime_class, Outside.of(host.settings, now).ignored_ids):
        problems.add(f"The chips or the handler are in use by {short_list(found)}.", "Let that end, and run again.")
    # Docker would name the same containers again.
    if (engine := engines.of(host, departure.node)) and not (found and departure.node.docker):
        engine.rehearse(present=False)


def remove(host: Host, departure: Departure) -> None:
    node = departure.node
    if engine := engines.of(host, node):
        engine.take_out()
    if runtime_state.RECORD.name in node.records:
        if not host.check_mode:
            host.run(
                runtime_install.remove,
                host.settings.ascend_runtime_class,
                any(map(is_ours, departure.leaving)),
                node.choice.engine,
            )
        host.show_change(node.runtime.folder, node.runtime.version, "")
    if node.known_addresses:
        if not host.check_mode:
            host.run(forget_chips)
        host.show_change("PCI devices that verify expects", "\n".join(node.known_addresses), "")
