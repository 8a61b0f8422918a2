"""Read Ansible's command line for the options that the next command needs too."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ansible import constants
from ansible.module_utils.common.yaml import yaml_dump, yaml_load
from ansible.parsing.splitter import parse_kv

from .._data import plain
from .._settings.invocation import SecretOption, may_hold_secret, repeatable
from . import ssh_arguments

# By Ansible's name for each: its flag, and the setting that is its default.
WITH_VALUES = {
    "inventory": ("-i", "DEFAULT_HOST_LIST"),
    "remote_user": ("-u", "DEFAULT_REMOTE_USER"),
    "private_key_file": ("--private-key", "DEFAULT_PRIVATE_KEY_FILE"),
    "connection": ("-c", "DEFAULT_TRANSPORT"),
    "become_method": ("--become-method", "DEFAULT_BECOME_METHOD"),
    "become_password_file": ("--become-password-file", "BECOME_PASSWORD_FILE"),
    "connection_password_file": ("--connection-password-file", "CONNECTION_PASSWORD_FILE"),
    "ssh_common_args": ("--ssh-common-args", ""),
    "ssh_extra_args": ("--ssh-extra-args", ""),
    "vault_ids": ("--vault-id", ""),
    "vault_password_files": ("--vault-password-file", ""),
}
LONG_FLAGS = {"-i": "--inventory", "-u": "--user", "-c": "--connection"}
PROMPTS = {"ask_pass": "-k", "become_ask_pass": "-K", "ask_vault_pass": "--ask-vault-pass"}


def _listed(value: Any) -> list[str]:
    items = value if isinstance(value, (list, tuple)) else [value]
    return [str(item) for item in items if item]


def _variables(given: str) -> Iterator[str]:
    """Yield what to repeat of one -e option: a file's name, or our own variables. Any other may be a password."""
    if given.startswith("@"):
        yield given
        return
    try:
        variables = plain(yaml_load(given) if given.startswith("{") else parse_kv(given))
    except Exception:  # A value with one of Ansible's own tags, such as !vault.
        return
    for name, value in repeatable(variables).items():
        if isinstance(value, (str, int)) and re.fullmatch(r"[\w./:@+,%~-]*", str(value)):
            yield f"{name}={value}"
        else:
            yield yaml_dump({name: value}, default_flow_style=True, width=1 << 20).strip()


def _option(name: str, flag: str, value: str) -> list[str | SecretOption]:
    if may_hold_secret(value) or (name.startswith("ssh_") and not ssh_arguments.are_harmless(value)):
        return [SecretOption(LONG_FLAGS.get(flag, flag), name.upper())]
    return [f"{flag}={value}"] if value.startswith("-") else [flag, value]


def options(given: Mapping[str, Any]) -> list[str | SecretOption]:
    """Return the words of the options that a suggested command must repeat."""
    words: list[str | SecretOption] = []
    for name, (flag, setting) in WITH_VALUES.items():
        values = _listed(given.get(name))
        if values != _listed(getattr(constants, setting, None)):
            for value in values:
                words += _option(name, flag, value)
    words += [flag for name, flag in PROMPTS.items() if given.get(name)]
    for entry in _listed(given.get("extra_vars")):
        for value in _variables(entry):
            words += ["-e", value]
    return words
