"""Every command that the product's source can suggest."""

import ast
import re

from ansible_collections.npuops.ascend.plugins.module_utils._base import commands
from lab.host import CHECKOUT


def _value(node, host):
    return node.value if isinstance(node, ast.Constant) else host


def for_host(host, folder="plugins"):
    """Whatever is worked out at run time stands for this host."""
    texts = [value for value in vars(commands).values() if isinstance(value, str)] + [commands.make_bundle(host)]
    texts += [commands.finish_or_give_up(name, host) for name in ("upgrade", "maintain")]
    texts += [commands.finish_or_give_up(name, host, "upgrade") for name in ("site", "remove", "repair")]
    for path in (CHECKOUT / folder).rglob("*.py"):
        source = path.read_text()
        if "commands." not in source:
            continue
        for call in ast.walk(ast.parse(source)):
            name = isinstance(call, ast.Call) and ast.unparse(call.func)
            if name in ("commands.playbook", "commands.on", "commands.kubectl"):
                words = [_value(argument, host) for argument in call.args]
                variables = {entry.arg: _value(entry.value, host) for entry in call.keywords if entry.arg}
                texts.append(getattr(commands, name.partition(".")[2])(*words, **variables))
    found = {command for text in texts for command in re.findall(r"`[^`]+`", text)}
    return sorted(command for command in found if f"npuops.ascend.{host}" not in command)
