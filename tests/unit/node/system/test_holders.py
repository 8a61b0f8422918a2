"""Real processes, with a real device node standing for a chip's."""

import os
import subprocess
import sys

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._system import holders, procfs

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
    [({"davinci0": "zero"}, [5]), ({"davinci0": "null", "davinci_manager": "zero"}, [0]), ({"davinci100": "full"}, [])],
    ids=["renumbered", "as-on-the-host", "vnpu"],
)
def test_a_containers_chip_is_known_by_its_device_number(monkeypatch, tmp_path, inside, chips):
    host = {"davinci0": "null", "davinci5": "zero", "vdavinci100": "full"}
    for folder, nodes in (("dev", host), ("root/dev", inside)):
        (tmp_path / folder).mkdir(parents=True)
        for name, device in nodes.items():
            (tmp_path / folder / name).symlink_to(f"/dev/{device}")
    monkeypatch.setattr(holders, "DEVICES", str(tmp_path / "dev"))
    monkeypatch.setattr(procfs, "folder_of", lambda _pid: str(tmp_path))
    assert holders.chips_given(os.getpid()) == chips
