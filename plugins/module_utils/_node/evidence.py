"""What the vendor's support asks of a node with a bad chip. It answers even while npu-smi hangs."""

from __future__ import annotations

import contextlib
import functools
import glob
import os
import re
import stat
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Callable

from .._base.errors import AscendError
from .._base.operation import reads, require_root
from .._chips.ids import QUICK_SECONDS, all_chips
from .._chips.repair_record import REPAIRS
from .._runtime import plugin_folders
from .._system import files, lock, pci, process
from .._vendor import buses, driver_tree, hccn
from .._vendor.buses import KNOWN_CHIPS
from .._vendor.smi import NpuSmi
from .._vendor.smi_table import Chip

PORT_QUESTIONS = ("-link", "-net_health", "-ip", "-link_stat", "-optical", "-stat")
# Not /var/log/messages or the runtime's log, in which Pods' commands and variables may stand.
LOGS = (
    "/var/log/ascend_seclog/*.log",
    "/var/log/nputools_LOG_*.log",
    "/var/log/hccn_tool/*.log",
    f"{plugin_folders.LOGS}/devicePlugin.log",
)
SYSTEM_COMMANDS = {
    "uname": ["uname", "-a"],
    "dmesg": ["dmesg", "-T"],
    "kernel-journal": ["journalctl", "-k", "--no-pager", "-n", "20000"],
    "kernel-journal-of-last-boot": ["journalctl", "-k", "-b", "-1", "--no-pager", "-n", "20000"],
    "lspci": ["lspci", "-vvv", "-d", f"{pci.HUAWEI}:"],
    "dmidecode": ["dmidecode", "-t", "system", "-t", "baseboard", "-t", "bios"],
}
MOST_OF_A_LOG = 4 << 20
# A kernel's command line may have a disk's or an installer's password, and the kernel repeats what it does not know of it.
SECRETS = (
    r"(?i)(command line\b).*",
    r"(with (?:arguments|environment):)(?:\n.*?(?:\]|kernel:)\s{3,}\S.*)+",
    r"(?i)((?:passw(?:or)?d|pwd|secret|token)\w*\"?\s*[=:]\s*|bearer )\S+",
    r"(:)[^\s:@/]+(?=@)",
)
VENDORS_SECONDS = 1200


@dataclass
class Gathered:
    # By the path in the archive.
    texts: dict[str, str] = field(default_factory=dict)
    # Why each could not be had.
    missing: dict[str, str] = field(default_factory=dict)
    smi_hangs: bool = False


class _Tool:
    """Once a tool has hung it is asked no more, since each question would hang as long."""

    def __init__(self, name: str, run: Callable[..., process.CommandResult], found: Gathered) -> None:
        self.name, self.run, self.found = name, run, found
        self.has_hung = False

    def _answer(self, question: str) -> str:
        if not self.has_hung:
            try:
                done = self.run(*question.split())
                return f"$ {self.name} {question}\n{done.stdout}{done.stderr}(exit {done.status})\n\n"
            except AscendError as error:
                self.has_hung = True
                self.found.missing[self.name] = error.detail
        return ""

    def keep(self, topic: str, questions: list[str]) -> None:
        with ThreadPoolExecutor(8) as pool:
            text = "".join(pool.map(self._answer, questions))
        if text:
            self.found.texts[f"{self.name}/{topic}.txt"] = text
        elif questions:
            self.found.missing[f"{self.name}/{topic}.txt"] = f"{self.name} does not answer."


def _of_npu_smi(found: Gathered, family: str) -> list[Chip]:
    reading = None
    try:
        smi = NpuSmi(timeout=QUICK_SECONDS)
    except AscendError as error:
        found.missing["npu-smi"] = error.detail
        return all_chips(None)[0]
    tool = _Tool("npu-smi", smi.run, found)
    tool.keep("info", ["info", "info -m", "info -t topo"])
    with contextlib.suppress(AscendError):
        reading = None if tool.has_hung else smi.read()
    chips = all_chips(reading)[0]
    # The 950 takes no -c.
    places = [f"-i {chip.npu_id}" + f" -c {chip.chip_id}" * (family != "950") for chip in chips]
    for topic in ("health", "ecc"):
        tool.keep(topic, [f"info -t {topic} {place}" for place in places])
    tool.keep("board", [f"info -t board -i {card}" for card in sorted({chip.npu_id for chip in chips})])
    found.smi_hangs = tool.has_hung
    return chips


