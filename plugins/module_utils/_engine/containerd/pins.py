"""Pin images in containerd, with the label that its CRI plugin reports to the kubelet."""

from __future__ import annotations

from ..._base.errors import AscendError, Impact
from ..._system import process
from .. import grpc
from ..grpc import Message, NoAnswer
from ..pins import Owner, PinRecord, Pins, record_of
from . import daemon as containerd_daemon
from .daemon import NAMESPACE, Daemon

LABEL, PINNED = "io.cri-containerd.pinned", "pinned"
# Field numbers from containerd's images.proto.
GET_REQUEST_NAME = 1
GET_RESPONSE_IMAGE = 1
IMAGE_LABELS = 2


def _labels(daemon: Daemon, name: str) -> dict[str, str] | None:
    """Return the image's labels, or None if containerd has no image of that name."""
    request = grpc.field(GET_REQUEST_NAME, name.encode())
    try:
        answer = grpc.call(daemon.socket, "/containerd.services.images.v1.Images/Get", request, namespace=NAMESPACE)
    except NoAnswer:
        return None
    return Message(answer).one(GET_RESPONSE_IMAGE).mapping(IMAGE_LABELS)


def _repository(name: str) -> str:
    return name.rpartition(":")[0]


def read(daemon: Daemon, owner: Owner, names: list[str]) -> Pins:
    """Find the wanted images that have no pin, and our pins on tags that another has replaced."""
    found = {name: _labels(daemon, name) for name in names}
    present = {name: labels for name, labels in found.items() if labels is not None}
    repositories = {_repository(name) for name in present}
    ours = record_of(owner).load().images
    return Pins(
        unpinned=[name for name, labels in present.items() if labels.get(LABEL) != PINNED],
        replaced=[name for name in ours if name not in names and _repository(name) in repositories],
    )


def _set_label(daemon: Daemon, name: str, value: str) -> None:
    """Set the image's pin label, and read it back. An empty value takes the label off."""
    process.must_run([*daemon.ctr, "images", "label", name, f"{LABEL}={value}"])
    if (_labels(daemon, name) or {}).get(LABEL, "") != value:
        raise AscendError(
            f"ctr succeeded, but the pin of {name} has not changed.", "See containerd's log.", Impact.UNKNOWN
        )


def _unpin(daemon: Daemon, owner: Owner, names: list[str]) -> None:
    record = record_of(owner)
    present = process.must_run([*daemon.ctr, "images", "list", "--quiet"]).split() if names else []
    for name in names:
        if name in present:
            _set_label(daemon, name, "")
    kept = [name for name in record.load().images if name not in names]
    record.save(PinRecord(kept) if kept else None)


def pin(daemon: Daemon, owner: Owner, names: list[str]) -> None:
    """Pin these images. One that someone else has pinned stays theirs."""
    record = record_of(owner)
    for name in read(daemon, owner, names).unpinned:
        record.save(PinRecord(sorted({*record.load().images, name})))
        _set_label(daemon, name, PINNED)


def restore(daemon: Daemon) -> None:
    """Put our pins back after an import, which may replace the labels of every image in its archive."""
    for owner in Owner:
        pin(daemon, owner, record_of(owner).load().images)


def repin(owner: Owner, due: Pins) -> None:
    daemon = containerd_daemon.find()
    pin(daemon, owner, due.unpinned)
    _unpin(daemon, owner, due.replaced)


def unpin_all(owner: Owner, is_chosen: bool) -> None:
    """Take our pins off, and leave the images. A node that has moved to another engine may have no containerd to ask."""
    record = record_of(owner)
    try:
        daemon = containerd_daemon.find()
    except AscendError:
        if is_chosen:
            raise
        record.save(None)
    else:
        _unpin(daemon, owner, record.load().images)
