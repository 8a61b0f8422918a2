"""What the runtime's role sends to a node, and what it only shows in check mode."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips.ids import remember_chips
from ansible_collections.npuops.ascend.plugins.module_utils._node.inspection import inspect
from ansible_collections.npuops.ascend.plugins.module_utils._runtime import runtime_install
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.all_roles import plan
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.runtime import tasks
from support.inspections import MOUNTS, NO_RUNTIME, NODE, but, functions
from support.package_files import runtime


@pytest.mark.parametrize("check_mode", [False, True])
def test_a_bare_node_gets_the_package_and_its_mount_list_unless_in_check_mode(make_host, check_mode):
    sent = []
    answers = {
        inspect: NO_RUNTIME,
        runtime_install.install: lambda **given: sent.append((given["version"], given["mounts"].package)),
    }
    host = make_host(answers, [runtime("7.0.0")])
    host.check_mode = check_mode
    plan(host, ["npu_runtime"])
    tasks.install(host)
    assert [diff[0] for diff in host.diffs] == [NODE.runtime.folder, runtime_install.MOUNT_LIST]
    assert (sent, len(host.uploads)) == (([], 0) if check_mode else ([("7.0.0", MOUNTS)], 1))


@pytest.mark.parametrize("check_mode", [False, True])
def test_a_new_chip_is_recorded_unless_in_check_mode(make_host, check_mode):
    host = make_host({inspect: but(NODE, pci=functions(count=3)), remember_chips: None})
    host.check_mode = check_mode
    assert plan(host, ["npu_runtime"])["runtime"].record_chips
    tasks.record_chips(host)
    assert (host.changed, ["remember_chips"] in host.trips) == (True, not check_mode)
