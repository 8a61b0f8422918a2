"""None of our queries reaches the driver during a reset, which it would make fail."""

import subprocess

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._chips import reset
from ansible_collections.npuops.ascend.plugins.module_utils._chips.in_use import Question
from ansible_collections.npuops.ascend.plugins.module_utils._node import device_facts, evidence, facts, verification
from ansible_collections.npuops.ascend.plugins.module_utils._system import lock
from support.reset_rig import ALL, SAYS_OK, Rig, rescans


def test_a_reset_holds_the_lock_while_npu_smi_runs(tmp_path, monkeypatch):
    rig = Rig(tmp_path, monkeypatch)
    rig.script([f"flock --shared --nonblock {lock.RESET_LOCK} touch queried", rescans(ALL), SAYS_OK])
    reset.reset(reset.plan_reset(3), 5, Question())
    assert not (tmp_path / "queried").exists()
    subprocess.run(["flock", "--shared", "--nonblock", lock.RESET_LOCK, "true"], check=True)


@pytest.mark.parametrize(
    "query",
    [
        pytest.param(device_facts.device_facts, id="find_pods"),
        pytest.param(lambda: evidence.gather(1000), id="evidence"),
        pytest.param(lambda: evidence.vendor_logs(1000), id="the vendor's collector"),
        pytest.param(lambda: facts.gather(1), id="npu_facts"),
        pytest.param(lambda: verification.verify(None), id="npu_verify"),
    ],
)
def test_a_query_that_waits_for_no_other_change_waits_for_a_reset(tmp_path, monkeypatch, query):
    Rig(tmp_path, monkeypatch).script([SAYS_OK])
    monkeypatch.setattr(lock, "WAIT_SECONDS", 0)
    with lock.resetting(), pytest.raises(AscendError, match="Another run has held"):
        query()
