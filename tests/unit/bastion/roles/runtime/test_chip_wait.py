"""When site installs the unit that holds Docker back at boot."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._engine.interface import EngineState
from ansible_collections.npuops.ascend.plugins.module_utils._node.inspection import inspect
from ansible_collections.npuops.ascend.plugins.module_utils._runtime.chip_wait import ChipWaitState, install, remove
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.all_roles import plan
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.runtime import chip_wait
from support.inspections import NODE, PREINSTALLED, STAGED, but

CURRENT = ChipWaitState("", chip_wait.PROGRAM.digest, 600)
MISSING = ChipWaitState("is missing")


def with_wait(node, found):
    return but(node, runtime={"chip_wait": found})


@pytest.mark.parametrize("node", [NODE, STAGED, PREINSTALLED, but(NODE, engine=EngineState("none"))])
@pytest.mark.parametrize("found", [MISSING, but(CURRENT, seconds=30), but(CURRENT, program="another release's")])
def test_it_is_installed_alone_whatever_the_driver_mode_and_the_engine(make_host, node, found):
    asked = []
    host = make_host({inspect: with_wait(node, found), install: lambda **wanted: asked.append(wanted)})
    todo = plan(host, ["npu_runtime"])["runtime"]
    assert (todo.chip_wait, todo.deploy) == (True, False)
    chip_wait.install(host)
    assert (asked, host.changed) == ([{"program": chip_wait.PROGRAM.content, "seconds": 600}], True)


@pytest.mark.parametrize("found", [CURRENT, None], ids=["current", "no Docker"])
def test_otherwise_there_is_nothing_to_do(make_host, found):
    assert "runtime" not in plan(make_host({inspect: with_wait(NODE, found)}), ["npu_runtime"])


def test_check_mode_only_shows_it(make_host):
    host = make_host({inspect: with_wait(NODE, MISSING)})
    host.check_mode = True
    plan(host, ["npu_runtime"])
    chip_wait.install(host)
    chip_wait.remove(host, ["chip-wait"])
    assert (host.trips, len(host.diffs)) == ([["inspect"]], 2)


@pytest.mark.parametrize(("records", "trips"), [(["chip-wait"], [["remove"]]), (["runtime"], [])])
def test_remove_takes_it_off_where_it_is(make_host, records, trips):
    host = make_host({remove: None})
    chip_wait.remove(host, records)
    assert host.trips == trips
