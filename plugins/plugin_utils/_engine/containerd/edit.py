"""Work out the edits that add a handler to containerd's files, or take it out. Nothing here touches a node."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ....module_utils._base.errors import AscendError
from ....module_utils._base.str_enum import StrEnum
from ....module_utils._engine.containerd.config import CRI_V2, CRI_V3, RUNC_V2, Handlers
from ....module_utils._engine.containerd.journal import EditRecord, KeyChange
from ....module_utils._engine.containerd.state import ContainerdState
from ....module_utils._engine.containerd.toml_reader import flatten
from ....module_utils._engine.wanted import WantedHandler
from ....module_utils._system.files import digest_of
from ..._data import Json
from .toml_edit import Document, KeyPath

OUR_COMMENT = "added by npuops.ascend"
CRI_TABLES = {1: "cri", 2: CRI_V2, 3: CRI_V3, 4: CRI_V3}
DEFAULT_KEY = "default_runtime_name"
SYSTEMD = ("options", "SystemdCgroup")
# Settings that belong to one shim or one binary.
NOT_INHERITED = ("runtime_engine", "runtime_root", "options")
BASE_TEMPLATE = b'{{ template "base" . }}\n'
# For each minor version of Kubernetes, the first patch of k3s and RKE2 that has it.
BASE_TEMPLATE_FROM = {24: 17, 25: 13, 26: 8, 27: 5}


@dataclass(frozen=True)
class FoundConfig:
    """containerd's files and state, as they were read from a node."""

    state: ContainerdState
    # In the order in which containerd loads them.
    files: dict[str, bytes | None]
    import_patterns: list[str] = field(default_factory=list)
    templates: dict[str, bytes | None] = field(default_factory=dict)
    record: EditRecord | None = None

    def content(self, path: str) -> bytes | None:
        return self.files.get(path, self.templates.get(path))

    def document(self, path: str) -> Document:
        try:
            return Document(self.content(path))
        except ValueError as error:
            raise AscendError(f"Cannot edit {path}: {error}.", "Correct the file first.") from error


@dataclass(frozen=True)
class Edit:
    path: str
    content: bytes | None
    changes: list[KeyChange]
    record: EditRecord | None
    # For a template: the config as it would be generated.
    generated: bytes | None = None


def _is_set(value: Any) -> bool:
    """Return False for an empty value, and for the default sandbox mode, which a dump spells out."""
    return bool(value) and value != "podsandbox"


def _base_handler(state: ContainerdState) -> str:
    """Return the handler whose settings ours takes: the default, unless that is a sandbox such as Kata."""
    runtimes = state.on_disk.runtimes
    for name in (state.on_disk.default, "runc", *runtimes):
        if re.search(r"runc|v1\.linux", runtimes.get(name, {}).get("runtime_type", "")):
            return name
    return ""


def _systemd_cgroup(state: ContainerdState, stated: bool) -> bool:
    """Return our handler's SystemdCgroup: that of the base handler or, unless a file has `stated` it, the kubelet's."""
    inherited = state.on_disk.option(_base_handler(state), "SystemdCgroup") or state.legacy_systemd_cgroup
    return bool(inherited or (not stated and state.kubelet_cgroup_driver == "systemd"))


def is_written(state: ContainerdState, wanted: WantedHandler) -> bool:
    """Return True if the files have the handler as it is wanted."""
    outline = state.on_disk.outline(wanted.name)
    if wanted.default:
        has_right_default = outline.is_default
    else:
        has_right_default = not (outline.is_default and state.made_default)
    # The state does not tell whether a file states the cgroup driver, so both answers pass.
    cgroup_settings = (_systemd_cgroup(state, stated=True), _systemd_cgroup(state, stated=False))
    return outline.runs(wanted.binary) and has_right_default and outline.systemd_cgroup in cgroup_settings


def is_served(state: ContainerdState, name: str) -> bool:
    """Return True if the daemon serves the handler as the files have it."""
    return state.served is not None and state.served.outline(name) == state.on_disk.outline(name)


def _table(version: int) -> KeyPath:
    return ("plugins", CRI_TABLES[version], "containerd")


