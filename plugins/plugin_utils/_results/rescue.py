"""Bring a task's failure to the report or the summary, also one that our code never saw, such as a task's timeout."""

from __future__ import annotations

from ...module_utils._base.errors import AscendError, Code, Problem
from .._core.host import Host
from .._data import Json, printable
from .._text.outside_text import inert
from . import cluster_outcome, last_words, outcome

AT_THE_END = "The cause is given at the end of the run."


def _problem(failed: Json) -> Problem:
    if "detail" in failed:
        return Problem(failed["detail"], failed["fix"], code=Code(failed["code"]))
    return Problem(f"A task failed: {inert(str(failed.get('msg', '')))[:600]}", "See the errors above.")


def _add(host: Host, problem: Problem, is_of_cluster: bool) -> None:
    (cluster_outcome if is_of_cluster else outcome).add_rescued(host, problem)


def failed_result(host: Host, error: AscendError) -> Json:
    """A task's result for an error. Ansible prints it up to twice, so it is brief where the summary will tell it."""
    whose = last_words.errors_of(host)
    if whose in ("host", "run"):
        last_words.note_error(host, error, whose == "host")
    elif whose:
        _add(host, Problem(error.detail_with_impact, error.fix, code=error.code), whose == "cluster")
    if last_words.tells_errors(host):
        return {"failed": True, "msg": AT_THE_END, "recorded": True}
    detail, fix = printable(error.detail_with_impact), printable(error.fix)
    return {"failed": True, "msg": printable(str(error)), "code": error.code.value, "detail": detail, "fix": fix}


def record(host: Host, is_of_cluster: bool) -> None:
    result = host.variable("ansible_failed_result") or {}
    failed = next((item for item in result.get("results", []) if item.get("failed")), result)
    if not failed.get("recorded"):
        _add(host, _problem(failed), is_of_cluster)
