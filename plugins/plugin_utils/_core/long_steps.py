"""Let the long steps of many nodes overlap, however few forks Ansible has.

A task that waits for a build holds a fork, and so keeps other hosts from starting theirs. Where forks are short, `run`
therefore only starts the step on the node, and raises Paused. The task ends, and its playbook runs it again when every
host has had a fork. That task first calls `collect`, and then takes up the host's work from the top.
"""

from __future__ import annotations

import contextlib
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils._base import wire
from ...module_utils._base.errors import AscendError, Impact, NodeUnusable
from ...module_utils._chips.usage import boot_id
from ...module_utils._node import started
from .._data import Json
from .calls import P, R, call
from .host import Host
from .store import Slot
from .waiting import wait_with_progress

REBOOT_SECONDS = 1800


class Paused(Exception):
    """The host's work goes on in the playbook's next round."""

    def task_result(self) -> Json:
        """Return what tells the playbook to run that round."""
        return {"goes_on": True}


@dataclass
class Steps:
    # The step that has been started and not yet collected.
    name: str = ""
    ticket: str = ""
    # If that step is a reboot: the id of the boot that it ends, and when the node must be back.
    old_boot: str = ""
    deadline: float = 0
    # By name, the results of the steps that have ended.
    results: dict[str, Any] = field(default_factory=dict)


# By host. Lasts until its next plan or claim.
STEPS = Slot("long-steps", Steps)


def _steps(host: Host) -> Steps:
    return STEPS.get(host.store, host.name) or Steps()


def forget(host: Host) -> None:
    STEPS.forget(host.store, host.name)


def are_forks_short(host: Host, wanted: int) -> bool:
    """Return whether Ansible has fewer forks than the hosts that are `wanted` at once."""
    forks = host.variable("ansible_forks")
    return bool(forks) and forks < wanted


def prepare_pause(host: Host) -> None:
    """Keep the node's claim, if the task has it. A host that stores its own claim cannot write it during a long step."""
    if host.keep_claim:
        host.keep_claim()


def run(host: Host, name: str, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    """Run a change that takes minutes, or start it and raise Paused.

    `name` is a phrase such as "the install of driver 25.2.0". A step of that name which has ended does not
    run again, so a change that did not help is not repeated in each round.
    """
    steps = _steps(host)
    if name in steps.results:
        result: R = wire.load_as(function.__annotations__["return"], function, steps.results[name])
        return result
    if not host.may_pause:
        result = host.run(function, *args, **kwargs)
        STEPS.put(host.store, replace(steps, results=steps.results | {name: wire.dump(result)}), host.name)
        return result
    prepare_pause(host)
    ticket = uuid.uuid4().hex
    host.ask([replace(call(function, *args, **kwargs), ticket=ticket)]).of(function)
    STEPS.put(host.store, replace(steps, name=name, ticket=ticket), host.name)
    raise Paused


def reboot(host: Host, old_boot: str) -> None:
    """Reboot the node and wait for it, or start the reboot and raise Paused. For that, `prepare_pause` must come first."""
    host.reboot(waits=not host.may_pause)
    if host.may_pause:
        steps = replace(_steps(host), name="the reboot", old_boot=old_boot, deadline=time.time() + REBOOT_SECONDS)
        STEPS.put(host.store, steps, host.name)
        raise Paused


def await_reboot(host: Host) -> bool:
    """Wait for a reboot that an earlier round has started, if any. Return False if the node is not back in time."""
    steps = _steps(host)

    def is_back() -> bool:
        with contextlib.suppress(AscendError, NodeUnusable):
            return host.run(boot_id) != steps.old_boot
        return False

    return not steps.old_boot or wait_with_progress(host.say, steps.name, is_back, steps.deadline - time.time())


def _result(host: Host, steps: Steps) -> Any:
    if steps.ticket:
        host.say(f"waiting for {steps.name}")
        return host.run(started.collect, steps.ticket)
    if not await_reboot(host):
        raise AscendError(
            f"The node did not come back from its reboot within {REBOOT_SECONDS} s.",
            "Look at its console.",
            Impact.UNKNOWN,
        )
    return None


def is_started(host: Host) -> bool:
    """Return whether an earlier round has started a step that is not collected yet."""
    return bool(_steps(host).name)


def collect(host: Host) -> Any:
    """Wait for the step that an earlier round has started, if any. Return its result as JSON, or raise its error."""
    steps = _steps(host)
    if not steps.name:
        return None
    try:
        result = _result(host, steps)
    except AscendError:
        STEPS.put(host.store, Steps(results=steps.results), host.name)
        raise
    STEPS.put(host.store, Steps(results=steps.results | {steps.name: result}), host.name)
    return result
