"""One node's turn: claim it, run its tests, verify it, and open or quarantine it. Each step is a task of the playbook.

A task only starts a node's tests, and a later one waits for them. So all nodes of a batch are tested at once,
however few forks Ansible has. The run keeps each claim from the first of these tasks to the last.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import replace

from ....module_utils._base import commands
from ....module_utils._base.errors import AscendError, Code, NodeUnreachable
from ....module_utils._chips.held_sharing import take_slices_off
from ....module_utils._chips.ids import remember_chips
from ....module_utils._chips.load_tests import LoadPlan
from ....module_utils._node import acceptance
from ....module_utils._node.acceptance import Start, StartedTests
from ....module_utils._vendor.dmi import INSTALL_IT
from ..._chips.usage.questions import question
from ..._claims import claim_record, claim_store, closing, held_sharing, occupancy, ownership, pending, service_record
from ..._claims.claim import Claim, ClaimLost, NoRoom
from ..._claims.claim_record import Acceptance, ClaimRecord, Phase, Purpose
from ..._claims.drain import Deferred
from ..._claims.service_record import Closed, ServiceRecord
from ..._core import long_steps
from ..._core.host import Host
from ..._core.long_steps import Paused
from ..._core.waiting import wait_with_progress
from ..._data import Json
from ..._kube import daemon_set
from ..._roles.shared import npu_verification
from ..._roles.verify.probe import Probes
from ..._rollout.health_check import check_npus, expect_any_versions, failures_of_other_roles
from ..._rollout.node_errors import NODE_ERRORS, describe
from . import chip_tests, inspection, ports, trial, user_tests
from .plan import LimitWithoutReboots, give_up, is_in_service, why_busy
from .settings import HEALTH, PROBE, SET_UP, AcceptSettings, Level, UserTest
from .trial import Finding, Job, State, Trial

POLL_SECONDS = 60
Work = Callable[[Claim, Trial], None]


def begin_batch(host: Host) -> Json:
    due = trial.all_of(host, host.batch(), State.DUE)
    ownership.share_heartbeat(host, {name: found.node for name, found in due.items() if not found.is_standalone})
    return {}


def _take(host: Host, found: Trial, claim: Claim) -> None:
    """Claim the node, or raise NoRoom. One that is closed needs no place in the limit."""
    node, fresh = claim.store.read() or {}, ClaimRecord(host.name, purpose=Purpose.ACCEPT)
    found.resume(node)
    if found.is_resumed:
        claim.acquire_if_orphaned(Purpose.ACCEPT)
        if not claim.is_taken:
            raise NoRoom("Another run of accept is testing it.")
    elif is_in_service(node):
        # The plan may be hours old, and a busy node is not cordoned even for a moment.
        _require_idle(host, claim)
        most = host.settings.ascend_upgrade_max_unavailable
        owner = claim_record.owner_of(node)
        claim.acquire(lambda nodes: LimitWithoutReboots(nodes, most), owner, fresh, lambda: True, lambda: False)
    else:
        claim.acquire_without_limit(fresh, Phase.CORDONED, Purpose.ACCEPT)
    found.is_in_service, found.service = is_in_service(node), service_record.of(claim.store.read() or {})


def _require_idle(host: Host, claim: Claim) -> occupancy.Occupancy:
    in_use = occupancy.look(host, claim.orchestrator, question(host))
    if in_use.is_busy:
        raise Deferred(why_busy(in_use))
    return in_use


def _give_back(host: Host, claim: Claim, reason: str) -> None:
    """End the claim. No load of ours may outlast it."""
    host.run(acceptance.stop_tests)
    if claim.cluster:
        Probes(claim.cluster, host.settings).clean_up([claim.name])
    # If npu-smi does not answer, the sharing stays on record, and `verify` says so.
    with contextlib.suppress(AscendError):
        held_sharing.put_back(host, claim.cluster, claim.name)
    claim.orchestrator.resume_daemons()
    claim.release(None, reason)


def _step(host: Host, state: State, work: Work) -> Json:
    """Do one step inside the node's claim, if its trial has that state. An error ends the trial, and not the run."""
    if trial.of(host, host.name).state != state:
        return {}
    with trial.edited(host) as found, contextlib.suppress(Paused):
        try:
            with ownership.claimed(
                host, claim_store.for_host(host, found.node), lambda claim: _take(host, found, claim)
            ) as claim:
                found.state = State.UNDER_WAY
                try:
                    work(claim, found)
                except Deferred as deferred:
                    _give_back(host, claim, f"It is deferred: {deferred}")
                    raise
                if found.state == State.UNDER_WAY:
                    long_steps.prepare_pause(host)
                    raise Paused
        except (Deferred, NoRoom) as error:
            found.end(State.DEFERRED, describe(error, with_impact=False))
        except NODE_ERRORS as error:
            is_left = found.state == State.UNDER_WAY and not isinstance(error, ClaimLost)
            advice = claim_record.advice(Purpose.ACCEPT, host.name)
            give_up(found, describe(error, with_impact=False), f"It may still be claimed. {advice}" if is_left else "")
    return {"goes_on": True} if found.jobs else {}


