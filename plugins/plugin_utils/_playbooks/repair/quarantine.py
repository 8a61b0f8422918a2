"""The task of the quarantine playbook: close a node with a reason, or verify it and open it again."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._base import commands, wire
from ....module_utils._base.errors import AscendError, NodeUnusable
from ....module_utils._node.pending_work import coming_shutdown
from ..._chips.usage import activity
from ..._claims import claim_record, claim_store, closing, pending, service_record
from ..._claims.claim_store import ClaimStore
from ..._claims.occupancy import Occupancy
from ..._claims.service_record import Closed, ServiceRecord
from ..._core.host import Host
from ..._data import Json
from ..._report import report_files
from ..._results import publishing
from ..._roles.shared import npu_inspection
from . import opt_ins, verify_after_repair
from .diagnosis import diagnose
from .target_node import TARGET_NODE

MAX_REASON = 200
STAYS = "It stays quarantined."
HOW_TO_GIVE_A_REASON = """Give it as -e "ascend_reason='waits for a fan'", with both pairs of quotes."""


def _reason(host: Host) -> str:
    """Return the user's reason, on one line."""
    reason = " ".join(host.settings.ascend_reason.replace("`", "'").split())
    # Ansible splits -e at spaces, and keeps the words that have no = in this variable.
    if reason and (lost := host.variable("_raw_params")):
        raise AscendError(
            f"ascend_reason is only {reason!r}, since Ansible has split off {lost!r}.", HOW_TO_GIVE_A_REASON
        )
    if len(reason) > MAX_REASON:
        raise AscendError(f"ascend_reason has {len(reason)} characters.", f"Shorten it to {MAX_REASON}.")
    if reason and host.settings.ascend_quarantine_open:
        raise AscendError("ascend_reason closes a node, and ascend_quarantine_open opens it.", "Give only one of them.")
    return reason


def _quarantined(record: ServiceRecord, host: str, reason: str) -> ServiceRecord:
    """Return the record with this quarantine. One that the node has already keeps its age."""
    if record.closed and record.state == Closed.QUARANTINED:
        closed = replace(record.closed, reason=reason, playbook="quarantine") if reason else record.closed
        return replace(record, host=host, closed=closed)
    if not reason:
        raise AscendError("No reason is given for the quarantine.", HOW_TO_GIVE_A_REASON)
    return replace(
        record, host=host, closed=service_record.following(record.closed, Closed.QUARANTINED, reason, "quarantine")
    )


def _close(host: Host, store: ClaimStore, node: Json, reason: str) -> tuple[ServiceRecord, list[str]]:
    before = service_record.of(node)
    record = _quarantined(before, host.name, reason)
    if host.check_mode:
        host.changed = record != before or claim_record.lacks_cordon(node)
        if host.changed:
            return before, [f"{store.name} - It would be quarantined.", publishing.WITHOUT_CHECK]
    else:
        host.changed = closing.update(store, lambda found: _quarantined(found, host.name, reason))
    lines = [f"{store.name} - {record.closed}"]
    if claim_record.is_held(node):
        lines.append(f"It is {claim_record.describe_claim(node)}. Do not switch it off while a run is changing it.")
    if not store.cluster:
        lines.append("The host has no cluster, so nothing keeps containers off it. Rollouts skip it.")
    elif work := list(filter(activity.is_work, store.orchestrator.pods() or [])):
        drain = commands.kubectl("drain", store.name, "--ignore-daemonsets")
        lines.append(f"It takes no new Pods, and still runs {Occupancy(work).jobs}. {drain} stops that.")
    if record.cases:
        return record, [*lines, f"Next - after the swap, {opt_ins.after_swap(store.name)} verifies the new card."]
    opening = record.closed.how_to_open(host.name) if record.closed else ""
    return record, [*lines, f"Next - when it is fixed, {opening}"]


