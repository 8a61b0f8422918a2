"""Turn a host's name into an Ansible pattern, for --limit or a play's `hosts`."""

from __future__ import annotations

import contextlib
import ipaddress
import re


def _is_read_as_a_name(name: str) -> bool:
    with contextlib.suppress(ValueError):
        return "%" not in str(ipaddress.ip_address(name))
    return bool(re.fullmatch(r"\w[\w.-]*", name))


def _escaped(character: re.Match[str]) -> str:
    code = ord(character[0])
    return f"\\x{code:02x}" if code < 0x100 else f"\\U{code:08x}"


def only(name: str) -> str:
    """Return the pattern that matches this host and no other.

    Ansible splits a pattern at commas, colons and spaces, and has no quoting. So an odd name becomes a regular
    expression, in which such characters are written as their codes.
    """
    if _is_read_as_a_name(name):
        return name
    return "~" + re.sub(r"[^\w-]", _escaped, name) + "$"
