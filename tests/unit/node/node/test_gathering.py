"""The node gives what evidence it can, also while npu-smi hangs."""

import tempfile

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._chips.ids import remember_chips
from ansible_collections.npuops.ascend.plugins.module_utils._node import assumptions, evidence, samples
from ansible_collections.npuops.ascend.plugins.module_utils._system import process
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import driver_tree, hccn
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.smi import NpuSmi
from support.reset_rig import ALL, Rig

ROOM = 1 << 20


@pytest.fixture(autouse=True)
def node(tmp_path, monkeypatch):
    """A server of eight chips, whose tools repeat their arguments. Its logs are the files *.log of this folder."""
    Rig(tmp_path, monkeypatch)
    (tmp_path / "npu-smi").write_text(f'#!/bin/sh\n[ "$*" = info ] && exec cat {tmp_path}/table\necho "$*"\n')
    (tmp_path / "npu-smi").chmod(0o755)
    (tmp_path / "driver/tools").mkdir(parents=True)
    (tmp_path / "driver/version.info").write_text("Version=25.2.0\n")
    for owner, name, value in (
        (evidence, "require_root", lambda _doing: None),
        (evidence, "LOGS", [f"{tmp_path}/*.log", f"{tmp_path}/absent/*.log"]),
        (evidence, "SYSTEM_COMMANDS", {"dmesg": ["echo", "Kernel command line: key=hunter2"], "lspci": ["false"]}),
        (driver_tree, "find", lambda: str(tmp_path / "driver")),
        (hccn, "program", lambda: ("echo", {})),
    ):
        monkeypatch.setattr(owner, name, value)


def test_each_chip_and_port_is_asked_and_what_fails_is_named(tmp_path):
    found = evidence.gather(ROOM)
    assert all(f"-t health -i {chip} -c 0" in found.texts["npu-smi/health.txt"] for chip in ALL)
    assert all(f"-i {chip} -link -g" in found.texts["hccn_tool/link.txt"] for chip in ALL)
    assert found.texts[f"files{tmp_path}/driver/version.info"] == "Version=25.2.0\n"
    assert {"system/lspci.txt", f"files{tmp_path}/absent/*.log"} <= set(found.missing)
    assert (found.smi_hangs, "hunter2" in found.texts["system/dmesg.txt"]) == (False, False)


def test_a_hung_npu_smi_is_asked_no_more_and_the_ports_of_the_known_chips_still_are(monkeypatch):
    def hang(_smi, *words):
        asked.append(words)
        raise process.TimedOut("npu-smi timed out.")

    remember_chips()
    asked = []
    monkeypatch.setattr(NpuSmi, "run", hang)
    found = evidence.gather(ROOM)
    assert (found.smi_hangs, [words for words in asked if "health" in words]) == (True, [])
    assert {"npu-smi", "npu-smi/health.txt"} <= set(found.missing)
    assert "-i 7 -link -g" in found.texts["hccn_tool/link.txt"]


def test_collect_masks_the_serial_numbers_that_the_evidence_keeps(tmp_path, monkeypatch):
    monkeypatch.setattr(samples, "require_root", lambda _doing: None)
    monkeypatch.setattr(assumptions, "evidence", dict)
    (tmp_path / "npu-smi").write_text(
        f'#!/bin/sh\n[ "$*" = info ] && exec cat {tmp_path}/table\necho "Serial Number : 1023500"\n'
    )
    text = samples.collect()
    assert (tmp_path / "table").read_text() in text
    assert ("==== npu-smi info -t board -i 1\n" in text, "1023500" in text) == (True, False)
    assert "1023500" in evidence.gather(ROOM).texts["npu-smi/board.txt"]


def test_a_long_log_keeps_its_end_with_its_secrets_masked(tmp_path):
    (tmp_path / "long.log").write_text("an old line\n" * 20000 + "password=hunter2\n")
    found, name = evidence.gather(100000), f"files{tmp_path}/long.log"
    assert found.texts[name].endswith("password= [masked]\n")
    assert (sum(map(len, found.texts.values())) <= 100000, f"the start of {name}" in found.missing) == (True, True)


def test_a_log_that_is_a_link_or_a_folder_is_not_read(tmp_path):
    (tmp_path / "private").write_text("not for the vendor")
    (tmp_path / "link.log").symlink_to(tmp_path / "private")
    (tmp_path / "folder.log").mkdir()
    found = evidence.gather(ROOM)
    assert {f"files{tmp_path}/link.log", f"files{tmp_path}/folder.log"} <= set(found.missing)
    assert "not for the vendor" not in str(found)


@pytest.fixture
def collector(tmp_path, monkeypatch):
    """Writes the vendor's script. It works in this test's folder."""
    make_folder = tempfile.TemporaryDirectory
    monkeypatch.setattr(tempfile, "TemporaryDirectory", lambda **where: make_folder(**where | {"dir": tmp_path}))
    return (tmp_path / "driver/tools/npu_log_collect.sh").write_text


def test_the_vendors_archive_is_fetched_and_not_left_on_the_node(collector, tmp_path):
    collector('printf logs >"$2/all.tar.gz"')
    assert evidence.vendor_logs(4) == evidence.VendorArchive("all.tar.gz", b"logs")
    assert list(tmp_path.rglob("*.tar.gz")) == []


@pytest.mark.parametrize(
    ("script", "named"),
    [('printf logs >"$2/all.tar.gz"', "ascend_evidence_vendor_max_mb"), ("echo No space", "No space")],
)
def test_an_archive_that_is_too_large_or_absent_is_an_error(collector, script, named):
    collector(script)
    with pytest.raises(AscendError, match=named):
        evidence.vendor_logs(3)
