from datetime import datetime
from types import SimpleNamespace

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips.in_use import Question
from ansible_collections.npuops.ascend.plugins.module_utils._driver import driver_install, driver_state, installer
from ansible_collections.npuops.ascend.plugins.module_utils._driver.build_log import OTHER_DRIVER, relevant_lines
from ansible_collections.npuops.ascend.plugins.module_utils._driver.request import DriverRequest
from ansible_collections.npuops.ascend.plugins.module_utils._system.kept_packages import PackageRef
from support.inspections import DRIVER, but


def test_a_run_that_finds_the_driver_installed_by_another_leaves_no_upload(monkeypatch, tmp_path):
    monkeypatch.setattr(driver_state, "read", lambda: but(DRIVER, mode=driver_state.Mode.OS_MANAGED))
    uploads = [tmp_path / f"npuops-{name}-run" for name in ("driver", "gcc")]
    for upload in uploads:
        upload.touch()
    driver, gcc = (PackageRef("name", "0" * 64, str(upload)) for upload in uploads)
    wanted = DriverRequest(DRIVER.version, None, False, False, [], "", 1, False, replace=False)
    assert not driver_install.install(wanted, driver, [gcc], Question()).reboot_pending
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("log", "told"),
    [
        (
            "CC a.o\na.c:1: error: no x\n" + "  note\n" * 30 + "make: *** [all] Error 2",
            "a.c:1: error: no x",
        ),
        (
            "[2026-01-01 09:00:00] [ERROR]old\n[2026-01-01 09:30:00] installed successfully!\n"
            "[2026-01-01 10:00:00] \x1b[31mko failed\x1b[0m\ninsmod: killed",
            "[2026-01-01 10:00:00] ko failed\ninsmod: killed",
        ),
    ],
    ids=["build", "earlier-runs"],
)
def test_a_log_is_cut_to_this_runs_telling_lines(log, told):
    assert relevant_lines(log, datetime(2026, 1, 1, 10).timestamp()) == told


@pytest.mark.parametrize(
    ("log", "fix"),
    [("a.c:412:9: error: implicit declaration", OTHER_DRIVER), ("", installer.ADVICE["Drv_dkms_env_check failed"])],
    ids=["a compile error", "no cause"],
)
def test_the_cause_in_the_build_log_comes_before_the_installers_general_message(monkeypatch, tmp_path, log, fix):
    (tmp_path / "build.log").write_text(log)
    monkeypatch.setattr(installer, "BUILD_LOGS", [str(tmp_path / "build.log")])
    done = SimpleNamespace(status=1, output="[ERROR]Drv_dkms_env_check failed, details in : install.log")
    assert installer._failure("driver.run", done, "", since=1000).fix == fix