def _require_fit(host: Host, store: ClaimStore) -> str:
    """Raise unless the node may take work again. Return a remark on what was not tested."""
    npu_inspection.refuse_unfinished_rollout(host, npu_inspection.inspect(host))
    if shutdown := host.run(coming_shutdown):
        raise AscendError(f"On the node, {shutdown}.", pending.CANCEL)
    diagnosis = diagnose(host, store)
    repair = opt_ins.after_swap(store.name)
    if diagnosis.still_schedulable or diagnosis.needs_quarantine:
        symptoms = " ".join(f"{step.fault.symptoms} {step.why}".strip() for step in diagnosis.all_steps)
        symptoms = symptoms or " ".join(map(str, diagnosis.open_cases))
        plan = commands.playbook("repair", ascend_node=store.name)
        raise AscendError(f"A bad chip would be given work. {symptoms}", f"{plan} says what to do.")
    if diagnosis.facts.new_cards or diagnosis.ended_cases:
        raise AscendError("A card has been swapped.", f"{repair} proves the card, and opens the node.")
    if wrong := verify_after_repair.wrong_versions(host):
        raise AscendError(wrong, f"Run {verify_after_repair.catch_up(host)} first.")
    return "" if host.check_mode else verify_after_repair.verify(host, store.cluster, diagnosis, repaired=[])


def _open(host: Host, store: ClaimStore, node: Json) -> tuple[ServiceRecord, list[str]]:
    before = service_record.of(node)
    if before.state != Closed.QUARANTINED:
        return before, [f"{store.name} - It is not quarantined. {closing.service_status(store, host.name)}"]
    try:
        if claim_record.is_held(node):
            raise claim_record.refusal(node, host.name)
        if before.closed and before.closed.needs_acceptance and host.settings.ascend_accept_required is not False:
            fix = f"{before.closed.how_to_open(host.name)} To do without that, add -e ascend_accept_required=false."
            raise AscendError("It has yet to pass accept.", fix)
        remark = _require_fit(host, store)
    except AscendError as error:
        fix = error.fix or f"{commands.on(host.name, 'verify')} says how to fix that."
        raise AscendError(error.detail, fix, STAYS, error.code) from error
    host.changed = True
    if host.check_mode:
        return before, [f"{store.name} - It would be verified and opened.", publishing.WITHOUT_CHECK]

    def opened(record: ServiceRecord) -> ServiceRecord:
        if record.closed and record != before:
            raise AscendError(f"Its record has changed while it was verified. {record.closed}", "Run again.", STAYS)
        return replace(record, closed=None)

    closing.update(store, opened)
    status = closing.service_status(store, host.name)
    return replace(before, closed=None), [" ".join(filter(None, [f"{store.name} - It is verified.", remark, status]))]


def _store_and_node(host: Host) -> tuple[ClaimStore, Json]:
    target = TARGET_NODE.require(host.store).cluster_facts
    if target.node is None and not target.is_standalone:
        raise AscendError(f"A quarantine is kept on the Node, and so needs the API server. {target.api_error}".strip())
    store = claim_store.for_host(host, target.name)
    node = store.read() or {}
    if service_record.of(node).state == Closed.UNKNOWN:
        raise AscendError(service_record.UNREADABLE, service_record.UNREADABLE_FIX)
    return store, node


def run(host: Host) -> Json:
    host.refuse_misspellings()
    reason = _reason(host)
    try:
        store, node = _store_and_node(host)
        if host.settings.ascend_quarantine_open:
            record, lines = _open(host, store, node)
        else:
            record, lines = _close(host, store, node, reason)
    except NodeUnusable as error:
        fix = "Run again when it answers. Until then, --limit can leave it out of a rollout."
        raise AscendError(f"The node cannot be reached or used: {error}", fix) from error
    report_files.record_service(host, record)
    data = {"node": store.name, "closed": wire.dump(record.closed), "cases": wire.dump(record.cases)}
    return publishing.publish(host, "quarantine", data, [lines[0], *map(str, record.cases), *lines[1:]])