def _of_ports(found: Gathered, chips: list[Chip]) -> None:
    path, environment = hccn.program()
    tool = _Tool("hccn_tool", lambda *words: process.run([path, *words], QUICK_SECONDS, environment), found)
    for question in PORT_QUESTIONS:
        tool.keep(
            question[1:], [f"-i {chip.physical_id} {question} -g" for chip in chips if chip.physical_id is not None]
        )


def _end_of(path: str) -> str:
    """A Pod can write to the plugin's folder, so a link there is not followed."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    with os.fdopen(descriptor, "rb") as handle:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise AscendError("It is no plain file.")
        handle.seek(max(0, status.st_size - MOST_OF_A_LOG))
        return handle.read(MOST_OF_A_LOG).decode(errors="replace")


def _keep(found: Gathered, name: str, read: Callable[[], str]) -> None:
    try:
        found.texts[name] = read()[-MOST_OF_A_LOG:]
    except (AscendError, OSError) as error:
        found.missing[name] = error.detail if isinstance(error, AscendError) else f"{error.strerror}."


def _of_system(found: Gathered) -> None:
    tree = driver_tree.find() or driver_tree.USUAL
    versions = (f"{tree}/version.info", f"{os.path.dirname(tree)}/firmware/version.info", driver_tree.INSTALL_INFO)
    for path in (*versions, os.path.realpath("/etc/os-release"), hccn.CONFIG, KNOWN_CHIPS.path, REPAIRS.path):
        if os.path.exists(path):
            _keep(found, f"files{path}", functools.partial(_end_of, os.path.realpath(path)))
    for name, argv in SYSTEM_COMMANDS.items():
        _keep(found, f"system/{name}.txt", functools.partial(process.must_run, argv, 20))
    for pattern in LOGS:
        paths = sorted(glob.glob(pattern))
        if not paths:
            found.missing[f"files{pattern}"] = "There is none."
        for path in paths[:20]:
            _keep(found, f"files{path}", functools.partial(_end_of, path))


def masked(text: str) -> str:
    for secret in SECRETS:
        text = re.sub(secret, r"\1 [masked]", text)
    return text


def fitted(texts: dict[str, str], room: int) -> tuple[dict[str, str], list[str]]:
    """Share the room out: short texts stay whole, and long ones keep their ends. Also name those that were cut."""
    kept, cut = {}, []
    by_size = sorted(
        ((name, text.encode(errors="replace")) for name, text in texts.items()), key=lambda item: len(item[1])
    )
    for place, (name, content) in enumerate(by_size):
        share = max(0, room) // (len(by_size) - place)
        end = content[max(0, len(content) - share) :]
        if len(end) < len(content):
            cut.append(name)
        kept[name], room = end.decode(errors="ignore"), room - len(end)
    return kept, cut


@reads(secret=True, urgent=True)
@lock.querying()
def gather(most_bytes: int) -> Gathered:
    require_root("Gathering evidence")
    found, family = Gathered(), next((function.family for function in buses.scan()), "")
    chips = _of_npu_smi(found, family)
    if family in pci.FAMILIES_WITH_NETWORK:
        _of_ports(found, chips)
    _of_system(found)
    found.texts, cut = fitted({name: masked(text) for name, text in found.texts.items()}, most_bytes)
    found.missing.update({f"the start of {name}": "It is over the size limit." for name in cut})
    return found


@dataclass(frozen=True)
class VendorsArchive:
    name: str
    content: bytes


@reads(secret=True, urgent=True)
@lock.querying()
def vendors_logs(most_bytes: int) -> VendorsArchive:
    tree = driver_tree.find() or driver_tree.USUAL
    with tempfile.TemporaryDirectory(prefix="npuops-", dir="/var/tmp") as folder:
        collector = ["bash", f"{tree}/tools/npu_log_collect.sh", "-p", folder]
        done = process.run(collector, VENDORS_SECONDS, driver_tree.loader_environment(tree), cwd=folder)
        made = glob.glob(f"{folder}/*.tar.gz")
        if not made:
            raise AscendError(f"It made no archive: {process.tail(done.output, 2)}")
        size = os.path.getsize(made[0])
        if size > most_bytes:
            raise AscendError(
                f"Its archive has {size / (1 << 20):.1f} MiB, which is over the size limit. Raise ascend_evidence_vendor_max_mb."
            )
        return VendorsArchive(os.path.basename(made[0]), files.read_bytes(made[0]) or b"")
