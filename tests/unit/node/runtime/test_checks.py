"""The runtime's checks."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, PASS
from ansible_collections.npuops.ascend.plugins.module_utils._runtime import runtime_checks
from ansible_collections.npuops.ascend.plugins.module_utils._runtime.rules import Violation
from support.inspections import MOUNTS, NO_RUNTIME, RUNTIME, but


@pytest.mark.parametrize(
    ("runtime", "wanted", "family", "status", "sign"),
    [
        (RUNTIME, "", "910b", PASS, "7.0.0"),
        (RUNTIME, "v7.0.0", "910b", PASS, "7.0.0"),
        (NO_RUNTIME.runtime, "", "910b", FAIL, "not installed"),
        (but(RUNTIME, intact=False), "", "910b", FAIL, "damaged"),
        (RUNTIME, "7.3.0", "910b", FAIL, "wants 7.3.0"),
        (but(RUNTIME, version="unknown"), "7.3.0", "910b", FAIL, "wants 7.3.0"),
        (RUNTIME, "7.0.0", "950", FAIL, "26.0 or later"),
    ],
)
def test_files(runtime, wanted, family, status, sign):
    check = runtime_checks.files(runtime, wanted, family)
    assert check.status == status
    assert sign in check.detail


@pytest.mark.parametrize(
    ("version", "passes_from", "status"), [("26.1.0", "", FAIL), ("26.0.0", "26.0.1", FAIL), ("26.0.1", "26.0.1", PASS)]
)
def test_a_path_fails_only_under_a_runtime_that_refuses_it(version, passes_from, status):
    violation = Violation("/usr/local/dcmi/x is a symlink.", "Move it.", passes_from)
    check = runtime_checks.paths(but(RUNTIME, version=version, violations=[violation]))
    assert (check.status, "/usr/local/dcmi/x" in check.detail) == (status, status == FAIL)


@pytest.mark.parametrize(
    ("mount_list", "sign"),
    [
        (None, f"lacks {MOUNTS[0]}"),
        ("\n".join(MOUNTS[:-1]), "lacks /usr/local/bin/npu-smi"),
        ("\n\n".join(MOUNTS), "blank line"),
    ],
)
def test_a_mount_list_that_would_leave_pods_without_the_driver_fails(mount_list, sign):
    check = runtime_checks.mounts(but(RUNTIME, mount_list=mount_list))
    assert check.status == FAIL
    assert sign in check.detail
