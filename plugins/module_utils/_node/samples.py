"""What our parsers read on a node, for a bug report. Passwords, serial numbers and network addresses are masked here."""

from __future__ import annotations

import os
import re

from .._base.errors import AscendError
from .._base.operation import reads, require_root
from .._runtime import runtime_state
from .._system import files, pci, procfs
from .._vendor import driver_tree, hccn
from .._vendor.smi import NpuSmi
from . import assumptions
from .gathering import Gathered, VendorTool, masked

PCI_ATTRIBUTES = ("vendor", "device", "subsystem_device", "revision", "sriov_numvfs", "davinci_dev_num")
PORT_OPTIONS = ("-gateway", "-netdetect", "-net_health", "-mtu", "-tls", "-pfc", "-speed", "-link_stat", "-optical")
MAX_FILE_CHARACTERS = 1 << 16


def _add_system(gathered: Gathered) -> None:
    pci_rows = []
    for address in files.list_folder(pci.DEVICES):
        if pci.attribute(address, "vendor") in (pci.HUAWEI, *pci.PARTNERS):
            pci_rows.append(" ".join([address, *(pci.attribute(address, key) or "-" for key in PCI_ATTRIBUTES)]))
    device_nodes = [name for name in files.list_folder("/dev") if re.match(r"v?davinci|devmm|hisi_", name)]
    gathered.texts["kernel version"] = f"version {procfs.kernel()} {os.uname().machine}"
    gathered.texts[f"PCI: {' '.join(PCI_ATTRIBUTES)}"] = "\n".join(pci_rows)
    gathered.texts["/dev"] = " ".join(device_nodes)
    for path in (
        "/etc/os-release",
        driver_tree.INSTALL_INFO,
        f"{driver_tree.find() or driver_tree.USUAL}/version.info",
        f"{runtime_state.USUAL_FOLDER}/{runtime_state.INFO_FILE}",
        runtime_state.MOUNT_LIST,
        hccn.CONFIG,
        driver_tree.FILE_LIST,
    ):
        gathered.texts[path] = files.read_text(path)[:MAX_FILE_CHARACTERS]


def _add_npu_smi(gathered: Gathered) -> None:
    try:
        tool = VendorTool("npu-smi", NpuSmi(timeout=20).run, gathered)
    except AscendError as error:
        gathered.missing["npu-smi"] = error.detail
        return
    tool.add("npu-smi info", ["info"])
    queries = ["info -m", "info -t multi-die-policy", "info -t spod-info -i 0 -c 0"]
    # The cards are taken from the text itself, since our parser may be what is wrong.
    cards = list(dict.fromkeys(re.findall(r"(?m)^\|\s*(\d+)\s", gathered.texts.get("npu-smi info", ""))))
    for card in cards[:2]:
        queries.append(f"upgrade -b mcu -i {card}")
        for topic in ("board", "health"):
            queries += [f"info -t {topic} -i {card}", f"info -t {topic} -i {card} -c 0"]
        queries += [f"info -t {topic} -i {card} -c 0" for topic in ("ecc", "hccs", "pcie-err")]
    for query in queries:
        tool.add(f"npu-smi {query}", [query])


def _add_first_port(gathered: Gathered) -> None:
    configured = hccn.configured()
    if not configured:
        gathered.texts["port"] = ""
        return
    chip, address = configured[0]
    for query in (hccn.address_query(chip, address), ["-i", str(chip), "-link", "-g"]):
        gathered.texts[f"hccn_tool {' '.join(query)}"] = hccn.tool(*query)
    gathered.texts["port"] = "\n".join(hccn.on_chip(chip, option, "-g") for option in PORT_OPTIONS)


@reads(waits_for_chips=True)
def collect() -> str:
    """Return one masked text, with a titled section for each sample."""
    require_root("Collecting")
    gathered = Gathered()
    _add_system(gathered)
    _add_npu_smi(gathered)
    gathered.texts.update(assumptions.evidence())
    _add_first_port(gathered)
    sections = {**gathered.texts, **gathered.missing}
    return "".join(f"==== {title}\n{masked(text).rstrip()}\n" for title, text in sections.items())
