"""Ask a running engine through its CRI socket. systemd calls containerd active even when its CRI plugin has failed."""

from __future__ import annotations

import contextlib
import json
from dataclasses import dataclass
from typing import Any

from .._system import procfs
from . import grpc
from .grpc import Message, NoAnswer

# Protobuf field numbers, as MESSAGE_FIELD. They are from the CRI's api.proto and containerd's introspection.proto.
VERSION_RESPONSE_RUNTIME_VERSION = 3
STATUS_RESPONSE_STATUS, STATUS_RESPONSE_INFO = 1, 2
RUNTIME_STATUS_CONDITIONS = 1
CONDITION_TYPE, CONDITION_STATUS = 1, 2
RUNTIME_CONFIG_LINUX = 1
LINUX_CGROUP_DRIVER = 1
IMAGE_STATUS_IMAGE = 1
IMAGE_SPEC_NAME = 1
IMAGE_ID = 1
LIST_ITEMS = 1
SANDBOX_ID, SANDBOX_METADATA, SANDBOX_STATE, SANDBOX_HANDLER = 1, 2, 3, 7
METADATA_NAME, METADATA_UID, METADATA_NAMESPACE = 1, 2, 3
CONTAINER_ID, CONTAINER_SANDBOX_ID = 1, 2
PLUGIN_TYPE, PLUGIN_ID, PLUGIN_INIT_ERROR = 1, 2, 7
ERROR_MESSAGE = 2

# Values of the CRI's enums.
SANDBOX_READY = 0
CGROUPFS = 1
# A StatusRequest with verbose set.
VERBOSE = b"\x08\x01"


@dataclass(frozen=True)
class Sandbox:
    """A running Pod, as its engine sees it."""

    namespace: str
    name: str
    uid: str
    handler: str
    # The runtime's program. For the default handler it depends on when the Pod started.
    binary: str


def _ask(socket: str, method: str, message: bytes = b"", service: str = "RuntimeService") -> Message:
    """Call a method of CRI v1, or of v1alpha2 on an older daemon."""
    try:
        return Message(grpc.call(socket, f"/runtime.v1.{service}/{method}", message))
    except NoAnswer:
        return Message(grpc.call(socket, f"/runtime.v1alpha2.{service}/{method}", message))


def live_config(socket: str) -> dict[str, Any]:
    """Return the CRI settings that the daemon runs with. Raise NoAnswer unless it is ready to run Pods."""
    answer = _ask(socket, "Status", VERBOSE)
    conditions = answer.one(STATUS_RESPONSE_STATUS).each(RUNTIME_STATUS_CONDITIONS)
    if not any(entry.text(CONDITION_TYPE) == "RuntimeReady" and entry.number(CONDITION_STATUS) for entry in conditions):
        raise NoAnswer("it reports that it is not ready")
    config: dict[str, Any] = json.loads(answer.mapping(STATUS_RESPONSE_INFO).get("config") or "{}")
    return config


def version(socket: str) -> str:
    """Return the daemon's version, such as v1.7.27 or 1.6.20~ds1, or the empty string."""
    with contextlib.suppress(NoAnswer):
        return _ask(socket, "Version").text(VERSION_RESPONSE_RUNTIME_VERSION)
    return ""


def cgroup_driver(socket: str) -> str:
    """Return the cgroup driver that containerd 2 tells a kubelet to use, or the empty string."""
    with contextlib.suppress(NoAnswer):
        linux = _ask(socket, "RuntimeConfig").each(RUNTIME_CONFIG_LINUX)
        if linux:
            return "cgroupfs" if linux[0].number(LINUX_CGROUP_DRIVER) == CGROUPFS else "systemd"
    return ""


def plugin_failure(socket: str) -> str:
    """Return why the CRI plugin did not load, or the empty string if it did or the daemon does not say."""
    with contextlib.suppress(NoAnswer):
        answer = Message(grpc.call(socket, "/containerd.services.introspection.v1.Introspection/Plugins"))
        plugins = [
            plugin
            for plugin in answer.each(LIST_ITEMS)
            if plugin.text(PLUGIN_ID) == "cri" or ".cri." in plugin.text(PLUGIN_TYPE)
        ]
        if not any(plugin.text(PLUGIN_ID) == "cri" for plugin in plugins):
            return "the CRI plugin is disabled"
        errors = (plugin.one(PLUGIN_INIT_ERROR).text(ERROR_MESSAGE) for plugin in plugins)
        return next(filter(None, errors), "")
    return ""


def image_id(socket: str, name: str) -> str:
    """Return the image's id, or the empty string if the node does not have it."""
    with contextlib.suppress(NoAnswer):
        request = grpc.field(IMAGE_STATUS_IMAGE, grpc.field(IMAGE_SPEC_NAME, name.encode()))
        return _ask(socket, "ImageStatus", request, "ImageService").one(IMAGE_STATUS_IMAGE).text(IMAGE_ID)
    return ""


def _sandboxes(socket: str) -> dict[str, Sandbox]:
    """Return the running Pods' sandboxes, by id."""
    binaries, found = procfs.shim_runtimes(), {}
    for item in _ask(socket, "ListPodSandbox").each(LIST_ITEMS):
        if item.number(SANDBOX_STATE) == SANDBOX_READY:
            metadata = item.one(SANDBOX_METADATA)
            found[item.text(SANDBOX_ID)] = Sandbox(
                namespace=metadata.text(METADATA_NAMESPACE),
                name=metadata.text(METADATA_NAME),
                uid=metadata.text(METADATA_UID),
                handler=item.text(SANDBOX_HANDLER),
                binary=binaries.get(item.text(SANDBOX_ID), ""),
            )
    return found


def sandboxes(socket: str) -> list[Sandbox]:
    return list(_sandboxes(socket).values())


def pods_of_containers(socket: str) -> dict[str, str]:
    """Map the id of each container and each sandbox to its Pod's UID."""
    boxes = _sandboxes(socket)
    of_containers = {
        item.text(CONTAINER_ID): boxes[item.text(CONTAINER_SANDBOX_ID)].uid
        for item in _ask(socket, "ListContainers").each(LIST_ITEMS)
        if item.text(CONTAINER_SANDBOX_ID) in boxes
    }
    return {**of_containers, **{key: box.uid for key, box in boxes.items()}}
