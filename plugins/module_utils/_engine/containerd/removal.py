"""Keep the runtime's files on a node while containerd still needs them."""

from __future__ import annotations

import os

from ..._base.errors import AscendError, short_list
from .. import cri
from ..interface import FILES_KEPT
from . import daemon
from .state import running_containerd


def refuse_while_in_use(folder: str, handler: str) -> None:
    handlers = running_containerd(handler).dump.handlers
    pointing = [name for name in handlers.runtimes if os.path.dirname(handlers.binary(name)) == folder]
    if pointing:
        raise AscendError(
            f"containerd's handler {short_list(pointing)} still runs the runtime in {folder}.",
            "Remove that handler first.",
            FILES_KEPT,
        )
    running = cri.sandboxes(daemon.find().socket)
    pods = [
        f"{box.namespace}/{box.name}"
        for box in running
        if box.handler == handler or os.path.dirname(box.binary) == folder
    ]
    if pods:
        raise AscendError(
            f"{short_list(pods)} still runs under the {handler} handler; without its binary the workload would be orphaned.",
            "Delete those Pods and run again.",
            FILES_KEPT,
        )
