"""What a containerd binary would load from a config file, with its imports, and what an edit would make of that."""

from __future__ import annotations

import glob
import json
import os
import re
import tempfile
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..._base.errors import AscendError, Code
from ..._system import files, process
from . import toml_reader
from .toml_reader import flatten, lookup

# Its group leaves out what a distribution adds, as in 1.6.20~ds1.
VERSION = r"v?(\d+\.\d+[\w.]*)"
MAX_FILE = 1 << 20
MAX_FILES = 200
CRI_V2 = "io.containerd.grpc.v1.cri"
CRI_V3 = "io.containerd.cri.v1.runtime"
_SECRET = re.compile(r"(?i)((?:password|passwd|auth|authorization|token|secret)\W{0,3}\s*[=:]).*|(?<=://)[^/\s@]+(?=@)")
RUNC_V2 = "io.containerd.runc.v2"


def redacted(text: str) -> str:
    """Hide the passwords and tokens in a message of containerd."""
    return _SECRET.sub(lambda match: f"{match.group(1) or ''}***", text)


class Outline(NamedTuple):
    """What the file and the daemon must agree on for a handler to count as served."""

    runtime_type: str | None
    binary: str
    systemd_cgroup: bool
    is_default: bool

    def runs(self, binary: str) -> bool:
        return (self.runtime_type, self.binary) == (RUNC_V2, binary)


@dataclass(frozen=True)
class Handlers:
    """The part of the effective configuration that says which runtimes there are. It holds no secret."""

    default: str
    runtimes: dict[str, dict[str, Any]]

    def option(self, name: str, key: str) -> Any:
        return lookup(self.runtimes, (name, "options", key))

    def binary(self, name: str) -> str:
        return str(self.option(name, "BinaryName") or "")

    def outline(self, name: str) -> Outline:
        kind = lookup(self.runtimes, (name, "runtime_type"))
        return Outline(kind, self.binary(name), bool(self.option(name, "SystemdCgroup")), self.default == name)


@dataclass(frozen=True)
class ConfigDump:
    """The effective settings, as `containerd config dump` prints them."""

    settings: dict[str, Any]

    @property
    def cri_path(self) -> tuple[str, ...]:
        return ("plugins", CRI_V3 if self.settings.get("version", 2) > 2 else CRI_V2)

    @property
    def cri(self) -> dict[str, Any]:
        return lookup(self.settings, self.cri_path) or {}

    @property
    def cri_disabled(self) -> bool:
        return bool({"cri", CRI_V2, CRI_V3} & set(self.settings.get("disabled_plugins") or [])) or not self.cri

    @property
    def handlers(self) -> Handlers:
        table = self.cri.get("containerd", {})
        return Handlers(table.get("default_runtime_name", ""), table.get("runtimes", {}))

    def without_handler(self, name: str) -> dict[tuple[str, ...], Any]:
        """Return every setting but the imports, this handler's own, and the choice of the default handler."""
        table = (*self.cri_path, "containerd")
        excluded = (("imports",), (*table, "runtimes", name), (*table, "default_runtime_name"))
        return {
            path: value
            for path, value in flatten(self.settings).items()
            if not any(path[: len(prefix)] == prefix for prefix in excluded)
        }

    def digest(self, name: str) -> str:
        return files.digest_of(json.dumps(sorted(self.without_handler(name).items())).encode())

    def differences(self, other: ConfigDump, name: str) -> list[str]:
        """List the names of the settings that differ. Their values stay out, since one may be a password."""
        before, after = self.without_handler(name), other.without_handler(name)
        return [toml_reader.dotted(path) for path in sorted({*before, *after}) if before.get(path) != after.get(path)]


def served_handlers(live: dict[str, Any]) -> Handlers:
    """Read the handlers from the settings that a running daemon reports."""
    table = live.get("containerd") or {}
    runtimes = {
        name: {"runtime_type": entry.get("runtimeType"), "options": entry.get("options") or {}}
        for name, entry in (table.get("runtimes") or {}).items()
    }
    return Handlers(table.get("defaultRuntimeName", ""), runtimes)


def read_file(path: str) -> bytes | None:
    if os.path.isfile(path) and os.path.getsize(path) > MAX_FILE:
        raise AscendError(f"{path} is larger than {MAX_FILE >> 20} MiB.", "Check that this is containerd's config.")
    return files.read_bytes(path)


