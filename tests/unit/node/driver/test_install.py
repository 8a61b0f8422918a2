from ansible_collections.npuops.ascend.plugins.module_utils._driver import install, state
from ansible_collections.npuops.ascend.plugins.module_utils._driver.request import DriverRequest
from ansible_collections.npuops.ascend.plugins.module_utils._system.kept_packages import Parcel
from support.inspections import DRIVER, but


def test_a_run_that_finds_the_driver_installed_by_another_leaves_no_upload(monkeypatch, tmp_path):
    monkeypatch.setattr(state, "read", lambda: but(DRIVER, mode=state.Mode.OS_MANAGED))
    uploads = [tmp_path / f"npuops-{name}-run" for name in ("driver", "gcc")]
    for upload in uploads:
        upload.touch()
    driver, gcc = (Parcel("name", "0" * 64, str(upload)) for upload in uploads)
    wanted = DriverRequest(DRIVER.version, None, False, False, [], "", 1, False, replace=False)
    assert not install.install(wanted, driver, [gcc]).reboot_pending
    assert list(tmp_path.iterdir()) == []
