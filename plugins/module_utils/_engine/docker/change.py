"""Edit daemon.json, reload Docker, and put the file back if that is refused. A restart would stop every container."""

from __future__ import annotations

import json
import os
import re
import signal
import tempfile
import time
from dataclasses import dataclass, replace

from ..._base.errors import AscendError, short_list
from ..._base.operation import changes, reads, require_root
from ..._system import files, process, procfs, systemd
from ..wanted import WantedHandler
from . import config, containers, pending, state
from . import daemon as docker_daemon
from .config import DockerEditRecord
from .daemon import Dockerd
from .flags import DEFAULT, RUNTIMES, Settings

RELOAD_SECONDS = 20
REFUSAL = r"Error (reloading configuration|reconfiguring the daemon)|unable to configure the Docker daemon"


@dataclass(frozen=True)
class ChangeSummary:
    """What changes in daemon.json. It has only our keys, since the rest of the file may hold a password."""

    path: str
    before: str
    after: str
    changed: bool
    reloaded: bool
    # Someone else added a runtime of that name, so it stays.
    is_foreign: bool = False


@dataclass(frozen=True)
class _Edit:
    daemon: Dockerd
    by_flags: Settings
    before: bytes | None
    settings: Settings
    content: bytes | None
    record: DockerEditRecord | None
    summary: ChangeSummary


def _is_served(daemon: Dockerd, settings: Settings, name: str) -> bool:
    """Return True if the daemon agrees with these settings on the runtime's path, and on whether it is the default."""
    info = daemon.info()
    has_same_path = pending.served_runtimes(info).get(name, "") == config.path_of(settings, name)
    is_default, should_be_default = info.get("DefaultRuntime") == name, settings.get(DEFAULT) == name
    return has_same_path and is_default == should_be_default


def _our_keys_as_text(settings: Settings, name: str) -> str:
    lines = []
    path = config.path_of(settings, name)
    if path:
        lines.append(f'"{RUNTIMES}": {json.dumps({name: {"path": path}})}')
    if DEFAULT in settings:
        lines.append(f'"{DEFAULT}": {json.dumps(settings[DEFAULT])}')
    return "\n".join(lines)


def _is_newer_than_daemon(daemon: Dockerd, record: DockerEditRecord | None, content: bytes | None) -> bool:
    """Return True if someone else has written the file since the daemon last loaded it."""
    if content is None or (record and record.written == files.digest_of(content)):
        return False
    written = os.path.getmtime(daemon.config)
    log = systemd.journal(daemon.unit, written) if daemon.unit else []
    return written > procfs.started_at(daemon.pid) and not any("Reloaded configuration" in line for line in log)


def _refuse_clash(daemon: Dockerd, settings: Settings, by_flags: Settings) -> None:
    flag = {RUNTIMES: "--add-runtime", DEFAULT: "--default-runtime"}
    for key in by_flags:
        if key in settings:
            raise AscendError(
                f'dockerd is started with {flag[key]}, so it refuses a {daemon.config} that has "{key}".',
                f"Move that flag from {daemon.unit or 'its command line'} into the file, and restart Docker when its containers may stop.",
            )


def _refuse_losing_access_control(daemon: Dockerd) -> None:
    if daemon.has_authorization_flag:
        raise AscendError(
            "dockerd is started with --authorization-plugin. A reload would turn that access control off.",
            f'Move the flag from {daemon.unit or "its command line"} to "{pending.AUTHORIZATION}" in {daemon.config}. '
            "Restart Docker when its containers may stop, and run again.",
        )


def _validate(daemon: Dockerd, content: bytes) -> None:
    """Let dockerd check the content, which it can from version 23. An older one refuses the reload, which is harmless."""
    program = f"{procfs.PROC}/{daemon.pid}/exe"
    if "--validate" not in process.run([program, "--help"]).output:
        return
    with tempfile.NamedTemporaryFile(prefix="npuops-", suffix=".json") as copy:
        copy.write(content)
        copy.flush()
        done = process.run([program, "--validate", "--config-file", copy.name])
        if done.status:
            reason = process.tail(done.output, 2).replace(copy.name, daemon.config)
            raise AscendError(f"Docker would refuse {daemon.config}: {reason}", "Correct the file.")


def _refuse_while_in_use(daemon: Dockerd, name: str) -> None:
    users = [entry.name for entry in containers.list_running(daemon) if entry.runtime == name]
    if users:
        raise AscendError(
            f"The container {short_list(users)} runs under the {name} runtime, and could not be started again without it.",
            "Wait until it has ended, and run again.",
        )


