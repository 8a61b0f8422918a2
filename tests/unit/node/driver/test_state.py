"""Only our own record makes a driver ours."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._driver.driver_state import (
    DriverRecord,
    InstallPhase,
    Mode,
    mode_of,
)

INSTALLED = DriverRecord(Mode.OS_MANAGED, "24.1.rc3", InstallPhase.INSTALLED, replaces="23.0.0")
INSTALLING = DriverRecord(Mode.OS_MANAGED, "24.1.rc3", InstallPhase.INSTALLING, replaces="23.0.0")
REMOVED = DriverRecord(Mode.OS_MANAGED, "24.1.rc3", InstallPhase.REMOVED)


@pytest.mark.parametrize(
    ("record", "on_disk", "is_finished", "mode"),
    [
        pytest.param(DriverRecord(), "", False, "none", id="bare"),
        pytest.param(DriverRecord(), "24.1.rc3", True, "preinstalled", id="no record"),
        pytest.param(DriverRecord(), "24.1.rc3", False, "preinstalled", id="someone else's half install"),
        pytest.param(INSTALLED, "24.1.RC3", True, "os_managed", id="ours"),
        pytest.param(INSTALLED, "25.2.0", True, "preinstalled", id="replaced by hand"),
        pytest.param(INSTALLED, "23.0.0", True, "preinstalled", id="taken back by hand"),
        pytest.param(INSTALLED, "", False, "none", id="uninstalled by hand"),
        pytest.param(INSTALLING, "", False, "os_managed", id="killed with nothing on disk"),
        pytest.param(INSTALLING, "unknown", False, "os_managed", id="killed half-way"),
        pytest.param(INSTALLING, "23.0.0", True, "os_managed", id="killed before the old one went"),
        pytest.param(INSTALLING, "25.2.0", True, "preinstalled", id="killed, and replaced by hand"),
        pytest.param(REMOVED, "", False, "none", id="removed"),
        pytest.param(REMOVED, "24.1.rc3", True, "preinstalled", id="removed, and installed by hand"),
        pytest.param(
            DriverRecord(Mode.PRECOMPILED, "24.1.0", InstallPhase.INSTALLED),
            "",
            False,
            "precompiled",
            id="not staged yet",
        ),
    ],
)
def test_whose_the_driver_is(record, on_disk, is_finished, mode):
    assert mode_of(record, on_disk, is_finished) == mode
