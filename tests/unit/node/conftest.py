import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._system import procfs
from support.containerd_configs import SYSTEMD_RUNC, write_files
from support.fake_proc import FakeProc
from support.stand_in_containerd import StandInContainerd


@pytest.fixture
def proc(monkeypatch, tmp_path):
    monkeypatch.setattr(procfs, "PROC", str(tmp_path / "proc"))
    return FakeProc(tmp_path / "proc")


@pytest.fixture
def containerd(monkeypatch, tmp_path, proc):
    """Starts a stand-in containerd on these files."""
    stand_in = StandInContainerd(monkeypatch, tmp_path, proc)

    def start(main=SYSTEMD_RUNC, generation="1.7", **others):
        (tmp_path / "etc").mkdir(exist_ok=True)
        return stand_in.start(write_files(tmp_path / "etc", main, **others), generation)

    return start
