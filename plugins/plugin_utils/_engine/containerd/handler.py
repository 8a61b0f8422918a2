"""Converge containerd's handler on one node: read, edit here, try on the node, then commit there."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ....module_utils._base.errors import AscendError, Code, short_list
from ....module_utils._engine.containerd import change as containerd_change
from ....module_utils._engine.containerd.change import ConfigFiles, FileChange, HandlerTarget, Trial, unsafe_restart
from ....module_utils._engine.containerd.checks import OPEN_DEFAULT, TAKEOVER
from ....module_utils._engine.containerd.config import Handlers, Outline
from ....module_utils._engine.containerd.toml_reader import flatten
from ....module_utils._engine.wanted import WantedHandler
from ....module_utils._system.files import digest_of
from ..._core import change_plan
from ..._core.change_plan import Service
from ..._core.host import Host
from ..._core.store import Lock, Slot
from ..._data import Json
from ..._settings.variables import DNS_LABEL, DNS_LABEL_RULE
from . import edit as containerd_edit
from .edit import Edit, FoundConfig
from .toml_edit import render, render_key

# By host, target, edit and files, so that the change need not repeat the trial that its plan has made.
TRIAL = Slot("containerd-trial", Trial)
# Both last until the process ends: a restart has worked, and the host on which one has failed.
RESTART_WORKED = Slot("restart-worked", bool)
RESTART_FAILED_ON = Slot("restart-failed", str)
SERVER = Lock("server-restart")


@dataclass(frozen=True)
class ApplyOptions:
    """The options of containerd_handler that say where and how the handler is applied."""

    config: str | None = None
    containerd: str | None = None
    restart: bool = True
    force_restart: bool = False


@dataclass(frozen=True)
class Decision:
    found: FoundConfig
    edit: Edit
    outline: Outline
    restart: bool
    trial: Trial


def _target(wanted: WantedHandler, options: ApplyOptions) -> HandlerTarget:
    return HandlerTarget(wanted.name, options.config, options.containerd, options.restart)


def _found(read: ConfigFiles) -> FoundConfig:
    in_order = {path: read.contents[path] for path in read.order}
    return FoundConfig(read.state, in_order, read.import_patterns, read.templates, read.edit)


def _why_unsafe(found: FoundConfig, wanted: WantedHandler, after: Handlers, side_effects: list[str]) -> str:
    """Return why a tried edit does not change our handler and nothing else, or the empty string if it does."""
    before = found.state.on_disk
    if side_effects:
        return f"the edit would also change {short_list(side_effects, 4)}"
    if after.default not in after.runtimes:
        return f"the default handler, {after.default}, would be left undefined"
    if after.default != before.default and wanted.name not in (after.default, before.default):
        return "the edit would change the default handler"
    if not wanted.present:
        return ""
    if not after.outline(wanted.name).runs(wanted.binary):
        return f"containerd {found.state.version} ignores the handler there"
    is_default = after.default == wanted.name
    default_is_ours_to_set = wanted.default or found.state.made_default
    if default_is_ours_to_set and is_default != wanted.default:
        return "another file decides the default handler"
    return ""


def _try_edit(host: Host, found: FoundConfig, target: HandlerTarget, edit: Edit) -> Trial:
    """Try the edit on copies of the files. An earlier result for the same files is reused; the commit checks again."""
    tried = {found.state.config: edit.generated} if edit.generated is not None else {edit.path: edit.content}
    key = f"{digest_of(repr((target, tried, found.files, found.state.version)).encode())} {host.name}"
    trial = TRIAL.get(host.store, key) or host.run(containerd_change.trial, target, dict(tried))
    if not trial.hazards:
        TRIAL.put(host.store, trial, key)
    return trial


def _first_safe_edit(
    host: Host, found: FoundConfig, wanted: WantedHandler, options: ApplyOptions, edits: Iterable[Edit]
) -> Decision:
    """Try each edit on the node, and take the first that changes only our handler."""
    reasons = []
    for edit in edits:
        try:
            trial = _try_edit(host, found, _target(wanted, options), edit)
        except AscendError as error:
            # Only containerd's refusal of the copy speaks against this edit.
            if error.code is not Code.CONFIG_REJECTED:
                raise
            reasons.append(f"{edit.path}: {error.detail.rstrip('.')}")
            continue
        after = trial.handlers
        if reason := _why_unsafe(found, wanted, after, trial.side_effects):
            reasons.append(f"{edit.path}: {reason}")
            continue
        served = found.state.served
        restart = options.restart and (served is None or served.outline(wanted.name) != after.outline(wanted.name))
        if restart and trial.hazards and not options.force_restart:
            raise unsafe_restart(trial.hazards)
        return Decision(found, edit, after.outline(wanted.name), restart, trial)
    raise AscendError(
        f"The {wanted.name} handler cannot be {'added' if wanted.present else 'removed'} safely. {reasons[0]}.",
        "Bring the file to this containerd's own version (containerd config migrate), or edit it by hand.",
    )


def decide(host: Host, found: FoundConfig, wanted: WantedHandler, options: ApplyOptions) -> Decision | None:
    """Choose the edit, or return None if there is nothing to do. Change nothing, and raise what would stop the change."""
    state = found.state
    edits: Iterable[Edit]
    if wanted.present:
        edits = [] if containerd_edit.is_written(state, wanted) else containerd_edit.additions(found, wanted)
    else:
        removal = containerd_edit.removal(found, wanted.name)
        edits = [removal] if removal else []
    if not edits:
        if not options.restart or containerd_edit.is_served(state, wanted.name):
            return None
        edits = [Edit(state.config, found.files[state.config], [], found.record)]
    decision = _first_safe_edit(host, found, wanted, options, edits)
    changes_nothing = decision.edit.content == found.content(decision.edit.path) and not decision.restart
    return None if changes_nothing else decision


def dry_run(host: Host, wanted: WantedHandler, options: ApplyOptions) -> None:
    """Raise what would stop `converge`."""
    if read := host.run(containerd_change.read, _target(wanted, options), wanted.binary):
        decide(host, _found(read), wanted, options)


def converge(host: Host, wanted: WantedHandler, options: ApplyOptions) -> Json:
    """Add or remove the handler, and return the result of containerd_handler."""
    if not re.fullmatch(DNS_LABEL, wanted.name):
        raise AscendError(
            f"The handler's name, {wanted.name!r}, must be {DNS_LABEL_RULE}, or no RuntimeClass can name it.",
            "Correct it.",
        )
    if not wanted.binary.startswith("/") or not wanted.binary.isprintable():
        raise AscendError(f"binary must be an absolute path, not {wanted.binary!r}.", "Correct it.")
    read = host.run(containerd_change.read, _target(wanted, options), wanted.binary)
    restarted = read is None
    while read is None:
        host.show_change("containerd", "an earlier run stopped between writing and restarting", "finished")
        if host.check_mode:
            change_plan.change(host, "Finish the change to containerd that an earlier run left unfinished")
            if host.run(containerd_change.pending_restarts_kubelet):
                text = "containerd restarts, and with it the kubelet and, on a server, the control plane."
            else:
                text = "containerd restarts."
            change_plan.restart(host, Service.CONTAINERD, text)
            change_plan.not_known(host, "Further changes to containerd are not known until that change is finished.")
            return {"restarted": True}
        # With containerd perhaps down, nothing tells whether this is a server.
        _restart_in_turn(host, lambda: host.run(containerd_change.finish_pending), is_server=True)
        read = host.run(containerd_change.read, _target(wanted, options), wanted.binary)
    found = _found(read)
    decision = decide(host, found, wanted, options)
    _warn(host, found, wanted, decision)
    if decision:
        if wanted.present and options.restart and not host.check_mode and not read.binary_exists:
            raise AscendError(
                f"{wanted.binary} is not an executable file on the node.",
                "Install the runtime first, or correct binary.",
            )
        if not host.check_mode:
            _commit(host, decision, wanted, options)
        _show(host, decision)
        _add_to_plan(host, wanted, decision)
    return {
        "path": decision.edit.path if decision else found.state.config,
        "restarted": restarted or bool(decision and decision.restart),
        "taken_over": bool(found.state.taken_over),
    }


def _warn(host: Host, found: FoundConfig, wanted: WantedHandler, decision: Decision | None) -> None:
    if found.state.taken_over:
        host.warn(f"{host.name}: {TAKEOVER} It is left as it is.")
    if wanted.present and wanted.default:
        host.warn(OPEN_DEFAULT.format(name=wanted.name))
    if (
        not wanted.present
        and not decision
        and wanted.name in found.state.on_disk.runtimes
        and not any(found.templates.values())
    ):
        host.warn(f"{host.name}: the {wanted.name} handler was not added by this collection, so it stays.")


def _as_toml(path: list[str], value: object) -> str:
    leaves = flatten({path[-1]: value}, tuple(path[:-1]))
    return "".join(f"{render_key(key)} = {render(leaf)}\n" for key, leaf in leaves.items() if leaf is not None)


def _show(host: Host, decision: Decision) -> None:
    """Show only the keys that change: the lines around them may hold a registry's password."""
    before = "".join(_as_toml(change.path, change.old) for change in decision.edit.changes)
    after = "".join(_as_toml(change.path, change.new) for change in decision.edit.changes)
    if decision.restart:
        after += "# and containerd is restarted\n"
    host.show_change(decision.edit.path, before, after)


