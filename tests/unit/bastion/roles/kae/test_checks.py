"""The checks of a node's KAE engines."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, PASS, WARN
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import Problem
from ansible_collections.npuops.ascend.plugins.module_utils._kae.setup import Difference
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.kae.checks import of_node
from support.inspections import KAE, PF, VF, but

IDS = ["kae.modules", "kae.vfs", "kae.qos", "kae.boot"]


def test_a_converged_node_passes_every_check():
    assert [(check.id, check.status) for check in of_node(KAE, has_plugin=True)] == [(name, PASS) for name in IDS]


def test_a_node_with_no_engine_passes_nothing():
    checks = of_node(but(KAE, functions=[], problems=[Problem("No engine.")]), has_plugin=False)
    assert [(check.id, check.status) for check in checks] == [("kae.setup", FAIL)]


@pytest.mark.parametrize(
    ("changes", "has_plugin", "expected"),
    [
        *(({"differences": [Difference(name, "it", "1", "2")]}, False, [(name, FAIL)]) for name in IDS),
        ({"functions": [but(PF, driver="")]}, False, [("kae.modules", WARN)]),
        ({"managed": [VF.address], "unreadable": [VF.address]}, False, [("kae.qos", WARN)]),
        ({"functions": [PF, but(VF, uacce="")]}, True, [("kae.vfs", FAIL)]),
        ({"functions": [PF, but(VF, uacce="")]}, False, []),
        ({"functions": [PF, but(VF, uacce="", driver="vfio-pci")]}, True, []),
    ],
)
def test_what_does_not_pass(changes, has_plugin, expected):
    assert [
        (check.id, check.status) for check in of_node(but(KAE, changes), has_plugin) if check.status != PASS
    ] == expected
