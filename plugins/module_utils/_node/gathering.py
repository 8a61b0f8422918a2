"""Gather text from a node's tools and files, and mask it before it leaves the node. `evidence` and `collect` both use this."""

from __future__ import annotations

import os
import re
import stat
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Callable

from .._base.errors import AscendError
from .._system import process

MAX_TEXT_BYTES = 4 << 20
# A kernel's command line may have a disk's or an installer's password, and the kernel repeats the parts that it does not know.
SECRETS = (
    r"(?i)(command line\b).*",
    r"(with (?:arguments|environment):)(?:\n.*?(?:\]|kernel:)\s{3,}\S.*)+",
    r"(?i)((?:passw(?:or)?d|pwd|secret|token)\w*\"?\s*[=:]\s*|bearer )\S+",
    r"(:)[^\s:@/]+(?=@)",
)
SERIAL = re.compile(r"(?im)^(.*(?:serial|\bsn\b|uuid|die id|bar ?code|\bmac\b|host ?name)[^:=\n]*[:=])(.*)$")
HARDWARE_ADDRESS = r"(?:[0-9a-f]{2}[:-]){5}[0-9a-f]{2}"
IPV6 = r"(?:[0-9a-f]{1,4}:){7}[0-9a-f]{1,4}|(?:[0-9a-f]{1,4}:)*[0-9a-f]{0,4}::(?:[0-9a-f]{1,4}:?)+"
ADDRESS = re.compile(rf"(?i)(?<![\w.])(?:{HARDWARE_ADDRESS}|{IPV6}|\d{{1,3}}(?:\.\d{{1,3}}){{3}})(?![\w.])")


def _zeroed(text: str) -> str:
    """Replace letters and digits with zeros. The width stays, since a table's layout may be what we misread."""
    return re.sub(r"[A-Za-z0-9]", "0", text)


def masked(text: str, keep_identifiers: bool = False) -> str:
    """Mask passwords and tokens, and also serial numbers, host names and network addresses unless they are to be kept."""
    for secret in SECRETS:
        text = re.sub(secret, r"\1 [masked]", text)
    if keep_identifiers:
        return text
    text = SERIAL.sub(lambda found: found.group(1) + _zeroed(found.group(2)), text)
    lines = []
    for line in text.splitlines(keepends=True):
        # A version such as 24.1.0.3 looks like an address.
        is_version = "version" in line.lower()
        lines.append(line if is_version else ADDRESS.sub(lambda found: _zeroed(found.group()), line))
    return "".join(lines)


def _read_end(path: str) -> str:
    """Return the end of a plain file. A Pod can write to the device plugin's log folder, so a link is not followed."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    with os.fdopen(descriptor, "rb") as handle:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise AscendError("It is no plain file.")
        handle.seek(max(0, status.st_size - MAX_TEXT_BYTES))
        return handle.read(MAX_TEXT_BYTES).decode(errors="replace")


@dataclass
class Gathered:
    """Texts by name. One that cannot be read is noted in `missing` with the reason, and does not stop the others."""

    texts: dict[str, str] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    smi_hangs: bool = False

    def add(self, name: str, read: Callable[[], str]) -> None:
        try:
            self.texts[name] = read()[-MAX_TEXT_BYTES:]
        except AscendError as error:
            self.missing[name] = error.detail
        except OSError as error:
            self.missing[name] = f"{error.strerror}."

    def add_file(self, name: str, path: str) -> None:
        self.add(name, lambda: _read_end(path))

    def add_command(self, name: str, argv: list[str]) -> None:
        self.add(name, lambda: process.must_run(argv, 20))


class VendorTool:
    """Add a vendor tool's answers to `gathered`. Once it has hung it is not run again, since each run would hang as long."""

    def __init__(self, name: str, run: Callable[..., process.CommandResult], gathered: Gathered) -> None:
        self.name = name
        self.run = run
        self.gathered = gathered
        self.has_hung = False

    def _transcript(self, arguments: str) -> str:
        if self.has_hung:
            return ""
        try:
            done = self.run(*arguments.split())
        except AscendError as error:
            self.has_hung = True
            self.gathered.missing[self.name] = error.detail
            return ""
        return f"$ {self.name} {arguments}\n{done.stdout}{done.stderr}(exit {done.status})\n\n"

    def add(self, name: str, queries: list[str]) -> None:
        """Run the tool once for each query, and add all the answers as one text."""
        with ThreadPoolExecutor(8) as pool:
            text = "".join(pool.map(self._transcript, queries))
        if text:
            self.gathered.texts[name] = text
        elif queries:
            self.gathered.missing[name] = f"{self.name} does not answer."
