"""Which kernel GRUB boots next, from its settings, its environment block and its menu."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from . import files

WORD = r"""('[^']*'|"[^"]*"|[^\s{]+)"""


@dataclass
class MenuEntry:
    """A menu entry with its kernel, or a submenu with its entries."""

    # Its title and its id.
    names: list[str]
    kernel: str = ""
    entries: list[MenuEntry] = field(default_factory=list)


def _unquoted(word: str) -> str:
    return word[1:-1] if word[:1] in ("'", '"') else word


def parse_menu(config: str) -> list[MenuEntry]:
    open_blocks = [MenuEntry([])]
    for line in map(str.strip, config.splitlines()):
        title = re.match(rf"(?:menuentry|submenu)\s+{WORD}.*{{$", line)
        kernel = re.match(r"linux\w*\s+\S*vmlinuz-(\S+)", line)
        if title:
            ids = re.findall(rf"(?:menuentry_id_option|--id)[ =]{WORD}", line)
            entry = MenuEntry([_unquoted(word) for word in (title.group(1), *ids)])
            open_blocks[-1].entries.append(entry)
            open_blocks.append(entry)
        elif kernel:
            open_blocks[-1].kernel = kernel.group(1)
        elif line == "}" and len(open_blocks) > 1:
            open_blocks.pop()
    return open_blocks[0].entries


def default_entry(settings: str, config: str) -> str:
    """Return GRUB's default entry, or "saved".

    GRUB reads the generated config. Without one, the last assignment in the settings counts.
    """
    generated = [word for word in re.findall(rf"(?m)^\s*set default={WORD}", config) if "next_entry" not in word]
    assigned = re.findall(rf"(?m)^\s*(?:export\s+)?GRUB_DEFAULT={WORD}", settings)
    default = _unquoted((generated or assigned or ["0"])[-1])
    return "saved" if "saved_entry" in default else default


def _in_menu(menu: list[MenuEntry], choice: str) -> str:
    """Return the kernel of the entry that a choice such as "1>2" names, or ""."""
    step, _arrow, rest = choice.partition(">")
    found = [entry for place, entry in enumerate(menu) if step in (str(place), *entry.names)]
    if not found:
        return ""
    return _in_menu(found[0].entries, rest) if rest else found[0].kernel


def choose_kernel(kernels: list[str], default: str, environment: str, config: str = "") -> str:
    """Return the one of `kernels` (oldest first) that GRUB boots, or the empty string if that is not known."""
    saved = files.key_values(environment)
    usual = saved.get("saved_entry") if default == "saved" else default
    choice = saved.get("next_entry") or usual or "0"
    # Entries that GRUB makes at boot, from /boot/loader, are not in its config.
    menu = [] if re.search(r"(?m)^\s*blscfg", config) else parse_menu(config)
    named = [kernel for kernel in kernels if kernel in choice]
    chosen = _in_menu(menu, choice)
    if chosen:
        return chosen
    if named:
        return max(named, key=len)
    # A position other than the first cannot be resolved without the menu.
    if re.search(r"(^|>)0*[1-9][0-9]*(>|$)", choice):
        return ""
    # GRUB falls back on its first entry, which is the newest kernel.
    newest = kernels[-1] if kernels else ""
    return _in_menu(menu, "0") or newest