def _add_to_plan(host: Host, wanted: WantedHandler, decision: Decision) -> None:
    if decision.edit.changes:
        as_default = " as the default" if wanted.default else ""
        change_plan.change(host, f"Configure containerd's handler {wanted.name}{as_default} in {decision.edit.path}")
    else:
        change_plan.change(host, f"Make containerd load its handler {wanted.name}")
    if not decision.restart:
        return
    trial = decision.trial
    if trial.restarts_server:
        text = "containerd restarts, and with it the kubelet and the control plane."
    elif trial.restarts_kubelet:
        text = "containerd restarts, and with it the kubelet."
    else:
        text = "containerd restarts."
    change_plan.restart(host, Service.CONTAINERD, text)
    if trial.hazards:
        forced = f"The restart is forced, although {'; '.join(trial.hazards)}."
        change_plan.restart(
            host, Service.DEVICE_PLUGIN, f"{forced} The device plugin and other containers may restart."
        )


def _commit(host: Host, decision: Decision, wanted: WantedHandler, options: ApplyOptions) -> None:
    found, edit = decision.found, decision.edit
    based_on = {path: digest_of(found.content(path)) for path in (*found.files, edit.path)}
    change = FileChange(edit.path, edit.content, edit.generated is not None, based_on, decision.outline, edit.record)

    def commit() -> None:
        host.run(containerd_change.commit, _target(wanted, options), change, options.force_restart)

    if decision.restart:
        _restart_in_turn(host, commit, decision.trial.restarts_server)
    else:
        commit()


def _restart_in_turn(host: Host, work: Callable[[], None], is_server: bool) -> None:
    """Run `work`, which restarts containerd, when it is this node's turn.

    One node restarts alone first, and none after a restart has failed. Servers go singly, so that etcd keeps its quorum.
    """
    store = host.store

    def restart() -> None:
        if failed := RESTART_FAILED_ON.get(store):
            raise AscendError(
                f"containerd was not restarted here, because its restart failed on {failed}.",
                f"Fix {failed}, or leave it out with --limit.",
            )
        try:
            work()
        except Exception as error:
            # A refusal restarted nothing, so it says nothing about the other nodes.
            if not (isinstance(error, AscendError) and error.changed_nothing):
                RESTART_FAILED_ON.put(store, host.name)
            raise
        RESTART_WORKED.put(store, True)

    with RESTART_WORKED.held(store):
        if not RESTART_WORKED.get(store):
            restart()
            return
    with SERVER.held(store) if is_server else contextlib.nullcontext():
        restart()
