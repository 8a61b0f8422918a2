"""What our parsers read on a node, for a bug report. Passwords, serial numbers and network addresses are masked here."""

from __future__ import annotations

import os
import re

from .._base.errors import AscendError
from .._base.operation import reads, require_root
from .._runtime import runtime_state
from .._system import files as system_files
from .._system import pci, procfs
from .._vendor import driver_tree, hccn
from .._vendor.smi import NpuSmi
from . import assumptions, evidence

SERIAL = re.compile(r"(?im)^(.*(?:serial|\bsn\b|uuid|die id|bar ?code|\bmac\b|host ?name)[^:=\n]*[:=])(.*)$")
HARDWARE_ADDRESS = r"(?:[0-9a-f]{2}[:-]){5}[0-9a-f]{2}"
IPV6 = r"(?:[0-9a-f]{1,4}:){7}[0-9a-f]{1,4}|(?:[0-9a-f]{1,4}:)*[0-9a-f]{0,4}::(?:[0-9a-f]{1,4}:?)+"
ADDRESS = re.compile(rf"(?i)(?<![\w.])(?:{HARDWARE_ADDRESS}|{IPV6}|\d{{1,3}}(?:\.\d{{1,3}}){{3}})(?![\w.])")
PCI_ATTRIBUTES = ("vendor", "device", "subsystem_device", "revision", "sriov_numvfs", "davinci_dev_num")


PORT_OPTIONS = ("-gateway", "-netdetect", "-net_health", "-mtu", "-tls", "-pfc", "-speed", "-link_stat", "-optical")


def _hidden(text: str) -> str:
    """Blank the text and keep its width, since a table's layout may be what we misread."""
    return re.sub(r"[A-Za-z0-9]", "0", text)


def masked(text: str) -> str:
    text = SERIAL.sub(lambda found: found.group(1) + _hidden(found.group(2)), evidence.masked(text))
    # A version such as 24.1.0.3 looks like an address.
    return "".join(
        line if "version" in line.lower() else ADDRESS.sub(lambda found: _hidden(found.group()), line)
        for line in text.splitlines(keepends=True)
    )


def _of_npu_smi() -> dict[str, str]:
    try:
        smi = NpuSmi(timeout=20)
    except AscendError as error:
        return {"npu-smi": error.detail}
    found = {
        f"npu-smi {question}": smi.transcript(question.split())
        for question in ("info", "info -m", "info -t multi-die-policy", "info -t spod-info -i 0 -c 0")
    }
    # The cards are taken from the text itself, since our reading of it may be what is wrong.
    cards = list(dict.fromkeys(re.findall(r"(?m)^\|\s*(\d+)\s", found["npu-smi info"])))[:2]
    for card in cards:
        for question in (f"info -t {topic} -i {card}{chip}" for topic in ("board", "health") for chip in ("", " -c 0")):
            found[f"npu-smi {question}"] = smi.transcript(question.split())
    return found


@reads(waits_for_chips=True)
def collect() -> str:
    require_root("Collecting")
    files = (
        "/etc/os-release",
        driver_tree.INSTALL_INFO,
        f"{driver_tree.find() or driver_tree.USUAL}/version.info",
        f"{runtime_state.USUAL_FOLDER}/{runtime_state.INFO_FILE}",
        runtime_state.MOUNT_LIST,
        hccn.CONFIG,
        driver_tree.FILE_LIST,
    )
    functions = [
        name
        for name in system_files.list_folder(pci.DEVICES)
        if pci.attribute(name, "vendor") in (pci.HUAWEI, *pci.PARTNERS)
    ]
    sections = {
        "kernel version": f"version {procfs.kernel()} {os.uname().machine}",
        f"PCI: {' '.join(PCI_ATTRIBUTES)}": "\n".join(
            " ".join([name, *(pci.attribute(name, key) or "-" for key in PCI_ATTRIBUTES)]) for name in functions
        ),
        "/dev": " ".join(name for name in system_files.list_folder("/dev") if re.match(r"v?davinci|devmm|hisi_", name)),
        **{path: system_files.read_text(path)[: 1 << 16] for path in files},
        **_of_npu_smi(),
        **assumptions.evidence(),
        **{
            f"hccn_tool {' '.join(question)}": hccn.tool(*question)
            for chip, address in hccn.configured()[:1]
            for question in (hccn.address_question(chip, address), ["-i", str(chip), "-link", "-g"])
        },
        "port": "\n".join(
            hccn.on_chip(chip, option, "-g") for chip, _address in hccn.configured()[:1] for option in PORT_OPTIONS
        ),
    }
    return "".join(f"==== {title}\n{masked(text).rstrip()}\n" for title, text in sections.items())
