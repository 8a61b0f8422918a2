"""Read and edit daemon.json. It touches no file and asks no daemon."""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from ..._base.errors import AscendError
from ..wanted import WantedHandler
from .flags import DEFAULT, RUNTIMES, Settings

MAX_BYTES = 1 << 20


@dataclass(frozen=True)
class DockerEditRecord:
    """What it takes to undo our edit."""

    path: str
    # None if there was no file.
    original: bytes | None
    # The digest of what we wrote. Empty if someone else has edited the file too, which makes `original` useless.
    written: str = ""
    has_runtime: bool = False
    old_runtime: dict[str, Any] | None = None
    made_default: bool = False
    old_default: str | None = None


def _merge_repeated_keys(pairs: list[tuple[str, Any]]) -> Settings:
    """Build an object as Docker does: of a repeated key it takes the last value, but it merges two objects."""
    found: Settings = {}
    for key, value in pairs:
        are_objects = isinstance(found.get(key), dict) and isinstance(value, dict)
        found[key] = {**found[key], **value} if are_objects else value
    return found


def _finite_number(text: str) -> float:
    """Read a number, and refuse those that Python reads and Docker does not."""
    if not math.isfinite(float(text)):
        raise ValueError("a number is too large, or is NaN")
    return float(text)


def refuse_repeated_keys(path: str, content: bytes | None) -> None:
    """Raise if writing the file anew would drop one of the user's lines."""

    def refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
        for key, count in Counter(key for key, _value in pairs).items():
            if count > 1:
                raise AscendError(
                    f"{path} has the key {key!r} twice. Docker accepts that, but our edit would drop one of them.",
                    "Keep only one of the two, and run again.",
                )

    json.loads(_text(content), object_pairs_hook=refuse_repeats)


def _text(content: bytes | None) -> str:
    text = (content or b"").decode("utf-8-sig")
    return text if text.strip() else "{}"


def parse(path: str, content: bytes | None) -> Settings:
    """Read the file's content. An error never quotes it, since it may hold a proxy's password."""
    if content and len(content) > MAX_BYTES:
        raise AscendError(f"{path} is larger than {MAX_BYTES >> 20} MiB.", "Check that it is Docker's config.")
    try:
        settings = json.loads(
            _text(content),
            object_pairs_hook=_merge_repeated_keys,
            parse_float=_finite_number,
            parse_constant=_finite_number,
        )
        if not isinstance(settings, dict):
            raise ValueError("it is no JSON object")
        runtimes = settings.get(RUNTIMES) or {}
        if not isinstance(runtimes, dict) or not all(isinstance(entry, dict) for entry in runtimes.values()):
            raise ValueError(f'"{RUNTIMES}" must be an object with one object for each runtime')
    except (ValueError, RecursionError) as error:
        why = "it is not UTF-8" if isinstance(error, UnicodeError) else str(error)
        raise AscendError(
            f"{path} is broken: {why}. Docker's next start would fail on it too.",
            "Correct it. JSON has no comments, and no comma before a closing bracket.",
        ) from error
    return settings


def render(settings: Settings, like: bytes | None) -> bytes:
    """Write the settings as JSON, with the indent and the line ends of `like`."""
    indent = re.search(rb'\n([ \t]+)"', like or b"")
    text = json.dumps(settings, indent=indent.group(1).decode() if indent else 2, ensure_ascii=False) + "\n"
    return (text.replace("\n", "\r\n") if b"\r\n" in (like or b"") else text).encode()


def path_of(settings: Settings, name: str) -> str:
    """Return the path of this runtime's program, or the empty string."""
    return str((settings.get(RUNTIMES) or {}).get(name, {}).get("path", ""))


def _with_key(settings: Settings, key: str, value: Any) -> Settings:
    """Return a copy in which the key has this value or, for None, is absent."""
    if value is None:
        return {name: old for name, old in settings.items() if name != key}
    return {**settings, key: value}


def without_ours(settings: Settings, name: str, record: DockerEditRecord) -> Settings:
    """Return the settings with our edit undone."""
    if record.made_default and settings.get(DEFAULT) == name:
        settings = _with_key(settings, DEFAULT, record.old_default)
    if record.has_runtime and name in (settings.get(RUNTIMES) or {}):
        settings = _with_key(settings, RUNTIMES, _with_key(settings[RUNTIMES], name, record.old_runtime) or None)
    if settings.get(DEFAULT) == name and not path_of(settings, name):
        raise AscendError(
            f"Someone else has made {name} the {DEFAULT} in {record.path}, and Docker would not start without it.",
            "Take that line out and reload Docker, then run again.",
        )
    return settings


def with_ours(
    settings: Settings, wanted: WantedHandler, record: DockerEditRecord, by_flags: Settings
) -> tuple[Settings, dict[str, Any]]:
    """Return the new settings, and what changes in the record. `by_flags` has what dockerd's own flags give."""
    record_changes: dict[str, Any] = {}
    if wanted.binary not in (path_of(settings, wanted.name), path_of(by_flags, wanted.name)):
        runtimes = settings.get(RUNTIMES) or {}
        if not record.has_runtime:
            record_changes.update(has_runtime=True, old_runtime=runtimes.get(wanted.name))
        settings = _with_key(settings, RUNTIMES, {**runtimes, wanted.name: {"path": wanted.binary, "runtimeArgs": []}})
    if wanted.default and wanted.name not in (settings.get(DEFAULT), by_flags.get(DEFAULT)):
        record_changes.update(made_default=True, old_default=settings.get(DEFAULT))
        settings = _with_key(settings, DEFAULT, wanted.name)
    elif not wanted.default and record.made_default:
        record_changes.update(made_default=False, old_default=None)
        if settings.get(DEFAULT) == wanted.name:
            settings = _with_key(settings, DEFAULT, record.old_default)
    return settings, record_changes


def for_reload(settings: Settings, by_flags: Settings) -> Settings:
    """Return the settings with both of our keys written out. A reload changes only the settings that the file names."""
    named = {RUNTIMES: settings.get(RUNTIMES) or {}, DEFAULT: settings.get(DEFAULT) or "runc"}
    return {**settings, **{key: value for key, value in named.items() if key not in by_flags}}
