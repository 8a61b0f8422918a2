"""Write, restart, check and, if need be, roll back: one operation, journalled so that the next run can finish it."""

from __future__ import annotations

import contextlib
import os
import re
import time
from dataclasses import dataclass, replace

from ..._base.errors import AscendError, short_list
from ..._base.operation import changes, reads
from ..._system import files, process, systemd
from ..._system.records import Record
from .. import cri
from ..grpc import NoAnswer
from . import daemon as containerd_daemon
from . import hazards as containerd_hazards
from .config import Config, Handlers, Outline, read_file, redacted, served_handlers
from .daemon import Daemon
from .journal import JOURNAL, Baseline, ConfigLocation, EditRecord, HandlerRecord, Journal
from .state import Containerd, ContainerdState, containerd_of_file, running_containerd

START_SECONDS = 180
TEMPLATES = ("config-v3.toml.tmpl", "config.toml.tmpl")


@dataclass(frozen=True)
class HandlerTarget:
    """Which handler of which containerd is meant."""

    name: str
    # By default, those of the containerd that the kubelet uses.
    config: str | None
    containerd: str | None
    restart: bool


@dataclass(frozen=True)
class ConfigFiles:
    state: ContainerdState
    # A list of paths, since containerd loads them in order. A file that does not exist has None for its content.
    order: list[str]
    contents: dict[str, bytes | None]
    import_patterns: list[str]
    templates: dict[str, bytes | None]
    edit: EditRecord | None
    binary_exists: bool


@dataclass(frozen=True)
class Trial:
    """What containerd makes of edited copies of its files."""

    handlers: Handlers
    # The names of the other settings that the edit would change.
    side_effects: list[str]
    hazards: list[str]
    # The restart is also one of a k3s or RKE2 server.
    restarts_server: bool = False
    restarts_kubelet: bool = False


@dataclass(frozen=True)
class FileChange:
    path: str
    content: bytes | None
    generated: bool
    # The digest of each file that the edit was worked out from.
    based_on: dict[str, str]
    outline: Outline
    edit: EditRecord | None


def _open(target: HandlerTarget) -> Containerd:
    opener = running_containerd if target.restart else containerd_of_file
    return opener(target.name, target.config, target.containerd)


@reads(secret=True)
def read(target: HandlerTarget, binary: str) -> ConfigFiles | None:
    """Read the config and its imports. Return None while an earlier run's change is unfinished."""
    if target.restart and JOURNAL.find():
        return None
    containerd = _open(target)
    config = containerd.config
    contents = config.loaded_files()
    templates = (os.path.join(os.path.dirname(config.path), name) for name in TEMPLATES)
    return ConfigFiles(
        state=containerd.state(),
        order=list(contents),
        contents=contents,
        import_patterns=config.import_patterns(config.path, contents[config.path]),
        templates={path: read_file(path) for path in templates},
        edit=containerd.record.load().edit,
        binary_exists=os.path.isfile(binary) and os.access(binary, os.X_OK),
    )


@reads(secret=True)
def trial(target: HandlerTarget, edits: dict[str, bytes | None]) -> Trial:
    """Load edited copies of the files, and report what would change. The real files are not touched."""
    containerd = _open(target)
    after = containerd.config.dump_after(edits)
    side_effects = containerd.dump.differences(after, containerd.name)
    daemon = containerd.daemon
    with_kubelet = daemon is not None and containerd_hazards.restarts_kubelet(daemon)
    is_server = daemon is not None and with_kubelet and containerd_hazards.restarts_control_plane(daemon)
    return Trial(after.handlers, side_effects, _hazards(containerd) if target.restart else [], is_server, with_kubelet)


def _config_hazards(containerd: Containerd, daemon: Daemon) -> list[str]:
    """List how the config differs from what the daemon loaded: by our record of this very daemon, or else by asking it."""
    known = containerd.record.load().baseline
    if known and known.daemon == daemon.identity():
        is_same = known.digest == containerd.dump.digest(containerd.name)
        return [] if is_same else [f"{containerd.config.path} differs from what the running daemon loaded"]
    return containerd_hazards.of_config(daemon, containerd.config, containerd.dump, containerd.live, containerd.name)


