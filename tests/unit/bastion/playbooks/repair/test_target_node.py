"""repair works on the one node that the user has named, and on no other machine."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.repair import target_node
from support.inspections import but
from support.schedules import RESET

ANYTHING = RESET | {"ascend_allow_reboot": True, "ascend_allow_eviction": True}


@pytest.mark.parametrize(
    ("hosts", "variables", "named"),
    [
        pytest.param(["npu-1"], {}, "ascend_node", id="the only host is not taken unasked"),
        pytest.param(["npu-1", "npu-2"], {"ansible_limit": "npu-*"}, "ascend_node", id="a limit of two hosts"),
        pytest.param(["npu-1"], {"ascend_node": "npu-2"}, "--limit", id="the limit leaves it out"),
        pytest.param(["npu-1"], {"ascend_node": "npu-1", "ascend_device": "3,4"}, "3,4", id="no device"),
    ],
)
def test_a_run_that_does_not_name_one_node_is_refused(make_host, hosts, variables, named):
    host = make_host(ascend_kubernetes=False, **variables)
    host.hosts, host.others = hosts, dict.fromkeys(("npu-1", "npu-2"), host.variables)
    with pytest.raises(AscendError, match=named):
        target_node.locate(host, "repair")


def is_another_machine(fleet):
    node, answer = fleet.nodes["a"], fleet.nodes["a"].device_facts
    node.device_facts = lambda **asked: but(answer(**asked), identity={"boot_id": "other", "machine_id": "other"})


def is_down(fleet):
    fleet.nodes["a"].is_up = False


@pytest.mark.parametrize(
    ("mishap", "advice"),
    [
        pytest.param(is_another_machine, "inventory", id="another machine"),
        pytest.param(is_down, "npuops.ascend.evidence", id="no SSH"),
        pytest.param(lambda fleet: fleet.api_fails("a"), "npuops.ascend.evidence", id="no API server"),
        pytest.param(lambda fleet: fleet.nodes["a"].lose_driver(), "npuops.ascend.verify", id="no driver"),
    ],
)
def test_a_node_that_cannot_be_judged_is_left_alone(play, run, mishap, advice):
    def story(fleet):
        node = fleet.nodes["a"]
        fleet.chip_fails("a")
        mishap(fleet)
        assert advice in run(fleet, "repair", **ANYTHING).errors["a"]
        assert (node.attempts, node.boots, fleet.standing("a")) == ([], 1, ("", False))

    play(story)
