"""Run the operations that the bastion asks for."""

from __future__ import annotations

import contextlib
import functools
import importlib
from typing import TYPE_CHECKING, Any, Callable

from .._base.errors import AscendError, as_ascend_error
from .._base.operation import TRAITS, Reply, Request, invoke
from .._system import lock

# Ansible sends a node only the files that it finds imported. Each is loaded when it is needed, which keeps a run short.
if TYPE_CHECKING:
    from .._cann import cann_install, cann_state  # noqa: F401
    from .._chips import held_sharing, ids, repairs, reset, sharing, usage  # noqa: F401
    from .._driver import (
        dkms,  # noqa: F401
        driver_install,  # noqa: F401
        mcu,  # noqa: F401
    )
    from .._engine import images, pod_resources  # noqa: F401
    from .._engine.containerd import change  # noqa: F401
    from .._engine.docker import change as docker_change  # noqa: F401
    from .._engine.docker import probe  # noqa: F401
    from .._kae import kae_operations  # noqa: F401
    from .._network import (  # noqa: F401
        port_change,
        ports,
        traffic,
    )
    from .._runtime import (
        chip_wait,  # noqa: F401
        runtime_install,  # noqa: F401
    )
    from .._vendor import chip_start  # noqa: F401
    from . import (  # noqa: F401
        acceptance,
        device_facts,
        evidence,
        inspection,
        pending_work,
        samples,
        standalone,
        upgrade_record,
        verification,
    )


def _find(name: str) -> Callable[..., Any]:
    module, _colon, attribute = name.partition(":")
    function: Callable[..., Any] = getattr(
        importlib.import_module(f"..{module}", __name__.rpartition(".")[0]), attribute
    )
    if function not in TRAITS:
        raise AscendError(f"{name} is no operation.", "Please report this as a bug.")
    return function


def _perform(request: Request, check_mode: bool) -> Any:
    function = _find(request.operation)
    traits, work = TRAITS[function], functools.partial(invoke, function, request.arguments)
    if traits.changes_node and check_mode:
        raise AscendError(f"{request.operation} is no operation for check mode.", "Please report this as a bug.")
    if traits.changes_node and request.ticket:
        from . import started

        started.start(work, request.ticket)
        return None
    if traits.changes_node:
        return lock.run_detached(work)
    with lock.locked(shared=True) if traits.waits_for_changes else contextlib.nullcontext():
        return work()


def perform(requests: list[Request], check_mode: bool) -> list[Reply]:
    """Run the requests in order, and return a reply for each. One that fails does not stop the others."""
    replies = []
    for request in requests:
        try:
            replies.append(Reply(_perform(request, check_mode)))
        except (AscendError, OSError) as error:
            replies.append(Reply(problem=as_ascend_error(error).as_problem()))
    return replies
