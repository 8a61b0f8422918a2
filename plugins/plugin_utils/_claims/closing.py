"""Close and open a node: change its service record, and its cordon in the same write.

A closed node may also be claimed. The cordon then belongs to the closure, so that the claim's end does not lift it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ...module_utils._base import commands
from ...module_utils._base.errors import AscendError
from .._data import Json, dig
from .._kube import cordon
from .._kube import nodes as kube_nodes
from . import claim_record, service_record
from .claim_store import ClaimStore
from .service_record import CLOSED_LABEL, CORDON_REASON, Closed, Closure, ServiceRecord


def _passed_on(node: Json, old: str, new: str) -> Json:
    """Return a patch that gives our cordon another reason, if it has the old one."""
    is_ours = dig(node, "metadata", "annotations", cordon.CORDON) == old
    return {"metadata": {"annotations": {cordon.CORDON: new} if is_ours else {}}, "spec": {}}


def _cordon_patch(node: Json, is_closed: bool, keeps_cordon: bool) -> Json:
    if is_closed and dig(node, "spec", "unschedulable"):
        return _passed_on(node, claim_record.ANNOTATION, CORDON_REASON)
    if is_closed:
        return cordon.cordon_patch(node, CORDON_REASON)
    if keeps_cordon:
        return cordon.hand_over_patch(node, CORDON_REASON)
    if kube_nodes.is_claimed(node):
        return _passed_on(node, CORDON_REASON, claim_record.ANNOTATION)
    return cordon.uncordon_patch(node, CORDON_REASON)


def update(store: ClaimStore, change: Callable[[ServiceRecord], ServiceRecord], keeps_cordon: bool = False) -> bool:
    """Store the changed record, and try again on a conflict. Return True if anything was written.

    With `keeps_cordon`, a node that is opened stays cordoned as if a person had done that.
    """
    while True:
        node = store.read()
        if node is None:
            raise AscendError(f"The Node {store.name} has left the cluster.", "Run again when it has joined.")
        before = service_record.of(node)
        after = change(before)
        if before.state == Closed.UNKNOWN and after != before:
            raise AscendError(service_record.UNREADABLE, service_record.UNREADABLE_FIX)
        if after == before and not (after.state == Closed.QUARANTINED and claim_record.lacks_cordon(node)):
            return False
        if before.closed and before.closed.holds_off_daemons and not after.closed:
            # It comes first, since no later run would look for the placeholder on an open node.
            store.orchestrator.admit_chip_daemons()
        patch = _cordon_patch(node, bool(after.closed), keeps_cordon)
        patch["metadata"]["annotations"] |= service_record.as_annotation(after)
        patch["metadata"]["labels"] = {CLOSED_LABEL: after.state}
        if store.write_service(node, patch):
            if after.closed != before.closed:
                store.orchestrator.announce_closure(before.closed, after.closed)
            if after.closed and after.closed.holds_off_daemons:
                store.orchestrator.hold_off_chip_daemons()
            return True


def end_reservation(store: ClaimStore, is_meant: Callable[[Closure], bool] = lambda _closure: True) -> bool:
    """End the node's reservation, if it has one that is meant. Return True if it had."""

    def without_reservation(record: ServiceRecord) -> ServiceRecord:
        closed = record.closed
        return (
            replace(record, closed=None) if closed and closed.state == Closed.RESERVED and is_meant(closed) else record
        )

    return service_record.is_reserved(store.read() or {}) and update(store, without_reservation)


def service_status(store: ClaimStore, host: str) -> str:
    """Say whether a node that is being given back takes work, and what makes it do so."""
    node = store.read() or {}
    record = service_record.of(node)
    if record.closed and record.state in (Closed.NEW, Closed.QUARANTINED):
        return f"{record.closed} {record.closed.how_to_open(host)}"
    if record.closed:
        return str(record.closed)
    # The claim's own cordon stays until the user's after tasks have run.
    is_of_claim = dig(node, "metadata", "annotations", cordon.CORDON) == claim_record.ANNOTATION
    if dig(node, "spec", "unschedulable") and not (is_of_claim and kube_nodes.is_claimed(node)):
        return f"The node's cordon is not ours, and is yours to lift: {commands.kubectl('uncordon', store.name)}"
    return "The node is in service."
