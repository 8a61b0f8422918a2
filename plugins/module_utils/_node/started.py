"""Start a change that takes long, and collect its result in a later request."""

from __future__ import annotations

import importlib
import pkgutil
from typing import Any, Callable

from .._base.operation import reads
from .._system import lock


def load_all_code() -> None:
    """Import all of our files that Ansible has sent. It deletes them when the module ends, while the change goes on."""
    root = importlib.import_module(__name__.rsplit(".", 2)[0])
    for found in pkgutil.walk_packages(root.__path__, f"{root.__name__}."):
        importlib.import_module(found.name)


def start(change: Callable[[], Any], ticket: str) -> None:
    load_all_code()
    lock.start_detached(change, ticket)


@reads()
def collect(ticket: str) -> Any:
    """Wait for the change with that ticket, and return its result or raise its error."""
    return lock.result_of(ticket)