def _hazards(containerd: Containerd) -> list[str]:
    """List what a restart would do besides loading the handler."""
    daemon = containerd.daemon
    if daemon is None or not daemon.unit:
        raise AscendError("containerd is not run by a systemd service.", "Use restart: false and restart it yourself.")
    return [
        *containerd_hazards.of_unit(daemon),
        *containerd_hazards.of_kubelet(daemon),
        *containerd_hazards.of_rancher_config(daemon),
        *containerd_hazards.of_binary(daemon),
        *_config_hazards(containerd, daemon),
    ]


def unsafe_restart(hazards: list[str]) -> AscendError:
    return AscendError(
        f"Restarting containerd would do more than load the handler: {'; '.join(hazards)}.",
        "Stop what would be harmed, or load a pending change by restarting containerd yourself, and run again. "
        "Or accept it with force_restart (npu_runtime_force_restart).",
    )


@changes(secret=True)
def commit(target: HandlerTarget, change: FileChange, force: bool) -> None:
    """Check again that the change is safe, then write the file and restart containerd if it must."""
    containerd = _open(target)
    name, daemon, config = containerd.name, containerd.daemon, containerd.config
    changed = [path for path, digest in change.based_on.items() if files.digest_of(read_file(path)) != digest]
    changed += [path for path in config.loaded_files() if path not in change.based_on]
    if changed:
        raise AscendError(f"{short_list(changed)} changed on the node while the edit was being prepared.", "Run again.")
    restart = target.restart and served_handlers(containerd.live).outline(name) != change.outline
    hazards = _hazards(containerd) if restart and not force else []
    if hazards:
        raise unsafe_restart(hazards)
    record, digest = containerd.record.load(), containerd.dump.digest(name)
    if daemon and not _config_hazards(containerd, daemon):
        record = replace(record, baseline=Baseline(daemon.identity(), digest))
    journal = Journal(
        name=name,
        path=change.path,
        before=read_file(change.path),
        content=change.content,
        generated=change.generated,
        outline=change.outline,
        digest=digest,
        edit=change.edit,
        record_name=containerd.record.name,
        record=record,
        config=ConfigLocation(config.binary, config.path, config.folder),
        daemon=daemon if restart else None,
    )
    if restart:
        JOURNAL.save(journal)
    _apply(journal)


def _would_stop_workloads(daemon: Daemon) -> bool:
    """Return True if a restart would stop workloads. A containerd that is down needs its restart in any case."""
    if _health_problem(daemon, wait=False):
        return False
    running = containerd_daemon.find()
    return bool(containerd_hazards.of_unit(running) or containerd_hazards.of_kubelet(running))


@reads()
def pending_restarts_kubelet() -> bool:
    """Return True if the restart of a killed run's change is also one of the kubelet."""
    journal = JOURNAL.find()
    if journal is None or journal.daemon is None:
        return False
    # The unit may be down, and then only its name tells.
    return journal.daemon.unit.startswith(("k3s", "rke2")) or containerd_hazards.restarts_kubelet(journal.daemon)


@changes(secret=True)
def finish_pending() -> None:
    """Finish the change that a killed run left in the journal, or roll it back."""
    journal = JOURNAL.find()
    if journal is None or journal.daemon is None:
        return
    if read_file(journal.path) == journal.content and _loads_as_planned(journal):
        # Workloads may have started since the run was killed.
        if _would_stop_workloads(journal.daemon):
            # The change then starts anew, with the usual refusal and its override.
            _roll_back(journal, restart=False)
        else:
            _apply(journal)
    elif read_file(journal.path) == journal.before:
        _roll_back(journal, restart=bool(_health_problem(journal.daemon, wait=False)))
    else:
        # Someone has edited the file since, so it is theirs again and the usual checks apply.
        JOURNAL.save(None)


def _write_or_remove(path: str, content: bytes | None) -> None:
    if content is None:
        files.remove(os.path.realpath(path))
    elif content != read_file(path):
        files.write(path, content)


