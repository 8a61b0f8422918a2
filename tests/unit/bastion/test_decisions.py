"""Small decisions that the lab does not reach."""

import tomllib

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base import versions
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd.config import Handlers
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd.state import ContainerdState
from ansible_collections.npuops.ascend.plugins.module_utils._engine.wanted import WantedHandler
from ansible_collections.npuops.ascend.plugins.plugin_utils._engine.containerd.edit import (
    FoundConfig,
    additions,
    removal,
)
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.explain import pod_failures
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster import device_plugin


@pytest.mark.parametrize(
    ("version", "is_new"), [("26.1", True), ("26.1.0.beta.1", True), ("26.0.1", False), ("7.3.0", False)]
)
def test_the_plugins_flags_change_at_26_1(version, is_new):
    assert versions.at_least(version, device_plugin.ONE_MANIFEST_FROM) is is_new


def test_only_a_quota_of_devices_is_said_to_be_used_up():
    hard = {
        "fast.storageclass.storage.k8s.io/requests.storage": "500Gi",
        "count/secrets": "1",
        "requests.huawei.com/npu": "2",
    }
    quota = {"metadata": {"name": "team"}, "status": {"hard": hard, "used": hard}}
    (finding,) = pod_failures.full_quotas([quota])
    assert "requests.huawei.com/npu=2" in finding.cause


def test_a_version_4_config_gets_the_handler_in_its_own_table_and_is_given_back():
    """No containerd that reads version 4 can be installed in the lab."""
    table = "plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc"
    text = f"version = 4\n[{table}]\nruntime_type = 'io.containerd.runc.v2'\n[{table}.options]\nSystemdCgroup = true\n".encode()
    runc = {"runtime_type": "io.containerd.runc.v2", "options": {"SystemdCgroup": True}}
    state = ContainerdState("2.3.0", "/config.toml", Handlers("runc", {"runc": runc}), None, "", False, [], False)
    edit = next(additions(FoundConfig(state, {"/config.toml": text}), WantedHandler("ascend", "/runtime")))
    expected = tomllib.loads(text.decode())
    runtimes = expected["plugins"]["io.containerd.cri.v1.runtime"]["containerd"]["runtimes"]
    runtimes["ascend"] = runc | {"options": {"SystemdCgroup": True, "BinaryName": "/runtime"}}
    assert tomllib.loads(edit.content.decode()) == expected
    assert removal(FoundConfig(state, {"/config.toml": edit.content}, record=edit.record), "ascend").content == text
