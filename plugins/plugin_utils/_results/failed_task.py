"""Say why the task failed that a `rescue` section is handling."""

from __future__ import annotations

from .._core.host import Host
from .._data import Json
from .._text.outside_text import inert

LONGEST = 300


def result_of(host: Host) -> Json:
    """Return the task's result or, for a loop, that of its first failed item."""
    whole = host.variable("ansible_failed_result") or {}
    items = [item for item in whole.get("results") or [] if isinstance(item, dict) and item.get("failed")]
    failed: Json = items[0] if items else whole
    if whole.get("_ansible_no_log") or failed.get("_ansible_no_log"):
        return {"msg": "no_log hides its message."}
    return failed


def _one_line(text: object) -> str:
    return " ".join(inert(str(text or "")).split())


def cause(host: Host) -> str:
    """Return its message, and the end of what its program printed."""
    failed = result_of(host)
    message = _one_line(failed.get("msg"))[:LONGEST]
    output = _one_line(failed.get("stderr") or failed.get("stdout"))[-LONGEST:]
    return ": ".join(filter(None, [message, "" if output in message else output]))
