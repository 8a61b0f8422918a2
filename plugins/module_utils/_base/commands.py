"""The commands that messages suggest. Each stands in backticks, and the bastion adds the user's own options to it."""

from __future__ import annotations

import json
import re
import shlex

from . import host_patterns

PLAYBOOK = "ansible-playbook npuops.ascend."
KUBECTL = "kubectl "


def _quoted(word: str) -> str:
    """Quote a word for the shell.

    A backtick in it would end the command, and let the rest of the word start another.
    """
    return shlex.quote(word.replace("`", "'"))


def _assignment(name: str, value: object) -> str:
    """Return the argument of -e for one variable.

    The value may come from a Node's annotation, so it must stay one value and must not be read as a template.
    """
    text = "true" if value is True else str(value)
    if re.fullmatch(r"[\w./:@+,%~-]*", text, re.ASCII):
        return f"{name}={text}"
    tag = "!unsafe " if isinstance(value, str) and "{" in text else ""
    literal = json.dumps(value, ensure_ascii=False).replace("`", "\\u0060")
    return f'{{"{name}": {tag}{literal}}}'


def playbook(name: str, *options: str, **variables: object) -> str:
    """Return the command that runs one of our playbooks, in backticks."""
    words = list(options)
    for key, value in variables.items():
        words += ["-e", _assignment(key, value)]
    return f"`{PLAYBOOK}{name}{''.join(f' {_quoted(word)}' for word in words)}`"


def on(hosts: str | list[str], name: str, *options: str, **variables: object) -> str:
    """Return the command that runs a playbook on these hosts only."""
    names = [hosts] if isinstance(hosts, str) else hosts
    return playbook(name, "--limit", ",".join(map(host_patterns.only, names)), *options, **variables)


def kubectl(*words: str) -> str:
    return f"`{KUBECTL}{' '.join(map(_quoted, words))}`"


def finish_or_give_up(name: str, host: str, gives_up: str = "") -> str:
    """Return the advice for a node that this playbook has left half done.

    `gives_up` names the playbook that can abandon the work, if that is another one.
    """
    # The variables that the user's tasks need may be secret, so they are not recorded.
    options = " with the job's own -e options" if name == "maintain" else ""
    if not host:
        return f"Run {playbook(name)} again{options} to finish it. docs/upgrades.md says how to give it up."
    abandon = on(host, gives_up or name, ascend_upgrade_abandon=True)
    return f"Run {on(host, name)}{options} to finish it, or {abandon} to give it up."


def open_node(host: str) -> str:
    """Return the command that ends a node's quarantine."""
    return playbook("quarantine", ascend_node=host, ascend_quarantine_open=True)


SITE, VERIFY, UPGRADE, MAINTAIN, BUNDLE = map(playbook, ("site", "verify", "upgrade", "maintain", "bundle"))
FIND_UNHEALTHY = playbook("find_pods", ascend_device="unhealthy")
RUN_SITE = f"Run {SITE}."
RUN_VERIFY = f"Run {VERIFY}."
RUN_UPGRADE = f"Run {UPGRADE}, or correct the inventory."


def make_bundle(host: str = "") -> str:
    """Return the advice on how to get a driver bundle for a kernel."""
    advice = f"{BUNDLE} makes one from an os_managed node that runs this kernel."
    if not host:
        return f"{advice} If there is none, docs/maintenance.md says how a precompiled node becomes one."
    return f"{advice} If there is none, {on(host, 'upgrade', npu_driver_mode='os_managed')} makes this node one: see docs/maintenance.md."
