"""The server's index tells whether an A3 is in a super pod."""

from dataclasses import replace

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.fabric import rank_table
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.network import checks, comparison
from lab.vendor import chip_port


@pytest.fixture(autouse=True)
def a3(ports):
    ports.be("a3")


def statuses(*nodes):
    return {check.id: check.status for check in checks.compared(comparison.findings(list(nodes)), 16)}


def test_lone_servers_whose_pod_id_is_0_are_in_no_pod(ports):
    node = ports.node()
    assert statuses(node, replace(node, name="npu-2")) == {"network.pool": "pass"}
    assert rank_table.table([node], {}, False)["version"] == "1.0"


@pytest.mark.parametrize(
    ("pod", "found"), [("0", {"network.pool": "pass"}), ("4294967295", {"network.addresses": "warn"})]
)
def test_a_server_with_an_index_is_in_a_pod_even_if_its_id_was_never_set(ports, pod, found):
    chip_port.SUPER_POD.write_text(f"{pod} 47")
    node = ports.node()
    assert (node.ports[0].super_pod, node.ports[0].sdid) == (pod, str(47 << 22))
    assert (rank_table.table([node], {}, False)["version"], statuses(node)) == ("1.2", found)