def _handler_table(found: FoundConfig, wanted: WantedHandler) -> Json:
    """Build our handler's table from that of the base handler."""
    name = _base_handler(found.state)
    base = found.state.on_disk.runtimes.get(name, {})
    documents = [found.document(path) for path in found.files]
    stated = any(
        document.get((*_table(version), "runtimes", name, *SYSTEMD)) is not None
        for document in documents
        for version in (1, 2, 3)
    )
    same_shim = base.get("runtime_type") == RUNC_V2
    inherited = {
        key: value
        for key, value in base.items()
        if _is_set(value) and key not in NOT_INHERITED and (same_shim or key != "runtime_path")
    }
    options = {key: value for key, value in base.get("options", {}).items() if value and same_shim}
    options |= {"BinaryName": wanted.binary, "SystemdCgroup": _systemd_cgroup(found.state, stated)}
    return inherited | {"runtime_type": RUNC_V2, "options": options}


class _Draft:
    """A document, with the list of what was changed in it."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.changes: list[KeyChange] = []

    def set(self, path: KeyPath, value: Any) -> None:
        old = self.document.get(path)
        if old != value:
            self.changes.append(KeyChange(list(path), old, value))
            if value is None:
                self.document.delete(path)
            else:
                self.document.set(path, value, OUR_COMMENT)


def _add(draft: _Draft, found: FoundConfig, wanted: WantedHandler, table: KeyPath, replaces_defaults: bool) -> None:
    handlers, handler = found.state.on_disk, _handler_table(found, wanted)
    path = (*table, "runtimes", wanted.name)
    if replaces_defaults and not draft.document.get((*table, "runtimes")):
        # On 1.x, the first handler in a file takes the place of the built-in runc, and CRI then fails to start.
        for name, settings in handlers.runtimes.items():
            draft.set((*table, "runtimes", name), {key: value for key, value in settings.items() if value})
    if draft.document.get(path) is None:
        draft.set(path, handler)
    else:
        for key in (("runtime_type",), ("options", "BinaryName"), SYSTEMD):
            if (draft.document.get((*path, *key)) or False) != flatten(handler)[key]:
                draft.set((*path, *key), flatten(handler)[key])
    if wanted.default and handlers.default != wanted.name:
        draft.set((*table, DEFAULT_KEY), wanted.name)
    elif not wanted.default and handlers.default == wanted.name and found.record:
        for change in found.record.changes:
            if change.path == [*table, DEFAULT_KEY]:
                draft.set((*table, DEFAULT_KEY), change.old)


def _record_after(found: FoundConfig, path: str, content: bytes, changes: list[KeyChange], is_new: bool) -> EditRecord:
    """Return our record after this edit. The first old value of each key is the one to roll back to."""
    before = found.content(path)
    earlier = found.record if found.record and found.record.path == path and not is_new else None
    merged = {tuple(change.path): change for change in earlier.changes} if earlier else {}
    for change in changes:
        key = tuple(change.path)
        is_in_recorded_table = any(len(table) < len(key) and key[: len(table)] == table for table in merged)
        if not is_in_recorded_table:
            merged[key] = replace(change, old=merged.get(key, change).old)
    is_only_ours = not earlier or earlier.written == digest_of(before)
    return EditRecord(
        path,
        earlier.original if earlier else before,
        digest_of(content) if is_only_ours else "",
        [change for change in merged.values() if change.old != change.new],
    )


def _refuse_unsupported(found: FoundConfig, wanted: WantedHandler, version: int) -> None:
    state, handlers = found.state, found.state.on_disk
    if re.match(r"0\.|1\.[0-5]\b", state.version):
        raise AscendError(f"The node has containerd {state.version}.", "Install containerd 1.6 or later.")
    if version not in CRI_TABLES or (version > 2 and state.version.startswith("1.")):
        raise AscendError(
            f"{state.config} has version {version}, whose tables containerd {state.version} ignores.",
            "Correct the file first.",
        )
    if handlers.default not in handlers.runtimes:
        raise AscendError(
            f"containerd's default handler, {handlers.default}, is not defined in {state.config}.",
            "Define it first: CRI cannot start without it.",
        )
    is_unrelated = (
        wanted.name in handlers.runtimes and "ascend" not in (wanted.name + handlers.binary(wanted.name)).lower()
    )
    if wanted.name == "runc" or (is_unrelated and not found.record):
        raise AscendError(
            f"containerd already has a handler called {wanted.name}, for another runtime.", "Choose another name."
        )


class ConfigWriter(StrEnum):
    """Who writes containerd's config. An edit of a generated one is lost at the next start."""

    PEOPLE = "people"
    RANCHER = "k3s or RKE2"
    K0S = "k0s, from /etc/k0s/containerd.d"
    MICROK8S = "MicroK8s, from containerd-template.toml"


