"""containerd behind the node's engine interface."""

from __future__ import annotations

import gzip
import shutil

from ..._base.errors import AscendError
from ..._system import process
from .. import cri
from ..grpc import NoAnswer
from ..interface import IMPORT_SECONDS, Engine, EngineReading
from ..pins import Owner, Pins
from ..workloads import Workloads
from . import daemon, pins


def _as_plain_tar(path: str) -> str:
    """Unpack a compressed archive, since older releases of ctr read only plain ones. Return the plain one's path."""
    if path.endswith(".tar"):
        return path
    with gzip.open(path) as packed, open(f"{path}.tar", "wb") as plain:
        shutil.copyfileobj(packed, plain)
    return f"{path}.tar"


class ContainerdEngine(Engine):
    name = "containerd"
    title = "containerd"
    served_check = "containerd.handler"

    def read(self, handler: str) -> EngineReading:
        from .reading import ContainerdReading

        return ContainerdReading(handler)

    def has_unfinished_change(self) -> bool:
        from .journal import JOURNAL

        return JOURNAL.find() is not None

    def workloads(self) -> Workloads | None:
        try:
            socket = daemon.find().socket
            return Workloads(cri.sandboxes(socket), cri.pods_of_containers(socket))
        except (AscendError, NoAnswer):
            return None

    def refuse_removal(self, folder: str, handler: str, is_chosen: bool) -> None:
        from .removal import refuse_while_in_use

        if is_chosen:
            refuse_while_in_use(folder, handler)

    def image_ids(self, names: list[str]) -> dict[str, str]:
        socket = daemon.find().socket
        return {name: cri.image_id(socket, name) for name in names}

    def import_archive(self, path: str, owner: Owner, names: list[str]) -> None:
        running = daemon.find()
        process.must_run([*running.ctr, "images", "import", _as_plain_tar(path)], IMPORT_SECONDS)
        pins.restore(running)
        pins.pin(running, owner, names)

    def pins(self, owner: Owner, names: list[str]) -> Pins:
        return pins.read(daemon.find(), owner, names)

    def repin(self, owner: Owner, due: Pins) -> None:
        pins.repin(owner, due)

    def unpin_all(self, owner: Owner, is_chosen: bool) -> None:
        pins.unpin_all(owner, is_chosen)
