"""Tell whether arguments for ssh are safe to repeat. A proxy command or an environment variable may hold a password."""

from __future__ import annotations

import getopt
import re
import shlex

from .._settings.invocation import may_hold_secret

# In getopt's notation. Each takes nothing, or a host, a port, a user or a path.
FLAGS = "46AaCqTtvxF:i:J:l:o:p:W:"
# The settings that take free text.
FREE_TEXT = r"(?i).*command|setenv|.*provider"


def _is_harmless_setting(setting: str) -> bool:
    found = re.fullmatch(r"(?s)\s*(\w+)[\s=]+(.*)", setting)
    if not found:
        return False
    name, value = found.groups()
    if name.lower() == "proxycommand":
        program, _space, arguments = value.strip("'\"").partition(" ")
        return program == "ssh" and are_harmless(arguments, hosts=1)
    return not re.fullmatch(FREE_TEXT, name)


def are_harmless(arguments: str, hosts: int = 0) -> bool:
    """Return whether all the arguments are known to be harmless. `hosts` is how many words may stand beside the options."""
    try:
        options, others = getopt.gnu_getopt(shlex.split(arguments), FLAGS)
    except (getopt.GetoptError, ValueError):
        return False
    settings = [value for flag, value in options if flag == "-o"]
    return len(others) <= hosts and not may_hold_secret(arguments) and all(map(_is_harmless_setting, settings))
