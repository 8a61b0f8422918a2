"""Two hosts that are one machine."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._kae import kae_operations
from ansible_collections.npuops.ascend.plugins.module_utils._node.inspection import inspect
from ansible_collections.npuops.ascend.plugins.module_utils._node.verification import verify
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import outcome
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles import all_roles, preflight
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared import duplicate_hosts
from support.inspections import KAE, NO_DRIVER, NODE, but, verification
from support.package_files import driver

ANSWERS = {inspect: NODE, verify: verification(), kae_operations.inspect: KAE}


@pytest.mark.parametrize(
    ("second", "are_named"),
    [
        ({}, True),
        ({"ascend_node_name": "npu-1"}, True),
        ({"groups": ("kae_nodes",)}, False),
        ({"node": {verify: but(verification(), node={"boot_id": "a clone's"})}}, False),
    ],
)
def test_verify_names_both(make_host, second, are_named):
    hosts = [make_host(ANSWERS), make_host(**{"node": ANSWERS, "name": "alias"} | second)]
    for host in hosts:
        host.hosts = ["npu-1", "alias"]
        all_roles.check(host, [], after_changes=False)
    duplicate_hosts.fail_all(hosts[0])
    said = [error.detail for host in hosts for error in outcome.of(host, host.name).errors]
    assert len(said) == (2 if are_named else 0)
    assert all("alias, npu-1" in detail and "machine, npu-1" in detail for detail in said)


def test_neither_is_changed(make_host):
    hosts = [make_host(ANSWERS | {inspect: NO_DRIVER}, [driver("24.1.0")], name=name) for name in ("npu-1", "alias")]
    all_roles.plan(hosts[0], ["npu_driver"])
    preflight.before_change(hosts[0])
    for host in hosts:
        all_roles.plan(host, ["npu_driver"])
    for host in hosts:
        with pytest.raises(AscendError, match=r"alias, npu-1 .*one machine"):
            preflight.before_change(host)