def _loads_as_planned(journal: Journal) -> bool:
    """Return True if the files on disk give the planned handler, and all other settings as they were."""
    try:
        dump = Config(*journal.config).dump()
    except AscendError:
        return False
    # A template has no effect until a restart writes the config from it.
    has_handler = journal.generated or dump.handlers.outline(journal.name) == journal.outline
    return has_handler and dump.digest(journal.name) == journal.digest


def _apply(journal: Journal) -> None:
    """Write the file and restart the daemon, as the journal says. Roll back if either fails."""
    stored, record = Record(journal.record_name, HandlerRecord), replace(journal.record, edit=journal.edit)
    try:
        if journal.edit:
            stored.save(record)
        _write_or_remove(journal.path, journal.content)
        if not _loads_as_planned(journal):
            raise AscendError(
                f"{journal.path} did not load as its trial copy did.", "Please report this.", "It was put back."
            )
    except (AscendError, OSError):
        _roll_back(journal, restart=False)
        raise
    if journal.daemon:
        _restart_or_roll_back(journal, journal.daemon)
        with contextlib.suppress(AscendError):
            record = replace(record, baseline=Baseline(containerd_daemon.find().identity(), journal.digest))
    stored.save(record if journal.edit else None)
    if journal.daemon:
        JOURNAL.save(None)


def _restart_or_roll_back(journal: Journal, daemon: Daemon) -> None:
    since = time.time()
    problem = _restart(daemon)
    try:
        if not problem and served_handlers(cri.live_config(daemon.socket)).outline(journal.name) != journal.outline:
            problem = "it does not serve the handler as written"
    except NoAnswer as error:
        problem = f"its CRI service stopped answering ({error})"
    if not problem and not _loads_as_planned(journal):
        problem = "the restart changed other settings too"
    if problem:
        log = error_in_log(systemd.journal(daemon.unit, since))
        remaining = _roll_back(journal, restart=True)
        health = (
            f"but containerd is STILL NOT HEALTHY ({remaining})" if remaining else "and containerd is healthy again"
        )
        raise AscendError(
            f"containerd did not come up with the change: {problem}." + (f" Its log says: {log}" if log else ""),
            f"See journalctl -u {daemon.unit}.",
            f"{journal.path} was restored, {health}.",
        )


def _roll_back(journal: Journal, restart: bool) -> str:
    """Put the file and our record back. Return what is still wrong after the restart, or the empty string."""
    _write_or_remove(journal.path, journal.before)
    problem = _restart(journal.daemon) if restart and journal.daemon else ""
    Record(journal.record_name, HandlerRecord).save(None if journal.record == HandlerRecord() else journal.record)
    if journal.daemon:
        JOURNAL.save(None)
    return problem


def error_in_log(log: list[str]) -> str:
    """Pick the line of the daemon's log that says what went wrong. It also warns of every plugin that is not used."""
    for pattern in (r"^containerd: |level=fatal", r"failed to load plugin.*\bcri\b", r"level=error", r"(?i)fail|error"):
        lines = [line for line in log if re.search(pattern, line) and "level=info" not in line]
        if lines:
            return redacted(lines[0])[:500]
    return ""


def _restart(daemon: Daemon) -> str:
    """Restart the daemon. Return what is wrong afterwards, or the empty string."""
    process.run(["systemctl", "reset-failed", daemon.unit])
    try:
        status = process.run(["systemctl", "restart", daemon.unit], START_SECONDS).status
    except process.TimedOut:
        return f"{daemon.unit} did not start in {START_SECONDS} s"
    return f"{daemon.unit} failed to start" if status else _health_problem(daemon, wait=True)


def _health_problem(daemon: Daemon, wait: bool) -> str:
    """Return why the daemon's CRI service is not ready, or the empty string."""
    deadline = time.monotonic() + (START_SECONDS if wait else 0)
    while True:
        try:
            cri.live_config(daemon.socket)
            return ""
        except NoAnswer as error:
            failure = redacted(cri.plugin_failure(daemon.socket))
            if failure:
                return f"the CRI plugin failed to load: {failure}"
            if systemd.show(daemon.unit, "SubState")["SubState"] in ("failed", "dead", "auto-restart"):
                return f"{daemon.unit} exited"
            if time.monotonic() >= deadline:
                return f"its CRI service does not answer ({error})"
        time.sleep(0.1)