def _pause_exporter(host: Host, claim: Claim, daemons: list[Json]) -> None:
    """Stop npu-exporter's Pod, whose queries lower the figures. If it cannot be stopped, the node reports it."""
    exporters = [pod for pod in daemons if daemon_set.is_named(pod, r"(npu|ascend)-exporter")]
    image, uids = host.settings.npu_verify_probe_image, {pod["metadata"]["uid"] for pod in exporters}
    if not exporters or claim.orchestrator.obstacle_to_pause(exporters, image):
        return
    claim.orchestrator.hold_off_daemons(exporters, image)
    claim.orchestrator.stop_daemons(exporters)

    def have_ended() -> bool:
        return uids.isdisjoint(pod["metadata"]["uid"] for pod in claim.orchestrator.pods() or [])

    wait_with_progress(host.say, "npu-exporter to stop", have_ended, host.settings.ascend_eviction_timeout)


def _first_jobs(host: Host, found: Trial) -> list[Job]:
    settings, jobs = AcceptSettings(host.variable), []
    if found.level == Level.INSPECT or not found.inspection:
        return []
    if problem := inspection.why_untestable(found.inspection):
        found.doubt(Finding(SET_UP, f"Its tests could not be started. {problem}", "Run again."))
        return []
    tests = chip_tests.first_tests(found, settings.ascend_accept_voltage_stress)
    if tests and found.inspection.why_no_dmi:
        for test in dict.fromkeys(wanted.test for wanted in tests):
            found.doubt(Finding(test, found.inspection.why_no_dmi, INSTALL_IT))
    elif tests:
        jobs.append(Job(tests))
    return jobs + [Job(user_test=test.name) for test in settings.user_tests if found.runs(test.name)]


def _take_slices_off(host: Host, claim: Claim, found: Trial, idle: occupancy.Occupancy) -> None:
    """The tests need whole chips. The device plugin must know of that only if a Pod is to get them."""
    try:
        had_slices = host.run(take_slices_off, idle.question)
    except AscendError as error:
        if error.code == Code.CHIPS_BUSY:
            raise Deferred(error.detail) from error
        raise
    if (had_slices or found.is_resumed) and any(job.user_test for job in found.jobs):
        held_sharing.tell_plugin(host, claim.cluster, claim.name)


def _record_start(host: Host, claim: Claim, found: Trial) -> None:
    """Choose what an earlier run's tests count for. A kill after this must not make them count for more."""
    closed, earlier = found.service.closed if found.service else None, claim.record.acceptance
    reason = closed.reason if closed else ""
    if found.is_resumed and earlier:
        found.start = Start.RESUME if reason in ("", earlier.closed_for) else Start.AGAIN
    else:
        found.start = Start.FRESH
        host.run(acceptance.stop_tests)
    claim.set_acceptance(Acceptance(found.level, earlier.closed_for if found.is_resumed and earlier else reason))