def _config_writer(found: FoundConfig) -> ConfigWriter:
    path = found.state.config
    content = found.files[path] or b""
    if "/snap/microk8s/" in path:
        return ConfigWriter.MICROK8S
    if re.search(r"/agent/etc/containerd/", path) or re.search(rb"File generated by (k3s|rke2)", content):
        return ConfigWriter.RANCHER
    return ConfigWriter.K0S if b"k0s_managed=true" in content else ConfigWriter.PEOPLE


def additions(found: FoundConfig, wanted: WantedHandler) -> Iterator[Edit]:
    """Yield the edits that may add the handler, the likeliest first. The node's own containerd decides which does."""
    main, is_1x = found.state.config, found.state.version.startswith("1.")
    documents = {path: found.document(path) for path in found.files}
    declared = {path: document.get(("version",)) for path, document in documents.items()}
    version = declared[main] or 1
    if is_1x and not declared[main]:
        # On 1.x an imported file may give the version.
        version = next(filter(None, declared.values()), 1)
    _refuse_unsupported(found, wanted, version)
    writer = _config_writer(found)
    if writer in (ConfigWriter.K0S, ConfigWriter.MICROK8S):
        raise AscendError(
            f"{main} is generated by {writer}, so an edit would be lost.",
            "Add the handler there: see docs/containerd.md.",
        )
    if writer is ConfigWriter.RANCHER:
        yield _for_rancher(found, wanted, version, is_1x)
        return

    def files_with(*below: str) -> list[str]:
        """List the files that have this key below a CRI table, the last loaded first."""
        keys = [("plugins", table, *below) for table in CRI_TABLES.values()]
        return [path for path in reversed(documents) if any(documents[path].get(key) is not None for key in keys)]

    # On 1.x the last file with a CRI table replaces those before it; on 2.x the last value of each key wins.
    targets = files_with() if is_1x else files_with("containerd", "runtimes", wanted.name)
    if wanted.default and not is_1x:
        targets += files_with("containerd", DEFAULT_KEY)
    has_no_settings = not any(document.get(("plugins",)) for document in documents.values())
    for path in dict.fromkeys([*targets, main, *files_with()]):
        versions = [declared[path] if declared[path] and not is_1x else version]
        if not any(declared.values()) and has_no_settings:
            versions.insert(0, 2 if is_1x else 3)
        for number in versions:
            draft = _Draft(found.document(path))
            if number != version and not declared[path]:
                draft.set(("version",), number)
            yield _edit_with_handler(draft, found, wanted, path, _table(number), is_1x)
    if not is_1x and not declared[main]:
        # Some 2.x releases read a file with no version as if it had their own.
        yield _edit_with_handler(_Draft(found.document(main)), found, wanted, main, _table(3), is_1x)


def _edit_with_handler(
    draft: _Draft, found: FoundConfig, wanted: WantedHandler, path: str, table: KeyPath, is_1x: bool
) -> Edit:
    is_new = draft.document.get((*table, "runtimes", wanted.name)) is None
    _add(draft, found, wanted, table, is_1x)
    content = draft.document.content
    return Edit(path, content, draft.changes, _record_after(found, path, content, draft.changes, is_new))


def _template_block(name: str) -> re.Pattern[bytes]:
    return re.compile(
        rb"(?ms)^# BEGIN handler %b, %b\n.*?^# END handler %b\n" % (name.encode(), OUR_COMMENT.encode(), name.encode())
    )


def _lacks_base_template(kubernetes: str) -> bool:
    found = re.match(r"1\.(\d+)\.(\d+)", kubernetes)
    if not found:
        return False
    minor, patch = int(found[1]), int(found[2])
    return minor < min(BASE_TEMPLATE_FROM) or patch < BASE_TEMPLATE_FROM.get(minor, 0)


