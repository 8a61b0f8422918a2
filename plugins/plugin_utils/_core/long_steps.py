"""Let the long steps of many nodes overlap, however few forks Ansible has.

A task that waits for a build holds a fork, and so keeps other hosts from starting theirs. Where forks are short, `run`
therefore only starts the step on the node, and raises Paused. The task ends, and its playbook runs it again when every
host has had a fork. That task first calls `collect`, and then takes up the host's work from the top.
"""

from __future__ import annotations

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils._base import wire
from ...module_utils._base.errors import AscendError
from ...module_utils._node import started
from .._data import Json
from .calls import P, R, call
from .host import Host
from .store import Slot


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
    # By name, the results of the steps that have been collected.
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


def run(host: Host, name: str, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    """Run a change that takes minutes, or start it and raise Paused.

    `name` is a phrase such as "the install of driver 25.2.0". A step of that name which has been collected does not
    run again, so a change that did not help is not repeated in each round.
    """
    steps = _steps(host)
    if name in steps.results:
        result: R = wire.load_as(function.__annotations__["return"], function, steps.results[name])
        return result
    if not host.may_pause:
        return host.run(function, *args, **kwargs)
    ticket = uuid.uuid4().hex
    host.ask([replace(call(function, *args, **kwargs), ticket=ticket)]).of(function)
    STEPS.put(host.store, replace(steps, name=name, ticket=ticket), host.name)
    raise Paused


def is_started(host: Host) -> bool:
    """Return whether an earlier round has started a step that is not collected yet."""
    return bool(_steps(host).name)


def collect(host: Host) -> Any:
    """Wait for the step that an earlier round has started, if any. Return its result as JSON, or raise its error."""
    steps = _steps(host)
    if not steps.name:
        return None
    host.say(f"waiting for {steps.name}")
    try:
        result = host.run(started.collect, steps.ticket)
    except AscendError:
        STEPS.put(host.store, Steps(results=steps.results), host.name)
        raise
    STEPS.put(host.store, Steps(results=steps.results | {steps.name: result}), host.name)
    return result
