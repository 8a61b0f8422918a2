"""Which of a Node's taints keep a Pod off it."""

from __future__ import annotations

from .._data import Json, dig


def _tolerates(pod: Json, taint: Json) -> bool:
    return any(
        entry.get("effect", taint["effect"]) == taint["effect"]
        and entry.get("key", taint["key"]) == taint["key"]
        and (entry.get("operator") == "Exists" or entry.get("value", "") == taint.get("value", ""))
        for entry in pod["spec"].get("tolerations") or []
    )


def untolerated(pod: Json, node: Json) -> list[Json]:
    """Return the Node's taints that keep this Pod off it."""
    taints = dig(node, "spec", "taints", default=[])
    return [taint for taint in taints if taint["effect"] != "PreferNoSchedule" and not _tolerates(pod, taint)]


def title(taint: Json) -> str:
    return f"{taint['key']}={taint.get('value', '')}:{taint['effect']}"
