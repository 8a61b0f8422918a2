"""Mark a function as an operation, which the bastion may run on a node with `host.run(function, ...)`.

Its arguments and its result travel as JSON, by their annotations.
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, Callable, TypeVar

from . import wire
from .errors import AscendError, Problem

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Traits:
    """How an operation must be run."""

    changes_node: bool
    # Its arguments or its result may hold a password, so Ansible must not log them, even at -vvv.
    is_secret: bool
    waits_for_changes: bool = True
    # The bastion first waits for chips that are still booting, which the operation would report as failed.
    waits_for_chips: bool = False


@dataclass(frozen=True)
class Request:
    # Such as "_driver.driver_install:flash".
    operation: str
    arguments: dict[str, Any]
    # With a ticket, a change is only started. A later request collects its result by that ticket.
    ticket: str = ""


@dataclass(frozen=True)
class Reply:
    value: Any = None
    problem: Problem | None = None


TRAITS: dict[Callable[..., Any], Traits] = {}


def _marking(traits: Traits) -> Callable[[F], F]:
    def mark(function: F) -> F:
        TRAITS[function] = traits
        return function

    return mark


def reads(secret: bool = False, urgent: bool = False, waits_for_chips: bool = False) -> Callable[[F], F]:
    """Mark an operation that changes nothing. Unless it is `urgent`, it first waits for a running change to end."""
    return _marking(
        Traits(changes_node=False, is_secret=secret, waits_for_changes=not urgent, waits_for_chips=waits_for_chips)
    )


def changes(secret: bool = False) -> Callable[[F], F]:
    """Mark an operation that changes the node.

    It runs under the node's lock, in a process that outlives the SSH link, and never in check mode.
    """
    return _marking(Traits(changes_node=True, is_secret=secret))


def name_of(function: Callable[..., Any]) -> str:
    """Return the name by which a request finds this operation on the node."""
    return f"{function.__module__.rpartition('module_utils.')[2]}:{function.__name__}"


def invoke(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """Call the function with arguments that came as JSON, and return its result as JSON."""
    annotations = function.__annotations__
    return wire.dump(
        function(**{name: wire.load_as(annotations[name], function, value) for name, value in arguments.items()})
    )


def require_root(doing: str) -> None:
    if os.geteuid():
        raise AscendError(f"{doing} needs root.", "Run this with become: true.")