def _begin(host: Host, claim: Claim, found: Trial) -> None:
    _record_start(host, claim, found)
    if obstacle := pending.obstacle(host, claim):
        raise Deferred(obstacle)
    if claim.cluster:
        Probes(claim.cluster, host.settings).clean_up([claim.name])
    is_under_load = found.is_resumed and host.run(acceptance.are_tests_running)
    idle = None if is_under_load else _require_idle(host, claim)
    found.forget_results()
    found.inspection = host.run(acceptance.inspect_chips, host.settings.npu_verify_timeout)
    found.jobs, found.is_job_started, host.changed = _first_jobs(host, found), False, True
    if found.jobs:
        # From now on an error leaves the node cordoned, since load may be running on it.
        claim.mark_touched()
        _pause_exporter(host, claim, idle.daemons if idle else [])
    if found.jobs and idle:
        _take_slices_off(host, claim, found, idle)
    if is_under_load and not (found.jobs and found.jobs[0].chip_tests):
        host.run(acceptance.stop_tests)
    _advance(host, claim, found)


def _user_test(host: Host, job: Job) -> UserTest:
    return next(test for test in AcceptSettings(host.variable).user_tests if test.name == job.user_test)


def _start_job(host: Host, claim: Claim, found: Trial, job: Job) -> None:
    if job.user_test:
        _require_idle(host, claim)
        # Under Docker, the start raises Paused.
        found.is_job_started = found.was_loaded = True
        user_tests.start(host, claim, found, _user_test(host, job))
        return
    settings, family = AcceptSettings(host.variable), found.inspection.family if found.inspection else ""
    plan = LoadPlan(family, job.chip_tests, settings.ascend_accept_timeout, 60 * settings.ascend_accept_burn_in_minutes)
    host.run(acceptance.start_tests, plan, question(host), Start.REPEAT if job.is_repeat else found.start)
    found.is_job_started = found.was_loaded = True


def _await_tests(host: Host) -> StartedTests:
    """Wait for the node's tests, which each have a time limit. They go on while the SSH link is down."""

    def is_reached() -> bool:
        with contextlib.suppress(NodeUnreachable):
            host.run(acceptance.are_tests_running)
            return True
        return False

    def ended() -> StartedTests | None:
        try:
            return host.run(acceptance.await_tests, POLL_SECONDS)
        except NodeUnreachable:
            if wait_with_progress(host.say, "SSH", is_reached, ownership.RECONNECT_SECONDS):
                return None
            raise

    host.say("waiting for its tests")
    while (done := ended()) is None:
        pass
    return done


def _collect_job(host: Host, claim: Claim, found: Trial, job: Job) -> None:
    if job.user_test:
        test = _user_test(host, job)
        user_tests.add_result(found, host.name, test, user_tests.await_end(host, claim, test))
        return
    done = _await_tests(host)
    found.before_load = found.before_load or done.before
    if done.results:
        chip_tests.add_results(found, host.name, done.results, job.is_repeat)


def _attempt(found: Trial, job: Job, work: Callable[[], None]) -> bool:
    """Start or collect a job. Return False if it has ended with an error, which makes its tests unknown."""
    try:
        work()
    except ClaimLost:
        raise
    except AscendError as error:
        if error.code == Code.CHIPS_BUSY:
            raise Deferred(f"A workload has come during its tests. {error.detail}") from error
        tests = [job.user_test] if job.user_test else list(dict.fromkeys(wanted.test for wanted in job.chip_tests))
        for test in tests:
            found.doubt(Finding(test, f"It could not be measured. {error.detail}", error.fix))
        # A figure that has not been confirmed rejects nothing.
        found.figures = [one for one in found.figures if one.test not in tests]
        return False
    return True


def _advance(host: Host, claim: Claim, found: Trial) -> None:
    if found.is_job_started:
        job, found.is_job_started = found.jobs.pop(0), False
        _attempt(found, job, lambda: _collect_job(host, claim, found, job))
    while found.jobs and not _attempt(found, found.jobs[0], lambda: _start_job(host, claim, found, found.jobs[0])):
        found.jobs, found.is_job_started = found.jobs[1:], False


