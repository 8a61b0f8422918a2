"""What runs a node's workloads: Kubernetes, or nothing on a host with no cluster.

Code that holds a claim asks `claim.orchestrator`, and so need not test whether there is a cluster.
"""

from __future__ import annotations

import contextlib
from typing import Protocol

from ...module_utils._base.errors import AscendError
from ...module_utils._node import standalone
from .._chips.usage import activity
from .._core.host import Host
from .._core.waiting import wait_with_progress
from .._data import Json, dig
from .._kube import eviction, nodes
from .._kube.client import NODE, POD, ApiError, Cluster
from .._kube.node_list import Nodes
from . import daemon_pause, events
from .claim_record import ClaimRecord
from .limit import Limit
from .pause_dry_run import PauseDryRun
from .placeholder import PauseGroup
from .service_record import Closure

READY_SECONDS = 900


class Orchestrator(Protocol):
    # What a claimed node is called in messages, as in "It stays cordoned."
    claimed_word: str

    def pods(self, may_lag: bool = False) -> list[Json] | None:
        """Return the node's unfinished Pods, or None if no API server knows of them."""

    def obstacle_to_reboot(self) -> str:
        """Return why the other nodes forbid a reboot now, or the empty string."""

    def obstacle_to_pause(self, daemons: list[Json], image: str) -> str:
        """Return why these DaemonSet Pods could not be stopped and brought back, or the empty string."""

    def obstacle_to_eviction(self, pods: list[Json]) -> str:
        """Return why these Pods could not all be evicted, or the empty string."""

    def evict(self, pods: list[Json], seconds: int) -> str:
        """Evict the Pods, and wait for their end. Return why some remain, or the empty string."""

    def hold_off_daemons(self, daemons: list[Json], image: str) -> None:
        """Keep the replacements of these DaemonSet Pods off the node."""

    def stop_daemons(self, daemons: list[Json]) -> list[str]:
        """Delete those of these DaemonSet Pods that are not yet ending, and return their names."""

    def resume_daemons(self, seconds: float = 0, only: PauseGroup | None = None) -> None:
        """Let the paused DaemonSets' Pods come back, and wait that long for them."""

    def hold_off_chip_daemons(self) -> None:
        """Keep the DaemonSets that request a chip off the node, which its cordon does not."""

    def admit_chip_daemons(self) -> None:
        """End that."""

    def await_return(self, host: Host, old_boot: str) -> None:
        """Wait until the node can run workloads again after a reboot."""

    def announce_claim(self, record: ClaimRecord) -> None:
        """Tell the node's other users that it has been claimed."""

    def announce_release(self, phase: str | None, record: ClaimRecord) -> None:
        """Tell them how the claim has ended."""

    def announce_closure(self, before: Closure | None, after: Closure | None) -> None:
        """Tell them that the node has been closed or opened."""


class Kubernetes:
    claimed_word = "cordoned"

    def __init__(self, cluster: Cluster, name: str) -> None:
        self.cluster = cluster
        self.name = name

    def pods(self, may_lag: bool = False) -> list[Json]:
        return activity.pods_on(self.cluster, self.name, may_lag)

    def obstacle_to_reboot(self) -> str:
        if not nodes.is_control_plane(self.cluster.get(NODE, self.name) or {}):
            return ""
        return Limit(Nodes(self.cluster).by_name, "1").obstacle_to_reboot(self.name)

    def obstacle_to_pause(self, daemons: list[Json], image: str) -> str:
        node = self.cluster.get(NODE, self.name)
        return PauseDryRun(self.cluster, image).obstacle(node, self.pods(), daemons) if node else ""

    def obstacle_to_eviction(self, pods: list[Json]) -> str:
        return eviction.describe_blockers(self.cluster, pods)

    def evict(self, pods: list[Json], seconds: int) -> str:
        return eviction.drain(self.cluster, pods, seconds)

    def hold_off_daemons(self, daemons: list[Json], image: str) -> None:
        daemon_pause.hold_off(self.cluster, self.name, daemons, image)

    def stop_daemons(self, daemons: list[Json]) -> list[str]:
        running = [pod for pod in daemons if not daemon_pause.is_ending(pod)]
        for pod in running:
            self.cluster.delete(POD, pod)
        return [pod["metadata"]["name"] for pod in running]

    def resume_daemons(self, seconds: float = 0, only: PauseGroup | None = None) -> None:
        daemon_pause.resume(self.cluster, self.name, seconds, only)

    def hold_off_chip_daemons(self) -> None:
        daemon_pause.hold_off_chip_users(self.cluster, self.name)

    def admit_chip_daemons(self) -> None:
        daemon_pause.resume(self.cluster, self.name, only=PauseGroup.UNPROVED)

    def await_return(self, host: Host, old_boot: str) -> None:
        # A staged driver holds the kubelet back until the chips have started.
        seconds = READY_SECONDS + host.settings.npu_driver_chip_wait

        def is_back() -> bool:
            # The API server may have been on that very node.
            with contextlib.suppress(ApiError):
                node = self.cluster.get(NODE, self.name) or {}
                return nodes.is_ready(node) and dig(node, "status", "nodeInfo", "bootID") != old_boot
            return False

        if not wait_with_progress(host.say, "the Node to be Ready", is_back, seconds):
            raise AscendError(
                f"The Node is not Ready {seconds} s after its reboot.", "See the kubelet's log.", "It stays cordoned."
            )

    def announce_claim(self, record: ClaimRecord) -> None:
        events.post_started(self.cluster, self.name, record)

    def announce_release(self, phase: str | None, record: ClaimRecord) -> None:
        events.post_ended(self.cluster, self.name, phase, record)

    def announce_closure(self, before: Closure | None, after: Closure | None) -> None:
        events.post_closure(self.cluster, self.name, before, after)


class NoCluster:
    """A host on its own. It has no cordon, Pods, DaemonSets or Events, and no other node depends on it."""

    claimed_word = "claimed"

    def pods(self, may_lag: bool = False) -> None:
        return None

    def obstacle_to_reboot(self) -> str:
        return ""

    def obstacle_to_pause(self, daemons: list[Json], image: str) -> str:
        return ""

    def obstacle_to_eviction(self, pods: list[Json]) -> str:
        return "the lack of an API server."

    def evict(self, pods: list[Json], seconds: int) -> str:
        return "There is no API server."

    def hold_off_daemons(self, daemons: list[Json], image: str) -> None:
        pass

    def stop_daemons(self, daemons: list[Json]) -> list[str]:
        return []

    def resume_daemons(self, seconds: float = 0, only: PauseGroup | None = None) -> None:
        pass

    def hold_off_chip_daemons(self) -> None:
        pass

    def admit_chip_daemons(self) -> None:
        pass

    def await_return(self, host: Host, old_boot: str) -> None:
        host.run(standalone.await_boot, READY_SECONDS)

    def announce_claim(self, record: ClaimRecord) -> None:
        pass

    def announce_release(self, phase: str | None, record: ClaimRecord) -> None:
        pass

    def announce_closure(self, before: Closure | None, after: Closure | None) -> None:
        pass
