"""Every playbook warns of a variable that has one of our prefixes and is none of ours."""

import contextlib

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, NodeUnreachable
from ansible_collections.npuops.ascend.plugins.module_utils._node import samples
from ansible_collections.npuops.ascend.plugins.module_utils._node.inspection import inspect
from ansible_collections.npuops.ascend.plugins.module_utils._node.verification import verify
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks import collect, removal
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.bundle import bundling
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.explain import explain
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.find_pods import find_pods
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.upgrade.upgrade_plan import survey
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles import all_roles

FIRST_STEPS = {
    "site": lambda host: all_roles.plan(host, []),
    "verify": lambda host: all_roles.check(host, [], after_changes=False),
    "upgrade": survey,
    "remove": removal.remove,
    "collect": collect.collect,
    "bundle": bundling.bundle,
    "explain": explain.locate,
    "find_pods": find_pods.locate,
}


@pytest.mark.parametrize("playbook", FIRST_STEPS)
def test_the_warning_comes_even_if_the_run_gets_no_further(make_host, playbook):
    down = dict.fromkeys((inspect, verify, samples.collect), NodeUnreachable("No route"))
    host = make_host(down, npu_verify_timeout_seconds=5)
    with contextlib.suppress(AscendError, NodeUnreachable):
        FIRST_STEPS[playbook](host)
    (warning,) = host.warnings
    assert warning.startswith("npu_verify_timeout_seconds ")
    assert "npu_verify_timeout?" in warning
    assert "ascend_own_variables" in warning
