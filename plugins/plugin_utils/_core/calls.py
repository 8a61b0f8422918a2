"""Operations for a node, with their arguments and their answers."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

from ...module_utils._base import wire
from ...module_utils._base.operation import TRAITS, Reply, Request, name_of

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True)
class Call:
    """An operation with its arguments, ready to be sent to a node."""

    function: Callable[..., Any]
    arguments: dict[str, Any]
    # Set only by long_steps.py.
    ticket: str = ""

    @property
    def request(self) -> Request:
        return Request(name_of(self.function), wire.dump(self.arguments), self.ticket)

    @property
    def is_secret(self) -> bool:
        return TRAITS[self.function].is_secret


def call(function: Callable[P, Any], /, *args: P.args, **kwargs: P.kwargs) -> Call:
    return Call(function, inspect.signature(function).bind(*args, **kwargs).arguments)


@dataclass(frozen=True)
class Answers:
    """The replies of one round trip, by operation."""

    replies: dict[Callable[..., Any], Reply]

    def of(self, function: Callable[..., R]) -> R:
        """Return that operation's result, or raise its error."""
        reply = self.replies[function]
        if reply.problem:
            raise reply.problem.as_error()
        result: R = wire.load_as(function.__annotations__["return"], function, reply.value)
        return result
