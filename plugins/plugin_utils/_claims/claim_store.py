"""Store a node's claim and its service record on its Node object or, with no cluster, on the host itself."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol

from ...module_utils._node import standalone
from ...module_utils._node.standalone import HostState, StoredClaim, StoredService
from .._core.host import Host
from .._core.store import Lock, Slot
from .._data import Json, dig
from .._kube import lease
from .._kube.client import NODE, PREFIX, ApiError, Cluster
from .._kube.node_list import Nodes
from .._kube.nodes import CLAIM_LABEL, PROBE_ANNOTATION
from .._kube.objects import connect
from . import service_record
from .claim_record import ANNOTATION
from .orchestrator import Kubernetes, NoCluster, Orchestrator
from .service_record import ServiceRecord

ClaimLock = contextlib.AbstractContextManager[Callable[[], bool]]


class ClaimStore(Protocol):
    name: str
    # None for a host that belongs to none.
    cluster: Cluster | None
    orchestrator: Orchestrator

    def read(self) -> Json | None:
        """Return the Node, or a host in the shape of one. Return None if the Node is gone."""

    def write(self, node: Json, patch: Json) -> bool:
        """Apply a merge patch. Return False if the claim has changed since `node` was read."""

    def write_service(self, node: Json, patch: Json) -> bool:
        """Do the same for a patch of the service record."""

    def fleet(self) -> dict[str, Json]:
        """Return all nodes that may count against the limit, this one among them."""

    def locked(self) -> ClaimLock:
        """Keep other runs from claiming between our count and our write. It gives a test of whether we still have the lock."""


class NodeClaimStore:
    """Keeps the claim in the Node's label and annotation."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self.name = name
        self.cluster: Cluster | None = cluster
        self.orchestrator: Orchestrator = Kubernetes(cluster, name)
        self._cluster = cluster

    def read(self) -> Json | None:
        return self._cluster.get(NODE, self.name)

    def write(self, node: Json, patch: Json) -> bool:
        patch["metadata"]["resourceVersion"] = node["metadata"]["resourceVersion"]
        try:
            self._cluster.merge(NODE, self.name, patch)
        except ApiError as error:
            if error.status != 409:
                raise
            return False
        return True

    def write_service(self, node: Json, patch: Json) -> bool:
        return self.write(node, patch)

    def fleet(self) -> dict[str, Json]:
        return Nodes(self._cluster).by_name

    def locked(self) -> ClaimLock:
        return lease.locked(self._cluster)


# By host: its state as this run last saw it. Lasts until it is read or written again.
SEEN = Slot("host-claim", HostState)
HOSTS_LOCK = Lock("host-claim-turn")


@dataclass(frozen=True)
class HostNames:
    hosts: list[str]
    # By host: the service record that the report folder has. It stands in while the host does not answer.
    remembered: dict[str, ServiceRecord] = field(default_factory=dict)


# Lasts until the next rollout's plan.
STANDALONE = Slot("standalone-hosts", HostNames)


def as_node(name: str, state: HostState | None, remembered: ServiceRecord | None = None) -> Json:
    """Return a host in the shape of a Node, so that one set of rules serves both. One that was not reached is not Ready."""
    claim = state.claim if state else None
    annotations = {PREFIX + ANNOTATION: claim.record} if claim else {}
    if state and state.service:
        annotations[PREFIX + service_record.ANNOTATION] = state.service.record
    if not state and remembered:
        annotations |= service_record.as_annotation(remembered)
    metadata = {
        "name": name,
        "labels": {CLAIM_LABEL: claim.phase} if claim else {},
        "annotations": annotations,
    }
    status = {
        "conditions": [{"type": "Ready", "status": str(state is not None)}],
        "heartbeat": state.heartbeat if state else None,
    }
    return {"kind": "Host", "metadata": metadata, "spec": {}, "status": status}


def remember(host: Host, state: HostState | None) -> None:
    """Keep the state that the host has just told. With None, it counts as not reached until it tells another."""
    if state:
        SEEN.put(host.store, state, host.name)
    else:
        SEEN.forget(host.store, host.name)


def _claim_in(node: Json) -> StoredClaim | None:
    phase = dig(node, "metadata", "labels", CLAIM_LABEL)
    return StoredClaim(phase, node["metadata"]["annotations"][PREFIX + ANNOTATION]) if phase else None


def _service_in(node: Json) -> StoredService | None:
    text = dig(node, "metadata", "annotations", PREFIX + service_record.ANNOTATION)
    return None if text is None else StoredService(text)


class HostClaimStore:
    """Keeps the claim in a file on the host. A host has no cordon, so that part of a patch is dropped."""

    def __init__(self, host: Host) -> None:
        self.host, self.name = host, host.name
        self.cluster: Cluster | None = None
        self.orchestrator: Orchestrator = NoCluster()

    def read(self) -> Json:
        state = self.host.run(standalone.host_state)
        remember(self.host, state)
        return as_node(self.name, state)

    def write(self, node: Json, patch: Json) -> bool:
        new, forgets_probe = _claim_in(patch), PREFIX + PROBE_ANNOTATION in patch["metadata"]["annotations"]
        is_written = self.host.run(standalone.swap_claim, _claim_in(node), new, forgets_probe)
        if is_written:
            SEEN.put(self.host.store, HostState(new, service=_service_in(node)), self.name)
        return is_written

    def write_service(self, node: Json, patch: Json) -> bool:
        is_written = self.host.run(standalone.swap_service, _service_in(node), _service_in(patch))
        if is_written:
            seen = SEEN.require(self.host.store, self.name)
            SEEN.put(self.host.store, replace(seen, service=_service_in(patch)), self.name)
        return is_written

    def fleet(self) -> dict[str, Json]:
        self.read()
        return seen_hosts(self.host)

    def beat(self, run: str) -> bool:
        """Show that this run is alive. Return False, and touch nothing, if the claim is not its own."""
        # The machine's name comes first in `run`, and JSON may have escaped it.
        return self.host.touch(standalone.CLAIM.path, if_it_has=run.partition(" ")[2])

    @contextlib.contextmanager
    def locked(self) -> Iterator[Callable[[], bool]]:
        with HOSTS_LOCK.held(self.host.store):
            yield lambda: True


def begin_rollout(host: Host, hosts: list[str], remembered: dict[str, ServiceRecord]) -> None:
    """Record which hosts with no cluster count against the limit."""
    STANDALONE.put(host.store, HostNames(hosts, remembered))


def seen_hosts(host: Host) -> dict[str, Json]:
    """Return the rollout's hosts that have no cluster, as this run last saw them."""
    names = STANDALONE.get(host.store) or HostNames([host.name])
    return {name: as_node(name, SEEN.get(host.store, name), names.remembered.get(name)) for name in names.hosts}


def for_host(host: Host, node: str) -> ClaimStore:
    """Return the store for this host's claim. `node` is the name of its Node, if it is in a cluster."""
    return NodeClaimStore(connect(host), node) if host.settings.ascend_kubernetes else HostClaimStore(host)
