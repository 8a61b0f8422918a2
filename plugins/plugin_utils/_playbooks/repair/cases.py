"""Keep an open case for each card that must be replaced, and quarantine a node that would give such a card work."""

from __future__ import annotations

import time
from dataclasses import replace

from ..._chips.health.chip_faults import ChipFault
from ..._chips.health.fault_levels import Remedy
from ..._claims import closing, service_record
from ..._claims.claim_store import ClaimStore
from ..._claims.service_record import Case, Closed, ServiceRecord
from ..._core.host import Host
from . import open_cases
from .diagnosis import Diagnosis

# The playbook's name in a closure.
REPAIR = "repair"
MAX_REASON = 500
WAITS_FOR_ACCEPT = "It is repaired, and accept has not passed yet"


def _with_card(cases: list[Case], fault: ChipFault, reason: str, evidence: str) -> list[Case]:
    """Return the cases with this chip: in its card's case, or in a new one."""
    chips = [] if fault.number is None else [fault.number]
    known = next((case for case in cases if open_cases.is_about(case, fault)), None)
    if known is None:
        return [*cases, Case(reason[:MAX_REASON], int(time.time()), fault.serial, chips, evidence)]
    updated = replace(known, physical_ids=sorted({*known.physical_ids, *chips}), evidence=known.evidence or evidence)
    return [updated if case is known else case for case in cases]


def open_new(host: Host, store: ClaimStore, diagnosis: Diagnosis, evidence: str) -> None:
    """Open a case for each card that must be replaced, and quarantine the node if nothing else keeps work off one."""
    broken = [step for step in diagnosis.all_steps if step.remedy == Remedy.REPLACE]

    def change(record: ServiceRecord) -> ServiceRecord:
        cases, closed = record.cases, record.closed
        for step in broken:
            cases = _with_card(cases, step.fault, f"{step.fault.symptoms} {step.why}".strip(), evidence)
        if diagnosis.needs_quarantine and record.state != Closed.QUARANTINED:
            closed = service_record.following(closed, Closed.QUARANTINED, "A card must be replaced", REPAIR)
        return ServiceRecord(host.name, closed, cases)

    if (broken or diagnosis.needs_quarantine) and closing.update(store, change):
        host.changed = True


def may_end_quarantine(diagnosis: Diagnosis, has_new_card: bool) -> bool:
    """Tell whether repair may open the node. A quarantine that a person has set ends only with the swap of a card."""
    record = diagnosis.service
    if not record.closed or record.state != Closed.QUARANTINED or diagnosis.needs_quarantine:
        return False
    if record.closed.playbook == REPAIR:
        return True
    return (has_new_card or bool(record.cases)) and not diagnosis.open_cases


def is_anything_to_end(diagnosis: Diagnosis) -> bool:
    """Tell whether verifying the node would end a case or its quarantine."""
    return bool(diagnosis.ended_cases) or may_end_quarantine(diagnosis, has_new_card=False)


def end_after_repair(
    host: Host, store: ClaimStore, diagnosis: Diagnosis, ends_quarantine: bool, wrong_versions: str
) -> None:
    """End the cases of a verified node whose cards are replaced. End its quarantine too, unless it has wrong versions.

    A node that must pass `accept` stays closed, or is closed now.
    """
    required = host.settings.ascend_accept_required
    has_untested_card = bool(required and (diagnosis.facts.new_cards or diagnosis.ended_cases))

    def change(record: ServiceRecord) -> ServiceRecord:
        closed = record.closed
        # Someone may have given another reason meanwhile.
        if ends_quarantine and closed and closed == diagnosis.service.closed:
            waits = "It is repaired, and waits for the inventory's versions"
            closed = replace(closed, reason=waits, playbook=REPAIR) if wrong_versions else None
        is_owed = bool(record.closed and record.closed.needs_acceptance) and required is not False
        if has_untested_card or is_owed:
            if closed is None or closed.state == Closed.RESERVED:
                closed = service_record.following(record.closed, Closed.NEW, WAITS_FOR_ACCEPT, REPAIR)
            closed = replace(closed, needs_acceptance=True)
        return ServiceRecord(host.name, closed, [case for case in record.cases if case not in diagnosis.ended_cases])

    if diagnosis.service or has_untested_card:
        closing.update(store, change)
