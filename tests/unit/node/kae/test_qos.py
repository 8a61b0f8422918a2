"""Setting a function's QoS, against the simulator's three driver generations."""

import shutil

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._kae import qos
from support.simulated_engines import EIGHTH_VF, OTHER_PF, OTHER_VF, PF, SECOND_VF, VF, ZIP_PF


@pytest.fixture(autouse=True)
def _two_vfs(engines):
    engines.set_vfs(PF, 2)


def converge(wanted, **options):
    return qos.converge(qos.resolve(list(wanted.items())), **options)


def refusal(wanted):
    with pytest.raises(AscendError) as caught:
        converge(wanted)
    return caught.value


@pytest.mark.parametrize("generation", "ABC")
def test_values_go_through_each_functions_own_pf_and_are_read_back(engines, generation):
    engines.fault("generation", generation)
    engines.set_vfs(OTHER_PF, 8)
    wanted = {"B9:00.1": "500", EIGHTH_VF: 1, "79:00.0": 750}
    assert [(result.before, result.changed, result.verified) for result in converge(wanted)] == [(1000, True, True)] * 3
    assert engines.values(OTHER_VF, EIGHTH_VF, PF, VF, OTHER_PF) == [500, 1, 750, 1000, 1000]
    assert not any(result.changed for result in converge(wanted))
    assert engines.writes == [(OTHER_PF, f"{OTHER_VF} 500"), (OTHER_PF, f"{EIGHTH_VF} 1"), (PF, f"{PF} 750")]


def test_check_mode_reports_the_change_and_writes_nothing(engines):
    (result,) = converge({VF: 500}, check_mode=True)
    assert (result.before, result.changed, result.verified, engines.writes) == (1000, True, False, [])


def test_one_bad_entry_stops_all_and_each_is_named(engines):
    (engines.root / "devices/0000:00:00.0").mkdir()
    bad = {SECOND_VF: 1001, "0000:79:00.7": 5, "0000:00:00.0": 5, "hpre": 5, OTHER_PF: 5.5, "79:00.1": 400}
    error = refusal({VF: 500} | bad)
    assert (error.changed_nothing, engines.writes) == (True, [])
    assert all(device in line for device, line in zip(bad, error.detail.splitlines(), strict=True))


@pytest.mark.parametrize(
    ("fault", "device", "cause"),
    [
        (("revision", "0x21"), VF, "0x21"),
        (("lockdown",), VF, "lockdown"),
        (("reset",), VF, "EAGAIN"),
        (("register",), VF, "EINVAL"),
    ],
)
def test_a_value_that_cannot_be_written_fails_with_its_cause(engines, fault, device, cause):
    engines.fault(*fault)
    error = refusal({device: 500})
    assert (cause in error.detail, error.changed_nothing, engines.values(device)) == (True, True, [1000])


@pytest.mark.parametrize(
    ("fault", "device", "cause"),
    [("disagree", VF, "ETIMEDOUT"), ("disagree", PF, "reads 0"), ("suspended", ZIP_PF, "suspended")],
)
def test_a_value_that_cannot_be_read_back_fails_and_counts_as_written(engines, fault, device, cause):
    engines.fault(fault)
    error = refusal({device: 500})
    assert (cause in error.detail, error.changed_nothing, engines.values(device)) == (True, False, [500])
    assert engines.seconds == 0


def test_a_passing_reset_is_waited_out(engines):
    engines.fault("reset", "5")
    assert [result.verified for result in converge({VF: 500})] == [True]


@pytest.mark.parametrize(
    ("missing", "lockdown", "cause"),
    [
        ("", "[none] integrity", "mount -t debugfs"),
        ("hisi_hpre", "none [integrity]", "lockdown"),
        ("hisi_hpre", "[none] integrity", "modprobe hisi_hpre"),
    ],
)
def test_a_missing_folder_in_debugfs_is_traced_to_its_cause(engines, missing, lockdown, cause):
    shutil.rmtree(engines.root / "debug" / missing)
    (engines.root / "lockdown").write_text(lockdown)
    assert cause in refusal({VF: 500}).detail


def test_a_driver_with_no_qos_is_refused(engines):
    path = engines.root / f"debug/hisi_hpre/{PF}/alg_qos"
    path.unlink()
    assert str(path) in refusal({VF: 500}).detail


def test_a_vf_on_vfio_is_set_each_time_and_never_verified(engines):
    engines.bind(VF, "vfio-pci")
    for _run in range(2):
        (result,) = converge({VF: 200})
        assert (result.changed, result.readable, result.verified) == (True, False, False)
    assert engines.values(VF) == [200]
    assert "vfio-pci" in qos.read(qos.find(VF)).error
