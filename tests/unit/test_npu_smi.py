import json
import re
from dataclasses import asdict
from pathlib import Path

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._system import pci
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import smi_table
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.smi import NpuSmi
from hypothesis import given
from hypothesis import strategies as st
from lab.vendor.hardware import MODELS
from lab.vendor.tables import Layout
from support.samples import samples

FAMILIES = [name for name in MODELS if name != "none"]
DISGUISES = {
    "plain": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "trailing-spaces": lambda text: text.replace("\n", "  \t\n"),
    "colour": lambda text: re.sub(r"OK|Alarm|Warning", "\x1b[1;32m\\g<0>\x1b[0m", text),
    "noise": lambda text: (
        "DrvMngGetConsoleLogLevel failed. (ret=4)\n\n" + text.replace("\n", "\n[INFO] polling\n", 9) + "\nbye"
    ),
}


def own_and_published(pattern):
    own = sorted(Path(__file__).parent.glob(f"samples/npu-smi/{pattern}"))
    return [*(pytest.param(path, id=f"own-{path.stem}") for path in own), *samples(f"npu-smi/{pattern}")]


def fake_tool(folder, text, status=0, prelude=""):
    """An npu-smi that answers only `info`."""
    (folder / "answer").write_bytes(text.encode())
    tool = folder / "npu-smi"
    tool.write_text(f'#!/bin/sh\n{prelude}\n[ "$*" = info ] || exit 215\ncat "{folder}/answer"\nexit {status}\n')
    tool.chmod(0o755)
    return str(tool)


def table(family):
    model = MODELS[family]
    layout = Layout(model)
    process = layout.process_format(model.chips[-1]) % (4242, "py|thon {{ x }}")
    return (
        layout.head("25.2.0")
        + "".join(layout.chip(chip, "OK") for chip in model.chips)
        + layout.process_head()
        + process
    )


@pytest.mark.parametrize("disguise", DISGUISES)
@pytest.mark.parametrize("sample", own_and_published("info-*.txt"))
def test_sample_outputs_read_as_labelled(sample, disguise, tmp_path):
    expected = json.loads(sample.with_suffix(".json").read_text())
    read = asdict(NpuSmi(fake_tool(tmp_path, DISGUISES[disguise](sample.read_text()))).read())
    for key, value in expected.items():
        if isinstance(value, list):
            assert [{name: got[name] for name in want} for got, want in zip(read[key], value, strict=True)] == value
        else:
            assert read[key] == value


@pytest.mark.parametrize("status", [0, 187])
@pytest.mark.parametrize("sample", own_and_published("error-*.txt"))
def test_sample_errors_name_cause_and_remedy(sample, status, tmp_path):
    cause = re.search(r"-\d{4}|lib\w+\.so", sample.with_suffix(".json").read_text()).group()
    with pytest.raises(AscendError) as failure:
        NpuSmi(fake_tool(tmp_path, sample.read_text(), status)).read()
    assert cause in failure.value.detail
    assert failure.value.fix


@pytest.mark.parametrize("disguise", DISGUISES)
@pytest.mark.parametrize("family", FAMILIES)
def test_each_familys_layout(family, disguise):
    reading = smi_table.parse_info(DISGUISES[disguise](table(family)))
    assert [(c.npu_id, c.chip_id, c.bus_id) for c in reading.chips] == [
        (c.card, c.index, None if c.bus == "NA" else c.bus) for c in MODELS[family].chips
    ]
    assert [(process.pid, process.name) for process in reading.processes] == [(4242, "py|thon {{ x }}")]


@pytest.mark.parametrize(
    ("text", "prelude", "cause"),
    [
        ("Usage: npu-smi <Command|-h|-v> [Options...]\n", "", "no table of chips"),
        ("", "", "no table of chips"),
        (table("910b").replace("92.4", "9x.4", 1), "", r"row.*9x\.4"),
        ("", "sleep 60", "timed out"),
        ("", "yes", "more than 8 MiB"),
    ],
    ids=["help", "nothing", "bad-row", "hang", "flood"],
)
def test_what_is_no_answer_is_an_error(text, prelude, cause, tmp_path):
    with pytest.raises(AscendError, match=cause):
        NpuSmi(fake_tool(tmp_path, text, prelude=prelude), timeout=0.3 if "sleep" in prelude else 30).read()


@given(st.sampled_from(FAMILIES), st.data())
def test_a_damaged_row_is_an_error_and_never_a_missing_chip(family, data):
    lines = table(family).splitlines()
    rows = [at for at, line in enumerate(lines) if " OK " in line or "0000:" in line]
    at = data.draw(st.sampled_from(rows))
    start = data.draw(st.integers(0, len(lines[at])))
    lines[at] = lines[at][:start] + data.draw(st.text(max_size=4)) + lines[at][start + data.draw(st.integers(0, 200)) :]
    try:
        chips = smi_table.parse_info("\n".join(lines)).chips
    except AscendError:
        return
    assert len(chips) == len(MODELS[family].chips)


@given(st.lists(st.sampled_from(table("a3").splitlines()) | st.text("|+= \t0123/NPU:.-"), max_size=12))
def test_any_text_gives_chips_or_our_error(lines):
    try:
        reading = smi_table.parse_info("\n".join(lines))
    except AscendError:
        return
    assert smi_table.with_mapping(reading, "\n".join(lines)).chips


@pytest.mark.parametrize(
    ("device", "family"),
    [
        ("d100", "310"),
        ("d105", "310b"),
        ("d500", "310p"),
        ("d801", "910"),
        ("d802", "910b"),
        ("d803", "a3"),
        ("d806", "950"),
        ("a120", None),
    ],
)
def test_chips_are_known_by_pci_id(device, family, tmp_path):
    for address, vendor in (("0000:01:00.0", "19e5"), ("0000:02:00.0", "10de")):
        Path(tmp_path, address).mkdir()
        Path(tmp_path, address, "vendor").write_text(f"0x{vendor}\n")
        Path(tmp_path, address, "device").write_text(f"0x{device}\n")
    assert [function.family for function in pci.scan(str(tmp_path))] == ([family] if family else [])


def test_each_of_several_error_codes_keeps_its_description():
    text = (
        "\tError Code : 80C98008 80E01801\n\tError Information : minor\n\n\t     : ECC: multi-bit\n"
        "\tChip Name : mcu\n\tError Information : NA\n\t : of the MCU\n"
    )
    assert smi_table.parse_fields(text)["Error Information"] == "minor; ECC: multi-bit"


@pytest.mark.parametrize("unknown", ["NA", "N/A", "-"])
def test_a_serial_number_that_the_card_does_not_tell_is_empty(tmp_path, unknown):
    board = f'[ "$3" = board ] && echo "Serial Number : $([ $5 = 0 ] && echo SN0 || echo {unknown})" && exit'
    smi = NpuSmi(fake_tool(tmp_path, table("910b"), prelude=board))
    assert smi.serials(smi.info().chips[:2]) == {"0": "SN0", "1": ""}
