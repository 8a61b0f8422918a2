"""Device plugins look for the kubelet's pod-resources socket in its usual place, though it follows --root-dir."""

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
    """The kubelet's own folder, if the usual place does not lead to it."""
    pid = kubelet.find_pid()
    root = procfs.option(procfs.arguments(pid), "--root-dir") if pid else ""
    folder = os.path.join(procfs.link(f"{procfs.PROC}/{pid}/cwd"), root, "pod-resources")
    if not root or not os.path.isdir(folder) or (os.path.exists(USUAL) and os.path.samefile(USUAL, folder)):
        return ""
    return os.path.normpath(folder)


@changes()
def link() -> None:
    """One link serves every plugin, ours or not, however the nodes' roots differ."""
    target = folder_to_link()
    if not target:
        return
    # Before its root was moved, the kubelet had its socket here.
    left = [] if os.path.islink(USUAL) else files.list_folder(USUAL)
    if set(left) - {"kubelet.sock"}:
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
