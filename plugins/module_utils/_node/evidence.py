"""What the vendor's support asks of a node with a bad chip. It answers even while npu-smi hangs."""

from __future__ import annotations

import contextlib
import glob
import os
import tempfile
from dataclasses import dataclass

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
from .gathering import Gathered, VendorTool, masked

PORT_OPTIONS = ("-link", "-net_health", "-ip", "-link_stat", "-optical", "-stat")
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
VENDOR_LOGS_SECONDS = 1200


def _add_npu_smi(gathered: Gathered, family: str) -> list[Chip]:
    """Add npu-smi's answers. Return the node's chips, which come from our record if npu-smi does not answer."""
    try:
        smi = NpuSmi(timeout=QUICK_SECONDS)
    except AscendError as error:
        gathered.missing["npu-smi"] = error.detail
        return all_chips(None)[0]
    tool = VendorTool("npu-smi", smi.run, gathered)
    tool.add("npu-smi/info.txt", ["info", "info -m", "info -t topo"])
    reading = None
    if not tool.has_hung:
        with contextlib.suppress(AscendError):
            reading = smi.read()
    chips = all_chips(reading)[0]
    if family == "950":
        # The 950 takes no -c.
        selectors = [f"-i {chip.npu_id}" for chip in chips]
    else:
        selectors = [f"-i {chip.npu_id} -c {chip.chip_id}" for chip in chips]
    for topic in ("health", "ecc"):
        tool.add(f"npu-smi/{topic}.txt", [f"info -t {topic} {selector}" for selector in selectors])
    tool.add("npu-smi/board.txt", [f"info -t board -i {card}" for card in sorted({chip.npu_id for chip in chips})])
    gathered.smi_hangs = tool.has_hung
    return chips


def _add_ports(gathered: Gathered, chips: list[Chip]) -> None:
    path, environment = hccn.program()
    tool = VendorTool("hccn_tool", lambda *words: process.run([path, *words], QUICK_SECONDS, environment), gathered)
    physical_ids = [chip.physical_id for chip in chips if chip.physical_id is not None]
    for option in PORT_OPTIONS:
        tool.add(f"hccn_tool/{option[1:]}.txt", [f"-i {chip} {option} -g" for chip in physical_ids])


def _add_system(gathered: Gathered) -> None:
    tree = driver_tree.find() or driver_tree.USUAL
    versions = (f"{tree}/version.info", f"{os.path.dirname(tree)}/firmware/version.info", driver_tree.INSTALL_INFO)
    for path in (*versions, os.path.realpath("/etc/os-release"), hccn.CONFIG, KNOWN_CHIPS.path, REPAIRS.path):
        if os.path.exists(path):
            gathered.add_file(f"files{path}", os.path.realpath(path))
    for name, argv in SYSTEM_COMMANDS.items():
        gathered.add_command(f"system/{name}.txt", argv)
    for pattern in LOGS:
        paths = sorted(glob.glob(pattern))
        if not paths:
            gathered.missing[f"files{pattern}"] = "There is none."
        for path in paths[:20]:
            gathered.add_file(f"files{path}", path)


def truncate_to_fit(texts: dict[str, str], max_bytes: int) -> tuple[dict[str, str], list[str]]:
    """Cut the start off the longest texts until all fit. Return the texts, and the names of those that were cut."""
    encoded = {name: text.encode(errors="replace") for name, text in texts.items()}
    kept, cut = {}, []
    free_bytes = max(0, max_bytes)
    for index, name in enumerate(sorted(encoded, key=lambda name: len(encoded[name]))):
        content = encoded[name]
        share = free_bytes // (len(encoded) - index)
        end = content[max(0, len(content) - share) :]
        if len(end) < len(content):
            cut.append(name)
        kept[name] = end.decode(errors="ignore")
        free_bytes -= len(end)
    return kept, cut


@reads(secret=True, urgent=True)
@lock.querying()
def gather(most_bytes: int) -> Gathered:
    """Return the texts for the evidence archive, by their paths in it."""
    require_root("Gathering evidence")
    gathered = Gathered()
    family = next((function.family for function in buses.scan()), "")
    chips = _add_npu_smi(gathered, family)
    if family in pci.FAMILIES_WITH_NETWORK:
        _add_ports(gathered, chips)
    _add_system(gathered)
    # The vendor's support needs the serial numbers and the addresses.
    texts = {name: masked(text, keep_identifiers=True) for name, text in gathered.texts.items()}
    gathered.texts, cut = truncate_to_fit(texts, most_bytes)
    gathered.missing.update({f"the start of {name}": "It is over the size limit." for name in cut})
    return gathered


@dataclass(frozen=True)
class VendorArchive:
    name: str
    content: bytes


@reads(secret=True, urgent=True)
@lock.querying()
def vendor_logs(most_bytes: int) -> VendorArchive:
    """Run the vendor's log collector, and return its archive. Nothing in it is masked."""
    tree = driver_tree.find() or driver_tree.USUAL
    with tempfile.TemporaryDirectory(prefix="npuops-", dir="/var/tmp") as folder:
        collector = ["bash", f"{tree}/tools/npu_log_collect.sh", "-p", folder]
        done = process.run(collector, VENDOR_LOGS_SECONDS, driver_tree.loader_environment(tree), cwd=folder)
        made = glob.glob(f"{folder}/*.tar.gz")
        if not made:
            raise AscendError(f"It made no archive: {process.tail(done.output, 2)}")
        size = os.path.getsize(made[0])
        if size > most_bytes:
            raise AscendError(
                f"Its archive has {size / (1 << 20):.1f} MiB, which is over the size limit. Raise ascend_evidence_vendor_max_mb."
            )
        return VendorArchive(os.path.basename(made[0]), files.read_bytes(made[0]) or b"")