def _for_rancher(found: FoundConfig, wanted: WantedHandler, version: int, is_1x: bool) -> Edit:
    """Edit the template or the imported folder of k3s or RKE2, which write the config anew at each start."""
    main = found.state.config
    generated = found.files[main] or b""
    folders = [os.path.dirname(pattern) for pattern in found.import_patterns if pattern.endswith("/*.toml")]
    is_in_template = any(_template_block(wanted.name).search(content or b"") for content in found.templates.values())
    if found.document(main).get((*_table(version), "runtimes", wanted.name)) is not None and not is_in_template:
        raise AscendError(
            f"Your template for {main} already defines {wanted.name}, differently.", "Correct it there, or take it out."
        )
    if folders and not is_1x and not is_in_template:
        path = f"{folders[0]}/npuops-{wanted.name}.toml"
        draft = _Draft(found.document(path))
        draft.set(("version",), version)
        return _edit_with_handler(draft, found, wanted, path, _table(version), is_1x)
    if wanted.default:
        raise AscendError(
            "A template cannot set the default handler.", f"Start k3s or RKE2 with --default-runtime {wanted.name}."
        )

    existing = [path for path, content in found.templates.items() if content is not None]
    template_name = "config-v3.toml.tmpl" if version > 2 else "config.toml.tmpl"
    path = existing[0] if existing else os.path.join(os.path.dirname(main), template_name)
    if not existing and _lacks_base_template(found.state.kubernetes_version):
        raise AscendError(
            f"k3s or RKE2 {found.state.kubernetes_version} has no base template to extend.",
            f"Upgrade it to 1.24.17, 1.25.13, 1.26.8, 1.27.5 or later. Or copy {main} to {path}, and run again.",
        )
    draft = _Draft(Document(None))
    draft.set((*_table(version), "runtimes", wanted.name), _handler_table(found, wanted))
    if b"{{" in draft.document.content:
        raise AscendError(
            "The default handler's settings hold {{, which a template would expand.",
            "Add the handler to the template yourself.",
        )
    block = (
        f"# BEGIN handler {wanted.name}, {OUR_COMMENT}".encode()
        + draft.document.content
        + f"# END handler {wanted.name}\n".encode()
    )

    def extended(content: bytes) -> bytes:
        rest = _template_block(wanted.name).sub(b"", content)
        return rest + (b"" if rest.endswith(b"\n") else b"\n") + block

    content = extended(found.content(path) or BASE_TEMPLATE)
    return Edit(
        path,
        content,
        draft.changes,
        _record_after(found, path, content, draft.changes, not is_in_template),
        extended(generated),
    )


def removal(found: FoundConfig, name: str) -> Edit | None:
    """Return the edit that takes our handler out, or None if no file has it."""
    main, record = found.state.config, found.record
    for path, content in found.templates.items():
        if _template_block(name).search(content or b""):
            if record and record.written == digest_of(content):
                rest = record.original
            else:
                rest = _template_block(name).sub(b"", content or b"")
            changes = [KeyChange(change.path, change.new, None) for change in record.changes] if record else []
            return Edit(path, rest, changes, None, _template_block(name).sub(b"", found.files[main] or b""))
    if record is None or record.path not in found.files:
        record = _record_from_comment(found, name)
    if record is None:
        return None
    path = record.path
    draft = _Draft(found.document(path))
    for change in reversed(record.changes):
        _undo(draft, tuple(change.path), change, name)
    if record.written == digest_of(found.content(path)):
        return Edit(path, record.original, draft.changes, None)
    return Edit(path, draft.document.content, draft.changes, None) if draft.changes else None


def _undo(draft: _Draft, path: KeyPath, change: KeyChange, name: str) -> None:
    """Undo one change of ours, unless someone has edited that key since."""
    now = draft.document.get(path)
    if path[-2:] == ("runtimes", name):
        binary = Handlers("", {name: now or {}}).binary(name)
        is_ours = draft.document.has_comment(path, OUR_COMMENT) or binary == change.new["options"]["BinaryName"]
    elif path[-2:-1] == ("runtimes",):
        # The runc that we wrote out must stay while someone else's handler would displace the built-in one.
        is_ours = now == change.new and list(draft.document.get(path[:-1])) == [path[-1]]
    else:
        is_ours = now == change.new and path != ("version",)
    if is_ours:
        draft.set(path, change.old)
        for depth in range(len(path) - 1, 0, -1):
            # On 1.x even an empty table displaces the built-in handler.
            if change.old is None and draft.document.get(path[:depth]) == {}:
                draft.document.delete(path[:depth])


def _record_from_comment(found: FoundConfig, name: str) -> EditRecord | None:
    """Build a record from our comment in a file. An image that was baked elsewhere has our handler and no record."""
    for path in found.files:
        document = found.document(path)
        for version in (1, 2, 3):
            key = (*_table(version), "runtimes", name)
            if document.has_comment(key, OUR_COMMENT):
                return EditRecord(path, None, "", [KeyChange(list(key), None, {"options": {"BinaryName": ""}})])
    return None
