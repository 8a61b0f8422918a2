"""Transcripts of the vendor's programs: `$ COMMAND`, what it printed, and `(exit N)`."""

import re
import shlex


def exchanges(path):
    """Each command's arguments, its output and its exit status, in order. A command with no status is left out."""
    found = re.findall(r"(?ms)^\$ \S+ ([^\n]*)\n((?:(?!^\$ ).)*?)^\(exit (\d+)\)$", path.read_text())
    return [(arguments, output, int(status)) for arguments, output, status in found]


def replaying(folder, name, answers):
    """Write a program that gives these answers, and refuses any other question. Return its path."""
    cases = "".join(
        f"{shlex.quote(arguments)}) printf %s {shlex.quote(output)}; exit {status} ;;\n"
        for arguments, output, status in answers
    )
    program = folder / name
    program.write_text(f'#!/bin/sh\ncase "$*" in\n{cases}esac\nexit 215\n')
    program.chmod(0o755)
    return str(program)
