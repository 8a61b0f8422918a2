"""How the user ran Ansible, so that a command which we suggest reaches the same inventory and cluster."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._base.commands import KUBECTL, PLAYBOOK
from .variables import SPEC

COMMAND = re.compile(rf"`(?:{re.escape(PLAYBOOK)}(?P<name>\w+)|{KUBECTL}(?!--))(?P<rest>[^`]*)`")
# These work on all hosts unless they are told otherwise, so they keep the user's --limit.
FOR_THE_SAME_HOSTS = ("site", "verify", "upgrade", "maintain")
# An opt-in, or the node or Pod to work on, is for one run only, and a URL may hold a password.
NOT_REPEATED = (
    r"ascend_(allow_.*|evict|assume_idle|forget_nodes|node|device|pod|namespace|reason)"
    r"|ascend_(upgrade|maintain|repair|quarantine|evidence|bundle)_.*"
    r"|.*_(force|replace|prune)_.*|.*_(url|again|voltage_stress)"
)
# A user and a password before a host, as in a URL; anything before the host of a URL; or the lines of a pasted file.
SECRET = r"[^\s/:@]:[^\s/@]+@(?!sha256:)|://[^/\s]*@|\n"


def may_hold_secret(value: Any) -> bool:
    if isinstance(value, (list, dict)):
        return any(map(may_hold_secret, value.values() if isinstance(value, dict) else value))
    return bool(re.search(SECRET, str(value)))


def repeatable(variables: Mapping[str, Any]) -> dict[str, Any]:
    """Return the variables of a command line that the next command needs too: those of ours that describe the fleet."""
    return {
        name: value
        for name, value in variables.items()
        if name in SPEC and not re.fullmatch(NOT_REPEATED, name) and not may_hold_secret(value)
    }


@dataclass(frozen=True)
class SecretOption:
    """An option whose value may be secret. The command takes it from a shell variable, and does not run without."""

    flag: str
    variable: str


def _for_shell(word: str | SecretOption) -> str:
    return f'{word.flag}="${{{word.variable}:?}}"' if isinstance(word, SecretOption) else shlex.quote(word)


@dataclass(frozen=True)
class Invocation:
    """The options with which the user ran Ansible, and those that kubectl needs for the same cluster."""

    ansible: list[str | SecretOption] = field(default_factory=list)
    limit: str = ""
    # The program and its options.
    kubectl: list[str] = field(default_factory=lambda: ["kubectl"])

    def _completed(self, command: re.Match[str]) -> str:
        name, rest = command["name"], command["rest"]
        if name is None:
            return f"`{shlex.join(self.kubectl)} {rest}`"
        keeps_limit = self.limit and name in FOR_THE_SAME_HOSTS and " --limit " not in rest
        limit = ["--limit", self.limit] if keeps_limit else []
        words = ["ansible-playbook", *self.ansible, f"npuops.ascend.{name}", *limit]
        return f"`{' '.join(map(_for_shell, words))}{rest}`"

    def complete(self, value: Any) -> Any:
        """Add the user's options to each suggested command in a text, or in JSON."""
        if isinstance(value, dict):
            return {key: self.complete(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.complete(item) for item in value]
        return COMMAND.sub(self._completed, value) if isinstance(value, str) and "`" in value else value
