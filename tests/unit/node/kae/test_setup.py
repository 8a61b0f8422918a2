"""Bringing the engines' modules, VFs and QoS to what is wanted, and back after a boot."""

from pathlib import Path

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._kae import kae_operations, setup
from ansible_collections.npuops.ascend.plugins.module_utils._kae.kae_record import RECORD, EngineSpec, KaeSpec
from ansible_collections.npuops.ascend.plugins.module_utils._system import files
from support.simulated_engines import OTHER_PF, OTHER_VF, PF, SEC_PF, SECOND_VF, VF

PROGRAM = b"the boot program"
UACCE = {"uacce_mode": "1"}
WANTED = KaeSpec({"hisi_hpre": EngineSpec(UACCE, vfs=2, vf_qos=300, pf_qos=900)}, {SECOND_VF: 50}, False)


def hpre(qos=None, for_plugin=False, **settings):
    return KaeSpec({"hisi_hpre": EngineSpec(**settings)}, qos or {}, for_plugin)


def inspect(wanted, program=PROGRAM):
    return kae_operations.inspect(wanted, files.digest_of(program), [])


def due(wanted):
    return {difference.check for difference in inspect(wanted).differences}


def failure(wanted):
    """Nothing of a set-up that has failed may be stored for the next boot."""
    with pytest.raises(AscendError) as caught:
        kae_operations.apply(wanted, PROGRAM)
    assert (RECORD.find(), Path(kae_operations.MODULE_OPTIONS).exists()) == (None, False)
    return caught.value


def test_a_bare_node_is_set_up_and_then_has_nothing_due(engines):
    assert (due(WANTED), inspect(WANTED).problems) == ({"kae.modules", "kae.vfs", "kae.qos", "kae.boot"}, [])
    assert (engines.unloads, engines.writes) == ([], [])
    kae_operations.apply(WANTED, PROGRAM)
    assert engines.values(PF, VF, SECOND_VF, OTHER_VF) == [900, 300, 50, 300]
    assert (due(WANTED), inspect(WANTED).is_program_outdated, engines.unloads) == (set(), False, ["hisi_hpre"])


def test_a_boot_restores_the_set_up_with_no_reload(engines):
    kae_operations.apply(WANTED, PROGRAM)
    engines.unloads.clear()
    engines.boot()
    assert due(WANTED) == {"kae.vfs", "kae.qos"}
    assert setup.restore() is None
    assert (engines.values(PF, VF, SECOND_VF, OTHER_VF), engines.unloads) == ([900, 300, 50, 300], [])


def test_at_boot_a_parameter_that_no_longer_works_costs_no_vf(engines):
    kae_operations.apply(KaeSpec(WANTED.engines | {"hisi_sec2": EngineSpec(vfs=1)}, {}, False), PROGRAM)
    engines.fault("smmu", "off")
    engines.boot()
    assert "uacce_mode=1" in setup.restore()
    assert (engines.vfs(PF), engines.vfs(SEC_PF)) == (2, 1)


def test_a_boot_without_the_record_fails(engines):
    assert RECORD.path in setup.restore()


def test_a_value_that_someone_changed_is_due(engines):
    kae_operations.apply(WANTED, PROGRAM)
    engines.model.values["79", 1] = 7
    assert [(entry.check, entry.before, entry.after) for entry in inspect(WANTED).differences] == [
        ("kae.qos", "7", "300")
    ]


@pytest.mark.parametrize("user", ["Pod", "process", "virtual machine"])
@pytest.mark.parametrize("change", [{"vfs": 4}, {"vfs": 0}, {"parameters": {"pf_q_num": "128"}}], ids=str)
def test_a_vf_that_is_in_use_is_never_destroyed(engines, user, change):
    engines.reload("hisi_hpre", "uacce_mode=1", "vfs_num=2")
    use, name = {
        "Pod": (engines.give_to_pod, "vision/train"),
        "process": (engines.open_in_process, "nginx (pid 4242)"),
        "virtual machine": (lambda address: engines.bind(address, "vfio-pci"), "vfio-pci"),
    }[user]
    use(VF)
    assert [f"{VF} by {name}" in problem.detail for problem in inspect(hpre(**change)).problems] == [True]
    failure(hpre(**change))
    assert (engines.vfs(PF), engines.vfs(OTHER_PF), engines.unloads) == (2, 2, [])


def test_a_module_that_the_kernel_uses_is_not_reloaded(engines):
    (engines.root / "module/hisi_hpre/refcnt").write_text("1\n")
    failure(hpre(parameters=UACCE))
    assert engines.unloads == []


@pytest.mark.parametrize(
    ("wanted", "named"),
    [(hpre(vfs=64), "63"), (hpre({SECOND_VF: 5}, vfs=1), SECOND_VF), (hpre({"0000:01:00.0": 5}), "0000:01:00.0")],
)
def test_what_the_engines_cannot_have_is_found_before_any_change(engines, wanted, named):
    assert named in inspect(wanted).problems[0].detail


