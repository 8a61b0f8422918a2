"""Take the handler and the runtime's files off a node, unless something uses them."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._base.errors import AscendError, Code, short_list
from ....module_utils._chips.ids import forget_chips
from ....module_utils._chips.in_use import Question, Use
from ....module_utils._chips.usage import Usage
from ....module_utils._driver.driver_state import Mode
from ....module_utils._runtime import runtime_install, runtime_state
from ..._chips.usage.questions import question, usage_of
from ..._claims import occupancy
from ..._core.host import Host
from ..._core.problems import Problems
from ..._engine import engines
from ..._kube import resources
from ..._kube.client import is_ours
from ..shared.interface import RemovalContext


def users(context: RemovalContext, usage: Usage, asked: Question, handler_name: str) -> tuple[list[str], str]:
    """Name what uses the chips or the handler, and would not end with the node's label. Also return the fix."""
    node, leaving = context.node, {pod["metadata"]["uid"] for pod in context.leaving}
    staying = replace(
        usage,
        holders=[holder for holder in usage.holders if holder.pod_uid not in leaving],
        sandboxes=[box for box in usage.sandboxes if box.uid not in leaving],
        manager_containers=[entry for entry in usage.manager_containers if entry.pod_uid not in leaving],
    )
    pods = None if context.pods is None else [pod for pod in context.pods if pod["metadata"]["uid"] not in leaving]
    found = occupancy.of(asked, staying, pods)
    names = [*map(resources.title, found.work), *found.outside.names, *map(str, found.outside.monitors)]
    names += [f"the container {entry.name}" for entry in found.outside.manager_containers]
    if asked.unloads_driver:
        # Nothing pauses the DaemonSets that stay.
        holding = {holder.pod_uid for holder in staying.holders}
        names += [resources.title(pod) for pod in found.daemons if pod["metadata"]["uid"] in holding]
    # While the handler is the default, Pods with no class run under the runtime too. If runc was taken over, all Pods do, and that stays.
    engine = engines.of_node(node)
    binary = None if engine and engine.has_taken_over_runc(node) else node.runtime.binary
    names += [
        f"{box.namespace}/{box.name}"
        for box in staying.sandboxes
        if box.handler == handler_name or box.binary == binary
    ]
    names += [f"the container {entry.name}" for entry in usage.containers if entry.runtime == handler_name]
    fix = found.outside.fix if found.use == Use.UNKNOWN else "Wait until that has ended."
    return list(dict.fromkeys(names)), fix


def _users_now(host: Host, context: RemovalContext) -> tuple[list[str], str]:
    # The vendor's uninstaller also refuses to run beside a process that holds only the manager's device.
    uninstalls = context.node.driver.mode == Mode.OS_MANAGED
    asked = question(host, unloads_driver=uninstalls, runs_installer=uninstalls)
    return users(context, usage_of(host), asked, host.settings.ascend_runtime_class)


def check(host: Host, context: RemovalContext, problems: Problems) -> None:
    found, fix = _users_now(host, context)
    if found:
        problems.add(f"The chips or the handler are in use by {short_list(found)}.", f"{fix} Then run again.")
    if engine := engines.of_node(context.node):
        engine.plan_removal(host, context.node, has_users=bool(found))


def remove(host: Host, context: RemovalContext) -> None:
    node = context.node
    # Minutes may have passed since `check`, while the DaemonSets' Pods ended.
    if not host.check_mode:
        found, fix = _users_now(host, context)
        if found:
            raise AscendError(f"The chips have just been given to {short_list(found)}.", fix, code=Code.CHIPS_BUSY)
    if engine := engines.of_node(node):
        engine.remove(host, node)
    if runtime_state.RECORD.name in node.records:
        if not host.check_mode:
            host.run(
                runtime_install.remove,
                host.settings.ascend_runtime_class,
                any(map(is_ours, context.leaving)),
                node.engine.name,
            )
        host.show_change(node.runtime.folder, node.runtime.version, "")
    if node.known_addresses:
        if not host.check_mode:
            host.run(forget_chips)
        host.show_change("PCI devices that verify expects", "\n".join(node.known_addresses), "")
