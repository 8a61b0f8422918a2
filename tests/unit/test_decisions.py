"""Small decisions that the lab does not reach."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils import _boot, _versions
from ansible_collections.npuops.ascend.plugins.plugin_utils import _device_plugin, _pod_trouble

OLD, NEW = "5.15.0-91-generic", "5.15.0-101-generic"


@pytest.mark.parametrize(
    ("default", "environment", "kernel"),
    [
        ("0", "", NEW),
        (f"Advanced options>Ubuntu, with Linux {OLD}", "", OLD),
        ("saved", f"saved_entry=openEuler ({OLD}) 22.03", OLD),
        ("0", f"next_entry=gnulinux-{OLD}-advanced", OLD),
        ("1>2", "", ""),
        ("saved", "saved_entry=2", ""),
    ],
)
def test_the_next_kernel_is_named_or_unknown(default, environment, kernel):
    assert _boot.choose_kernel([OLD, NEW], default, environment) == kernel


@pytest.mark.parametrize(
    ("version", "is_new"), [("26.1", True), ("26.1.0.beta.1", True), ("26.0.1", False), ("7.3.0", False)]
)
def test_the_plugins_flags_change_at_26_1(version, is_new):
    assert _versions.at_least(version, _device_plugin.ONE_MANIFEST_FROM) is is_new


def test_only_a_quota_of_devices_is_said_to_be_used_up():
    hard = {
        "fast.storageclass.storage.k8s.io/requests.storage": "500Gi",
        "count/secrets": "1",
        "requests.huawei.com/npu": "2",
    }
    quota = {"metadata": {"name": "team"}, "status": {"hard": hard, "used": hard}}
    (finding,) = _pod_trouble.full_quotas([quota])
    assert "requests.huawei.com/npu=2" in finding.cause