def test_a_missing_engine_and_a_missing_module_are_problems(engines):
    del engines.model.functions[SEC_PF]
    engines.show()
    engines.lacks_modules = True
    found = inspect(KaeSpec({"hisi_sec2": EngineSpec(), "hisi_hpre": EngineSpec(UACCE)}, {}, False)).problems
    assert [("hisi_sec2" in problem.detail, "hisi_hpre" in problem.detail) for problem in found] == [
        (True, False),
        (False, True),
    ]


@pytest.mark.parametrize("fault", [("revision", "0x21"), ("lockdown",)])
def test_the_plugins_qos_is_refused_where_it_cannot_work(engines, fault):
    engines.fault(*fault)
    assert inspect(hpre(vfs=2)).problems == []
    assert "kae_device_plugin_qos" in inspect(hpre(vfs=2, for_plugin=True)).problems[0].detail


def test_a_parameter_that_the_driver_refuses_leaves_the_module_as_it_was(engines):
    engines.reload("hisi_hpre", "uacce_mode=1")
    assert "uacce_mode=2" in failure(hpre(parameters={"uacce_mode": "2"})).detail
    assert engines.model.loaded["hisi_hpre"]["uacce_mode"] == 1


@pytest.mark.parametrize("smmu", ["off", "bypass"])
@pytest.mark.parametrize("driver", ["own", "mainline"])
def test_uacce_mode_1_without_the_smmu_is_refused_and_the_engines_keep_working(engines, driver, smmu):
    engines.fault("driver", driver)
    engines.fault("smmu", smmu)
    assert failure(hpre(parameters=UACCE)).fix == setup.NO_SMMU
    assert [engines.model.functions[pf].driver for pf in (PF, OTHER_PF)] == ["hisi_hpre"] * 2


def test_an_engine_that_its_driver_did_not_take_is_due_if_listed_and_never_costs_another(engines):
    engines.fault("driver", "own")
    engines.fault("smmu", "off")
    engines.reload("hisi_hpre", "uacce_mode=1")
    assert "kae.modules" in due(hpre())
    other = KaeSpec({"hisi_sec2": EngineSpec(vfs=1)}, {}, False)
    kae_operations.apply(other, PROGRAM)
    assert (due(other), setup.restore(), engines.vfs(SEC_PF), engines.unloads) == (set(), None, 1, [])


def test_one_number_of_vfs_is_changed_to_another(engines):
    engines.reload("hisi_hpre", "vfs_num=2")
    kae_operations.apply(hpre(vfs=3), PROGRAM)
    assert engines.vfs(PF) == 3


def test_the_earlier_vfs_come_back_if_the_engine_refuses_more(engines):
    engines.reload("hisi_hpre", "pf_q_num=1020", "vfs_num=2")
    assert PF in failure(hpre(vfs=5)).detail
    assert engines.vfs(PF) == 2


def test_a_change_that_ends_well_and_does_not_take_is_a_failure(engines, monkeypatch):
    monkeypatch.setattr(engines.model, "set_vfs", lambda _pf, _text: None)
    assert not failure(hpre(vfs=2)).changed_nothing


@pytest.mark.parametrize("whose", ["ours", "someone else's"])
def test_a_plugin_that_sets_qos_is_left_its_vfs(engines, proc, whose):
    if whose != "ours":
        proc.add(10, "kae-device-plugin", "-enable-qos=true")
    wanted = hpre(for_plugin=whose == "ours", vfs=1, vf_qos=300, pf_qos=900)
    kae_operations.apply(wanted, PROGRAM)
    assert engines.values(PF, VF) == [900, 1000]
    assert (inspect(wanted).left_to_plugin, due(wanted)) == ([VF, OTHER_VF], set())


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda root: Path(kae_operations.PROGRAM).write_bytes(bytes(len(PROGRAM))), id="the program"),
        pytest.param(
            lambda root: (root / "units/multi-user.target.wants" / kae_operations.UNIT_NAME).unlink(), id="disabled"
        ),
        pytest.param(
            lambda root: (root / "units" / kae_operations.UNIT_NAME).write_text('ExecStart="/gone"'), id="its Python"
        ),
        pytest.param(lambda root: kae_operations.apply(hpre(vfs=0), PROGRAM), id="another set-up"),
    ],
)
def test_what_would_not_restore_the_set_up_at_boot_is_seen_and_fixed(engines, damage):
    kae_operations.apply(hpre(), PROGRAM)
    damage(engines.root)
    assert due(hpre()) == {"kae.boot"}
    kae_operations.apply(hpre(), PROGRAM)
    assert due(hpre()) == set()


def test_the_boot_program_of_the_first_release_passes_and_is_replaced(engines):
    kae_operations.apply(hpre(), PROGRAM)
    program = Path(kae_operations.PROGRAM)
    program.unlink()
    files.write(f"{program}/__main__.py", b"")
    found = inspect(hpre(), b"newer")
    assert (found.differences, found.is_program_outdated) == ([], True)
    kae_operations.apply(hpre(), b"newer")
    assert program.read_bytes() == b"newer"


def test_removal_takes_our_files_and_leaves_the_vfs(engines):
    kae_operations.apply(WANTED, PROGRAM)
    kae_operations.remove()
    left = [path for path in (engines.root / "state", Path(kae_operations.MODULE_OPTIONS)) if path.exists()]
    assert (left, list(engines.root.glob("units/**/*.service")), engines.vfs(PF)) == ([], [], 2)
