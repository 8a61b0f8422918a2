"""The chips' own network addresses: /etc/hccn.conf holds them, because chips forget them on reset."""

from __future__ import annotations

import os
import re
from concurrent.futures import ThreadPoolExecutor

from . import _driver_tree, _files, _process
from ._errors import AscendError

CONFIG = "/etc/hccn.conf"


def configured() -> dict[int, str]:
    """The address of each physical id."""
    settings = _files.key_values(_files.read_text(CONFIG))
    return {int(key[8:]): value for key, value in settings.items() if re.fullmatch(r"address_[0-9]{1,3}", key)}


def tool(*arguments: str) -> str:
    root = _driver_tree.find()
    program = f"{root}/tools/hccn_tool" if os.path.isfile(f"{root}/tools/hccn_tool") else "hccn_tool"
    try:
        return _process.run([program, *arguments], 60, _driver_tree.loader_environment(root)).output
    except AscendError as error:
        return error.detail


def restore(saved: str) -> None:
    """Put back what an installer emptied, and hand it to the chips. `verify` tells whether they took it."""
    if saved.strip() and not configured():
        _files.write(CONFIG, saved.encode())
    if configured() and _driver_tree.chip_nodes():
        tool("-a", "-cfg", "recovery")


def _fault(chip: int, wanted: str) -> str:
    answer = tool("-i", str(chip), "-ip", "-g")
    address = re.search(r"ipaddr:\s*(\S+)", answer)
    if not address:
        return f"chip {chip} has no address, not {wanted} ({_process.tail(answer, 1)})"
    if address.group(1) != wanted:
        return f"chip {chip} has {address.group(1)}, not {wanted}"
    link = tool("-i", str(chip), "-link", "-g")
    return "" if re.search(r"link status:\s*UP", link) else f"chip {chip}: {_process.tail(link, 1)}"


def faults() -> list[str]:
    wanted = configured()
    with ThreadPoolExecutor(8) as pool:
        return [fault for fault in pool.map(_fault, wanted, wanted.values()) if fault]
