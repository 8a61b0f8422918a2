"""The plan and the answer of the accept playbook."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from ....module_utils._base import commands, wire
from ....module_utils._base.errors import Code
from ..._claims import ownership
from ..._core.host import Host
from ..._data import Json
from ..._report import charts, report_files
from ..._report_folder.folder import ReportFolder
from ..._results import outcome, publishing
from ..._text.grouping import Message, group_hosts, host_lines
from ..._text.screen import wrapped
from . import trial
from .settings import Level
from .trial import Finding, Findings, State, Trial

MOST_SHOWN = 20
WHERE_MORE = "see accept.json."
ENDS = (State.REJECTED, State.UNKNOWN, State.DEFERRED, State.ACCEPTED)
CODES = {State.REJECTED: Code.CHECKS_FAILED, State.UNKNOWN: Code.NOT_DONE, State.DEFERRED: Code.DEFERRED}
NAMES_IN_A_COMMAND = 8


def _by_chip(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: -1 if finding.physical_id is None else finding.physical_id)


def _messages(findings: list[Finding]) -> Iterator[Message]:
    """Yield each text once, after the tests that have it."""
    tests = defaultdict(list)
    for finding in _by_chip(findings):
        tests[finding.detail, finding.fix].append(finding.test)
    for (detail, fix), names in tests.items():
        yield Message(f"{', '.join(dict.fromkeys(names))}: {detail}", fix)


def _section(title: str, pairs: list[tuple[str, Message]]) -> list[str]:
    return [title, *host_lines(group_hosts(pairs), MOST_SHOWN, WHERE_MORE)] if pairs else []


def _finding_lines(title: str, trials: dict[str, Trial], pick: Callable[[Findings], list[Finding]]) -> list[str]:
    return _section(title, [(name, text) for name, found in trials.items() for text in _messages(pick(found.found))])


def _state_lines(trials: dict[str, Trial], state: State, title: str = "") -> list[str]:
    pairs = [(name, Message(found.detail)) for name, found in trials.items() if found.state == state]
    return _section(title or state.upper(), pairs)


def _head(trials: dict[str, Trial], states: tuple[State, ...]) -> str:
    counts, levels = Counter(found.state for found in trials.values()), {found.level for found in trials.values()}
    counted = ", ".join(f"{counts[state]} {state}" for state in states if counts[state])
    return f"{counted}. Level - {', '.join(sorted(levels))}."


def plan_lines(host: Host, trials: dict[str, Trial]) -> list[str]:
    due = {name: found for name, found in trials.items() if found.state == State.DUE}
    texts = {True: "It is in service, and is cordoned for its tests, within the limit.", False: "It is closed."}
    pairs = [(name, Message(found.detail or texts[found.is_in_service])) for name, found in due.items()]
    pairs += [
        (name, Message(f"It cannot be measured. {found.inspection.why_no_dmi}"))
        for name, found in due.items()
        if found.inspection and found.inspection.why_no_dmi and found.level != Level.INSPECT
    ]
    return [
        f"Accept plan - {_head(trials, (State.DUE, *ENDS))}",
        *_section("TO TEST", pairs),
        *_state_lines(trials, State.DEFERRED),
        *_finding_lines("UNKNOWN", trials, lambda found: found.unknowns),
        *([publishing.WITHOUT_CHECK] if due and host.check_mode else []),
    ]


def _figure_lines(trials: dict[str, Trial]) -> list[str]:
    medians = defaultdict(list)
    for chart in charts.of([one for found in trials.values() for one in found.figures]):
        medians[chart.test].append(f"{chart.median:.5g} {chart.unit}".strip())
    texts = [f"{test} {' and '.join(values)}" for test, values in medians.items()]
    return wrapped(f"Medians of this run - {', '.join(texts)}", "") if texts else []


def _next_step(trials: dict[str, Trial]) -> list[str]:
    names = [name for name, found in trials.items() if found.state != State.ACCEPTED]
    if not names:
        return []
    if len(names) > NAMES_IN_A_COMMAND:
        return ["Next - do what is said above, and run the same command again with --limit for those nodes."]
    return [f"Next - do what is said above, and run {commands.on(names, 'accept')}."]


def _lines(trials: dict[str, Trial]) -> list[str]:
    skipped = sorted({test for found in trials.values() for test in found.skipped})
    return [
        f"Accept - {_head(trials, ENDS[::-1])}",
        *_figure_lines(trials),
        *([f"Skipped - {', '.join(skipped)}"] if skipped else []),
        *_finding_lines("FINDINGS", trials, lambda found: found.rejections),
        *_finding_lines("NOT KNOWN", trials, lambda found: found.unknowns),
        *_finding_lines("WARNINGS", trials, lambda found: found.warnings),
        *(line for state in ENDS for line in _state_lines(trials, state)),
    ]


def _listed(trials: dict[str, Trial], pick: Callable[[Findings], list[Finding]]) -> list[Json]:
    return [
        {"node": name, **wire.dump(finding)}
        for name, found in trials.items()
        for finding in _by_chip(pick(found.found))
    ]


def _node_data(found: Trial) -> Json:
    keys = ("test", "physical_id", "serial", "value", "unit")
    figures = [{key: getattr(one, key) for key in keys} for one in found.figures]
    return {
        "state": found.state,
        "detail": found.detail,
        "level": found.level,
        "skipped": found.skipped,
        "figures": figures,
    }


def _settle_unfinished(host: Host, trials: dict[str, Trial]) -> None:
    """Give a state to the nodes whose tasks Ansible has not run to their end."""
    for name, found in trials.items():
        if found.state not in ENDS:
            ownership.stop_keeping(host, name)
            found.end(
                State.UNKNOWN,
                f"Ansible has ended its tasks early. {commands.finish_or_give_up('accept', name, 'upgrade')}",
            )


def conclude(host: Host) -> Json:
    """Write accept.json and the fleet's files, and give each host its verdict."""
    trials, folder = trial.all_of(host, host.play_hosts()), ReportFolder.of(host)
    ownership.share_heartbeat(host, {})
    _settle_unfinished(host, trials)
    for name, found in trials.items():
        said = " ".join([*(finding.detail for finding in found.found.rejections + found.found.unknowns), found.detail])
        code = CODES.get(found.state)
        reason = outcome.failure(code, f"The node is {found.state}. {said}".strip()) if code else None
        outcome.set_verdict(host, name, reason)
    # Only these have been read under the claim. Any other may have changed since the plan.
    judged = {name: found for name, found in trials.items() if found.state == found.verdict and found.detail}
    records = {name: found.service for name, found in judged.items() if found.service is not None}
    answer = {
        "nodes": {name: _node_data(found) for name, found in trials.items()},
        "findings": _listed(trials, lambda found: found.rejections),
        "unknown": _listed(trials, lambda found: found.unknowns),
        "warnings": _listed(trials, lambda found: found.warnings),
    }
    # In this order, the history has each verdict before the quarantine or the opening that it has caused.
    record = functools.partial(report_files.record_acceptance, folder, records)
    result = publishing.publish(host, "accept", wire.dump(answer), _lines(trials), folder, save_more=record)
    result["summary"] += _next_step(trials)
    # Ansible would print each entry of `warnings` as a warning of the task.
    result["node_warnings"] = result.pop("warnings")
    return result