def _verify(host: Host, claim: Claim, found: Trial) -> None:
    """Inspect the node after its tests, and run the checks of `verify` with the probe."""
    host.run(acceptance.stop_tests, keep_results=True)
    claim.orchestrator.resume_daemons()
    found.inspection = host.run(acceptance.inspect_chips, host.settings.npu_verify_timeout)
    inspection.add_flaws(found, host.name)
    inspection.add_rises(found)
    inspection.add_cases(found, host.name)
    ports.add_findings(host, found)
    # A node that is to be opened must have the inventory's versions. Any other may be waiting for its upgrade.
    is_to_open = bool(found.service and found.service.state in (Closed.NEW, Closed.QUARANTINED))
    any_versions = replace(expect_any_versions(host), compatible_firmware=True)
    expected = npu_verification.expected(host) if is_to_open else any_versions
    excused = [*inspection.JUDGED_BY_CHIP, *(check for check, test in inspection.TESTS.items() if not found.runs(test))]
    health = check_npus(host, claim.cluster, claim.name, expected, excused)
    unfinished = [check for check in health.verified.checks if check.id == "node.upgrade"]
    inspection.add_checks(found, health.checks + unfinished, host.name)
    if health.remark:
        found.warn(Finding(PROBE, health.remark))
    if not found.found.rejections and (failures := failures_of_other_roles(host, claim.cluster, claim.name)):
        found.doubt(Finding(SET_UP, failures, f"{commands.on(host.name, 'verify')} says how to fix that."))
    if problem := found.inspection.problem:
        if found.was_loaded:
            found.reject(Finding(HEALTH, f"npu-smi has stopped answering under load. {problem.detail}", problem.fix))
        elif not health.failures:
            found.doubt(Finding(SET_UP, problem.detail, problem.fix))
    chip_tests.add_untested(found, AcceptSettings(host.variable).ascend_accept_voltage_stress)


def _after_verdict(host: Host, found: Trial, record: ServiceRecord) -> ServiceRecord:
    """Return the node's service record as its verdict leaves it."""
    closed, cases = record.closed, [case for case in record.cases if not inspection.is_swapped(case, found)]
    if found.is_to_quarantine:
        tests = ", ".join(dict.fromkeys(finding.test for finding in found.found.rejections))
        if closed is None or closed.state != Closed.QUARANTINED or closed.playbook == "accept":
            closed = service_record.following(closed, Closed.QUARANTINED, f"It has failed accept ({tests})", "accept")
        needs_acceptance = closed.needs_acceptance or bool(host.settings.ascend_accept_required)
        level = closed.rejected_at if found.level.is_below(closed.rejected_at) else found.level.value
        return ServiceRecord(
            host.name, replace(closed, needs_acceptance=needs_acceptance, rejected_at=level), record.cases
        )
    if found.verdict != State.ACCEPTED:
        return record
    # Someone may have closed it for another reason while it was tested.
    is_as_found = found.service is not None and closed == found.service.closed
    is_to_open = is_as_found and record.state in (Closed.NEW, Closed.QUARANTINED)
    return replace(record, closed=None if is_to_open else closed, cases=cases)


def _finish(host: Host, claim: Claim, found: Trial) -> None:
    if found.verdict == State.ACCEPTED:
        # Otherwise `repair` would take a swapped card for an untested one, and close the node again.
        host.run(remember_chips)
    claim.confirm()
    closing.update(claim.store, lambda record: _after_verdict(host, found, record))
    _give_back(host, claim, "" if found.verdict == State.ACCEPTED else f"It is {found.verdict}.")
    found.service = service_record.of(claim.store.read() or {})
    status = closing.service_status(claim.store, host.name)
    if found.verdict == State.REJECTED and not found.is_to_quarantine:
        close = commands.playbook("quarantine", ascend_node=host.name, ascend_reason="rejected")
        status = f"It stays in service, since the run has closed as many nodes as the limit allows. {close} closes it."
    found.end(found.verdict, status)
    host.say(found.state)


def start(host: Host) -> Json:
    """Claim the node, and start its first tests."""
    return _step(host, State.DUE, lambda claim, found: _begin(host, claim, found))


def advance(host: Host) -> Json:
    """Wait for the node's running tests, and start its next ones."""
    if not trial.of(host, host.name).jobs:
        return {}
    return _step(host, State.UNDER_WAY, lambda claim, found: _advance(host, claim, found))


def verify(host: Host) -> Json:
    return _step(host, State.UNDER_WAY, lambda claim, found: _verify(host, claim, found))


def finish(host: Host) -> Json:
    """Open or quarantine the node, and end its claim."""
    return _step(host, State.UNDER_WAY, lambda claim, found: _finish(host, claim, found))