def _edited(
    daemon: Dockerd, wanted: WantedHandler, before: bytes | None, stored: DockerEditRecord | None
) -> tuple[Settings, bytes | None, DockerEditRecord | None]:
    """Return the settings, the file's content and our record, as they should be afterwards."""
    old = config.parse(daemon.config, before)
    is_as_we_left_it = not stored or files.digest_of(before) in (stored.written, files.digest_of(stored.original))

    def content_of(new: Settings) -> bytes | None:
        return before if new == old else config.render(new, before)

    if wanted.present:
        known = stored or DockerEditRecord(daemon.config, before)
        new, record_changes = config.with_ours(old, wanted, known, daemon.flags)
        content = content_of(new)
        if not stored and not record_changes:
            return new, content, None
        written = files.digest_of(content) if is_as_we_left_it else ""
        return new, content, replace(known, written=written, **record_changes)
    if not stored:
        return old, before, None
    if is_as_we_left_it and stored.written:
        return config.parse(daemon.config, stored.original), stored.original, None
    new = config.without_ours(old, wanted.name, stored)
    return new, content_of(new), None


def _prepare_edit(wanted: WantedHandler, force: bool) -> _Edit:
    """Work out the edit, and raise if it or the reload would not be safe. Nothing is changed."""
    require_root("Configuring Docker")
    daemon, name = docker_daemon.find(), wanted.name
    if wanted.present:
        daemon.refuse_snap()
    before, stored, by_flags = files.read_bytes(daemon.config), state.record_of(name).find(), state.flags(daemon)
    old = config.parse(daemon.config, before)
    new, content, record = _edited(daemon, wanted, before, stored)
    running = {**new, **daemon.flags}
    reloads = bool(wanted.present or stored) and not _is_served(daemon, running, name)
    if content != before or reloads:
        config.refuse_repeated_keys(daemon.config, before)
        _refuse_clash(daemon, new, by_flags)
    if reloads and not config.path_of(running, name):
        _refuse_while_in_use(daemon, name)
    if reloads:
        _refuse_losing_access_control(daemon)
        _validate(daemon, config.render(new, before))
        others = pending.unloaded_keys(
            old, by_flags, daemon.info(), name, _is_newer_than_daemon(daemon, stored, before)
        )
        if others and not force:
            raise AscendError(
                f"Reloading Docker would also load someone else's pending change of {daemon.config}: {short_list(others)}.",
                "Review that change and run systemctl reload docker, or accept it with force_reload (npu_runtime_force_restart).",
            )
    is_foreign = not wanted.present and bool(config.path_of(new, name))
    summary = ChangeSummary(
        daemon.config,
        _our_keys_as_text(old, name),
        _our_keys_as_text(new, name),
        content != before or reloads,
        reloads,
        is_foreign,
    )
    return _Edit(daemon, by_flags, before, new, content, record, summary)


@reads()
def dry_run(wanted: WantedHandler, force: bool) -> ChangeSummary:
    return _prepare_edit(wanted, force).summary


def _write_or_remove(path: str, content: bytes | None) -> None:
    if content is None:
        files.remove(os.path.realpath(path))
    elif content != files.read_bytes(path):
        files.write(path, content)


def _reload(edit: _Edit, settings: Settings, name: str) -> str:
    """Load these settings. Return why the daemon refused them, or the empty string. The command succeeds either way."""
    daemon, since = edit.daemon, time.time()
    _write_or_remove(daemon.config, config.render(config.for_reload(settings, edit.by_flags), edit.before))
    if daemon.unit and systemd.show(daemon.unit, "CanReload")["CanReload"] == "yes":
        process.run(["systemctl", "reload", daemon.unit])
    else:
        os.kill(daemon.pid, signal.SIGHUP)
    running = {**settings, **daemon.flags}
    while not _is_served(daemon, running, name):
        log = systemd.journal(daemon.unit, since) if daemon.unit else []
        refusals = [line for line in log if re.search(REFUSAL, line)]
        if refusals:
            message = refusals[0].partition("msg=")[2].strip('"') or refusals[0]
            # A URL in it may have a password.
            return re.sub(r"://[^/\s]*@", "://", message)[:400]
        if time.time() > since + RELOAD_SECONDS:
            return f"after {RELOAD_SECONDS} s docker info does not show it"
        time.sleep(0.2)
    return ""


@changes()
def converge(wanted: WantedHandler, force: bool) -> ChangeSummary:
    edit, stored = _prepare_edit(wanted, force), state.record_of(wanted.name)
    path, earlier = edit.daemon.config, stored.find()
    if wanted.present and edit.summary.changed and not os.access(wanted.binary, os.X_OK):
        raise AscendError(
            f"{wanted.binary} is not an executable file on the node.", "Install the runtime first, or correct binary."
        )
    try:
        if edit.record:
            stored.save(edit.record)
        refusal = _reload(edit, edit.settings, wanted.name) if edit.summary.reloaded else ""
        if refusal:
            raise AscendError(
                f"Docker did not take the change: {refusal.rstrip('.')}.",
                f"See journalctl -u {edit.daemon.unit or 'docker'}.",
                f"{path} was put back, and Docker and its containers run on.",
            )
        _write_or_remove(path, edit.content)
    except (AscendError, OSError):
        _write_or_remove(path, edit.before)
        stored.save(earlier)
        raise
    stored.save(edit.record)
    return edit.summary
