"""Real processes, with a real device node standing for a chip's."""

import os
import subprocess
import sys

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._system import holders, procfs
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import driver_tree

PROGRAM = """
import ctypes, os, threading, time
libc, opened = ctypes.CDLL(None), os.open('/dev/zero', os.O_RDONLY)
{}
"""
READY = "print(flush=True); time.sleep(60)"
AFTER_THE_FIRST = f"""
def rest():
    while os.path.exists(f'/proc/{{os.getpid()}}/exe'):
        time.sleep(0.01)
    {READY}
threading.Thread(target=rest).start()
libc.pthread_exit(0)
"""


@pytest.mark.parametrize(
    ("use", "is_found"),
    [
        (READY, True),
        (f"libc.mmap(None, 4096, 1, 2, opened, 0); os.close(opened); {READY}", True),
        (AFTER_THE_FIRST, True),
        (f"os.close(opened); {READY}", False),
    ],
    ids=["open", "mapped-and-closed", "first-thread-gone", "closed"],
)
def test_every_use_that_the_kernel_counts_is_found(monkeypatch, use, is_found):
    monkeypatch.setattr(holders, "NODE", holders.re.compile("/dev/zero"))
    with subprocess.Popen([sys.executable, "-c", PROGRAM.format(use)], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        found = [holder.pid for holder in holders.find()]
        process.kill()
    assert (process.pid in found) == is_found


@pytest.mark.parametrize(
    ("inside", "chips"),
    [({"davinci0": "zero"}, [5]), ({"davinci0": "null", "davinci_manager": "zero"}, [0]), ({"davinci0": "full"}, [2])],
    ids=["renumbered", "as-on-the-host", "vnpu"],
)
def test_a_containers_chip_is_known_by_its_device_number(monkeypatch, tmp_path, inside, chips):
    host = {"davinci0": "null", "davinci5": "zero", "vdavinci132": "full"}
    for folder, nodes in (("dev", host), ("root/dev", inside)):
        (tmp_path / folder).mkdir(parents=True)
        for name, device in nodes.items():
            (tmp_path / folder / name).symlink_to(f"/dev/{device}")
    monkeypatch.setattr(holders, "DEVICES", str(tmp_path / "dev"))
    monkeypatch.setattr(procfs, "folder_of", lambda _pid: str(tmp_path))
    assert holders.chips_given(os.getpid()) == chips


@pytest.mark.parametrize(
    ("opened", "inside", "chips"),
    [
        pytest.param("vdavinci132", ["davinci2", "vdavinci132"], [2], id="open on the host"),
        pytest.param("davinci_manager", ["davinci132"], [2], id="given to its container"),
        pytest.param("davinci_manager", ["davinci2", "vdavinci132"], [], id="a monitor that can reach it"),
    ],
)
def test_a_process_that_holds_a_vnpu_holds_its_chip(monkeypatch, tmp_path, opened, inside, chips):
    (tmp_path / "root/dev").mkdir(parents=True)
    for name in inside:
        (tmp_path / "root/dev" / name).touch()
    monkeypatch.setattr(procfs, "pids", lambda: [os.getpid()])
    monkeypatch.setattr(procfs, "folder_of", lambda _pid: str(tmp_path))
    monkeypatch.setattr(procfs, "open_files", lambda _pid: {str(tmp_path / "fd"): f"/dev/{opened}"})
    assert [holder.chips for holder in holders.find()] == [chips]


@pytest.mark.parametrize("is_ours", [True, False])
def test_our_own_query_is_known_by_its_environment(is_ours):
    environment = driver_tree.loader_environment() if is_ours else {}
    with subprocess.Popen(
        [sys.executable, "-c", PROGRAM.format(READY)], stdout=subprocess.PIPE, env=environment
    ) as process:
        process.stdout.readline()
        found = holders.is_our_query(holders.Holder(process.pid, "npu-smi", [], "", ""))
        process.kill()
    assert found == is_ours
