"""What the code on a node asks of a container engine. Each engine's folder implements it, and `choice` lists them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from .._base.check import Check
from .._base.errors import Problem
from .pins import Owner, Pins
from .workloads import Workloads

# In place of an engine's name, for a node on which we configure none.
NO_ENGINE = "none"
# In place of an image's id that cannot be compared with an archive's.
PRESENT = "present"
IMPORT_SECONDS = 1800
FILES_KEPT = "The runtime's files were left in place."


@dataclass(frozen=True)
class EngineState:
    """What an inspection tells the bastion about the node's engine."""

    name: str
    # The engine's own state as JSON, which only its folder on the bastion reads. None if it could not be read.
    details: dict[str, Any] | None = None
    problem: Problem | None = None
    has_unfinished_change: bool = False
    # Those of `EngineReading.sockets`. None if the engine could not be read.
    sockets: list[str] | None = None


@dataclass(frozen=True)
class RuntimeCaller:
    """How the engine starts ascend-docker-runtime."""

    # The process whose environment the runtime inherits.
    pid: int | None
    # The programs of the engine's handlers, and the folder of its OCI bundles.
    binaries: list[str]
    bundles: str


class EngineReading(ABC):
    """What an engine's config and its daemon say about one handler."""

    # The engine's own dataclass, which becomes `EngineState.details`.
    state: Any
    version: str
    caller: RuntimeCaller

    @abstractmethod
    def checks(self, binary: str, has_cluster: bool) -> list[Check]:
        """Check that the daemon serves the handler with this binary, and that it will after a restart."""

    @abstractmethod
    def handler_settings(self) -> Any:
        """Return the handler's settings in the running daemon. If they change, the node is probed again."""

    @abstractmethod
    def ascend_handlers(self) -> list[str]:
        """List the handlers that run the vendor's runtime. The empty name stands for the default handler."""

    @abstractmethod
    def sockets(self) -> tuple[str, str]:
        """Return the sockets of the containerd that runs the Pods and of the kubelet's CRI. Each is empty if not known."""


class Engine(ABC):
    """Every engine is loaded on every node, since any of them may run containers beside the one that we configure."""

    # As in npu_runtime_engine. The ids of its checks start with it.
    name: str
    # As in messages, and in `kubelet.ENGINES_BY_SOCKET`.
    title: str
    # The id of the check that its daemon serves the handler.
    served_check: str

    @abstractmethod
    def read(self, handler: str) -> EngineReading:
        """Read the config and ask the daemon. Raise AscendError unless it is healthy.

        Import the reading's code inside this method: a node compiles each file that it loads, in every run.
        """

    @abstractmethod
    def workloads(self) -> Workloads | None:
        """List its Pods and containers. Return None if it does not answer."""

    @abstractmethod
    def refuse_removal(self, folder: str, handler: str, is_chosen: bool) -> None:
        """Raise if it still needs the runtime in this folder. Only the chosen engine must answer."""

    @abstractmethod
    def image_ids(self, names: list[str]) -> dict[str, str]:
        """Return each image's id, or the empty string for one that it does not have."""

    @abstractmethod
    def import_archive(self, path: str, owner: Owner, names: list[str]) -> None:
        """Import an image archive, and pin the images of these names if the engine can."""

    # An engine that cannot pin images needs none of the next three.

    def pins(self, owner: Owner, names: list[str]) -> Pins:
        """Find the pins that are missing or outdated."""
        return Pins()

    def repin(self, owner: Owner, due: Pins) -> None:
        """Make the changes that `pins` found."""
        return

    def unpin_all(self, owner: Owner, is_chosen: bool) -> None:
        """Take our pins off. Only the chosen engine must answer."""
        return

    def has_unfinished_change(self) -> bool:
        """Return True if a killed run left its edit of the config unfinished."""
        return False

    def claims_stopped_kubelet(self) -> bool:
        """Return True if it, and not the usual engine, is known to be that of a kubelet which is down."""
        return False

    # The rest is for an engine that also runs containers outside Kubernetes.

    def can_serve_standalone(self) -> bool:
        """Return True if it is installed, and can be the engine of a host that has no cluster."""
        return False

    def may_have_own_containers(self) -> bool:
        """Return True if it may run containers outside Kubernetes now. It is asked when `workloads` has no answer."""
        return False

    def is_starting(self) -> bool:
        """Return True if it is about to start, and with it the containers that have a restart policy."""
        return False

    def boot_units(self) -> list[str]:
        """List the systemd units that start such containers at boot, and so must wait for the chips."""
        return []