class Config:
    """A config file, as one containerd binary loads it from one working folder."""

    def __init__(self, binary: str, path: str, folder: str = "/") -> None:
        self.binary = binary
        self.path = path
        self.folder = folder
        self._version = ""

    def version(self) -> str:
        if not self._version:
            found = re.search(rf"containerd\S*\s+{VERSION}", process.run([self.binary, "--version"]).stdout)
            if not found:
                raise AscendError(
                    f"{self.binary} does not say that it is containerd.", "Give the path of containerd's binary."
                )
            self._version = found.group(1)
        return self._version

    def dump(self) -> ConfigDump:
        return self._dump(self.path) if os.path.exists(self.path) else self.defaults()

    def defaults(self) -> ConfigDump:
        return self._dump(os.devnull)

    def _dump(self, path: str) -> ConfigDump:
        # Go's garbage collector, at its usual pace, takes a quarter of so short a run.
        done = process.run([self.binary, "--config", path, "config", "dump"], env={"GOGC": "400"}, cwd=self.folder)
        if done.status:
            why = redacted(process.tail(done.stderr, 1)).replace(path, self.path)
            raise AscendError(
                f"containerd {self.version()} does not accept {self.path}: {why}",
                "Correct the file first.",
                code=Code.CONFIG_REJECTED,
            )
        try:
            return ConfigDump(toml_reader.parse(done.stdout))
        except ValueError as error:
            raise AscendError(
                f"Cannot read what `containerd config dump` printed: {error}.", "Please report this."
            ) from error

    def import_patterns(self, path: str, content: bytes | None) -> list[str]:
        """Return a file's imports, made absolute as this containerd does it."""
        try:
            written = toml_reader.find_imports((content or b"").decode(errors="replace"))[0]
        except ValueError as error:
            raise AscendError(f"Cannot read {path}: {error}.", "Correct the file first.") from error

        def base(pattern: str) -> str:
            if "*" in pattern and not os.path.isabs(pattern) and self.version().startswith("1."):
                # Older releases match a relative glob in the working directory; the dump lists what was loaded.
                beside = {os.path.normpath(match) for match in _matches(os.path.join(os.path.dirname(path), pattern))}
                if not beside & set(self.dump().settings.get("imports", [])):
                    return self.folder
            return os.path.dirname(path)

        return [os.path.normpath(os.path.join(base(pattern), pattern)) for pattern in written]

    def loaded_files(self, edits: dict[str, bytes | None] | None = None) -> dict[str, bytes | None]:
        """Return every file that is loaded, in the order of loading, as it would be after `edits`."""
        edits = edits or {}
        loaded: dict[str, bytes | None] = {}
        waiting = [self.path]
        while waiting:
            path = waiting.pop(0)
            if path not in loaded:
                loaded[path] = edits[path] if path in edits else read_file(path)
                waiting += self._imported(path, loaded[path], edits)
            if len(loaded) > MAX_FILES:
                raise AscendError(f"{self.path} imports more than {MAX_FILES} files.", "Check its imports.")
        return loaded

    def _imported(self, path: str, content: bytes | None, edits: dict[str, bytes | None]) -> list[str]:
        return [match for pattern in self.import_patterns(path, content) for match in _matches(pattern, edits)]

    def dump_after(self, edits: dict[str, bytes | None]) -> ConfigDump:
        """Load edited copies from a private folder, so that trying an edit changes nothing."""
        loaded = self.loaded_files(edits)
        with tempfile.TemporaryDirectory(prefix="npuops-") as folder:
            copies = {path: f"{folder}/{number}.toml" for number, path in enumerate(loaded)}
            for path, content in loaded.items():
                text = (content or b"").decode(errors="surrogateescape")
                written, start, end = toml_reader.find_imports(text)
                if written:
                    imports = [copies[match] for match in self._imported(path, content, edits)]
                    text = f"{text[:start]} {json.dumps(imports)}{text[end:]}"
                with open(copies[path], "wb") as copy:
                    copy.write(text.encode(errors="surrogateescape"))
            return self._dump(copies[self.path])


def _matches(pattern: str, edits: dict[str, bytes | None] | None = None) -> list[str]:
    """List the files that an import's pattern matches, as they would be after `edits`."""
    if "*" not in pattern:
        return [pattern]
    # Unlike Python's, Go's glob also matches hidden files.
    folder, name = os.path.split(pattern)
    found = set(glob.glob(pattern))
    if name.startswith("*"):
        found.update(glob.glob(os.path.join(folder, f".{name}")))
    expression = re.escape(pattern).replace(r"\*", "[^/]*")
    for path, content in (edits or {}).items():
        if re.fullmatch(expression, path):
            found = found - {path} if content is None else found | {path}
    return sorted(found)
