"""Link the kubelet's pod-resources folder to its usual path. It follows --root-dir, and device plugins do not."""

from __future__ import annotations

import os
from dataclasses import dataclass

from .._base.errors import AscendError
from .._base.operation import changes
from .._system import files, procfs, records
from .._system.records import Record
from . import kubelet

USUAL = "/var/lib/kubelet/pod-resources"


@dataclass(frozen=True)
class Link:
    target: str


LINK = Record("pod-resources", Link)


def folder_to_link() -> str:
    """Return the kubelet's own folder if the usual path does not lead to it, or else the empty string."""
    pid = kubelet.find_pid()
    root = procfs.option(procfs.arguments(pid), "--root-dir") if pid else ""
    folder = os.path.join(procfs.link(f"{procfs.PROC}/{pid}/cwd"), root, "pod-resources")
    if not root or not os.path.isdir(folder) or (os.path.exists(USUAL) and os.path.samefile(USUAL, folder)):
        return ""
    return os.path.normpath(folder)


@changes()
def link() -> None:
    """Link the usual path to the kubelet's folder. One link serves every plugin, however the nodes' roots differ."""
    target = folder_to_link()
    if not target:
        return
    # Before its root was moved, the kubelet had its socket here.
    leftovers = [] if os.path.islink(USUAL) else files.list_folder(USUAL)
    if set(leftovers) - {"kubelet.sock"}:
        raise AscendError(f"{USUAL} holds other files, and the kubelet has its own in {target}.", "Move them away.")
    LINK.save(Link(target))
    files.remove(USUAL)
    files.make_folder(os.path.dirname(USUAL))
    os.symlink(target, USUAL)


@changes()
def unlink() -> None:
    ours = LINK.find()
    if ours and procfs.link(USUAL) == ours.target:
        os.unlink(USUAL)
    LINK.save(None)
    records.remove_empty_folders()
