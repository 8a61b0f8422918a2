"""What the bastion asks of a container engine. Each engine's folder implements it, and `engines` lists them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

from ...module_utils._engine.wanted import WantedHandler
from ...module_utils._node.inspection import Inspection
from ...module_utils._system.process import CommandResult
from .._core.host import Host

# An operation that runs one container. It takes the options of `docker run`, an image, a script and a timeout.
RunContainer = Callable[[list[str], str, str, int], CommandResult]


def wanted_handler(host: Host, node: Inspection, present: bool = True) -> WantedHandler:
    """Describe the handler that the host's variables ask for."""
    settings = host.settings
    is_default = present and settings.npu_runtime_default
    return WantedHandler(settings.ascend_runtime_class, node.runtime.binary, is_default, present)


class EngineManager(ABC):
    """It adds the runtime's handler to one kind of engine, and removes it. It keeps no state."""

    # Both as in the node's `Engine`.
    name: str
    served_check: str
    # True if Pods get the runtime through the RuntimeClass, and False if it must be the engine's default.
    uses_runtime_class: bool
    # Where npu-exporter finds both containerd and the CRI unless the node says otherwise. Empty if there is no such place.
    usual_socket = ""

    @abstractmethod
    def is_converged(self, host: Host, node: Inspection) -> bool:
        """Tell from the inspection alone whether the handler is as wanted, in the config and in the daemon."""

    @abstractmethod
    def plan(self, host: Host, node: Inspection) -> None:
        """Try the change without making it, and raise what would stop `converge`."""

    @abstractmethod
    def converge(self, host: Host, node: Inspection) -> None:
        """Add the handler, and make the daemon serve it."""

    @abstractmethod
    def plan_removal(self, host: Host, node: Inspection, has_users: bool) -> None:
        """Raise what would stop `remove`. If the handler `has_users`, the caller has named them already."""

    @abstractmethod
    def remove(self, host: Host, node: Inspection) -> None:
        """Take out the handler that we added."""

    def has_taken_over_runc(self, node: Inspection) -> bool:
        """Return True if someone has pointed the engine's own runc handler at the vendor's runtime."""
        return False

    def container_runner(self) -> RunContainer | None:
        """Return the operation that runs the probe on a host with no cluster, or None if the engine has none."""
        return None
