import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._system import procfs
from support.fake_proc import FakeProc


@pytest.fixture
def proc(monkeypatch, tmp_path):
    monkeypatch.setattr(procfs, "PROC", str(tmp_path / "proc"))
    return FakeProc(tmp_path / "proc")
