"""Say why the task failed that a `rescue` section is handling."""

from __future__ import annotations

from ...module_utils._base.errors import AscendError, Code
from .._core.host import Host
from .._data import Json
from .._text.outside_text import without_backticks

LONGEST = 300


def _failed_results(host: Host) -> list[Json]:
    """Return the task's result or, for a loop, those of its failed items."""
    whole = host.variable("ansible_failed_result") or {}
    items = [item for item in whole.get("results") or [] if isinstance(item, dict) and item.get("failed")]
    # ansible-core 2.22 does not mark the result.
    if host.has_hidden_failure() or any(result.get("_ansible_no_log") for result in (whole, *items)):
        return [{"msg": "no_log hides its message."}]
    return items or [whole]


def _one_line(text: object) -> str:
    return " ".join(without_backticks(str(text or "")).split())


def cause(host: Host) -> str:
    """Return the task's message, and the end of what its program printed."""
    failed = _failed_results(host)[0]
    message = _one_line(failed.get("msg"))[:LONGEST]
    output = _one_line(failed.get("stderr") or failed.get("stdout"))[-LONGEST:]
    return ": ".join(filter(None, [message, "" if output in message else output]))


def _as_error(failed: Json) -> AscendError:
    if "detail" in failed:
        return AscendError(failed["detail"], failed["fix"], code=Code(failed["code"]))
    # From ansible-core 2.19, the message starts like this.
    message = _one_line(failed.get("msg")).removeprefix("Task failed: ")
    return AscendError(f"A task failed: {message[: 2 * LONGEST]}", "Run with -v to see the task's whole result.")


def problems(host: Host) -> list[AscendError]:
    """Return the errors of one of our own tasks. A loop may have several."""
    return [_as_error(failed) for failed in _failed_results(host)]
