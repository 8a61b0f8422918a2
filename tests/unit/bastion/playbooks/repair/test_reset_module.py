"""npu_reset resets one named chip, and only while all that would go down with it are idle."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Code
from ansible_collections.npuops.ascend.plugins.module_utils._chips import reset
from ansible_collections.npuops.ascend.plugins.module_utils._chips.reset import ResetDone, ResetPlan
from ansible_collections.npuops.ascend.plugins.module_utils._engine.cri import Sandbox
from ansible_collections.npuops.ascend.plugins.module_utils._engine.workloads import Container
from ansible_collections.npuops.ascend.plugins.module_utils._node.device_facts import device_facts
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.reset_command import ResetScope
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.repair import reset_module
from support.inspections import but, chip, holder
from support.sick_chips import facts

PAIR = ResetPlan(0, [0, 1], ResetScope.CARD, "they share a card")
POD = {"sandboxes": [Sandbox("vision", "train", "train", "ascend", "")], "pod_chips": {"train": [1]}}
CONTAINER = {"containers": [Container("c0ffee", "serving", [1])]}


@pytest.fixture
def node(make_host):
    """A node with four chips. Its `resets` has the question of the last look for each reset."""

    def make(found=None, plan=PAIR, network_faults=(), **variables):
        def carry_out(planned, seconds, question):
            host.resets.append(question)
            return ResetDone(planned.chips, list(network_faults))

        answers = {device_facts: found or facts(count=4), reset.plan_reset: plan, reset.reset: carry_out}
        host = make_host(answers, **variables)
        host.resets = []
        return host

    return make


def run(host, device="0", timeout=60):
    return reset_module.run(host, {"device": device, "timeout": timeout})


def refusal(host, **options):
    with pytest.raises(AscendError) as caught:
        run(host, **options)
    assert (host.resets, host.changed, caught.value.changed_nothing) == ([], False, True)
    return caught.value


@pytest.mark.parametrize("device", ["0", " Ascend910-0 ", "0:0", "0000:c0:00.0"])
def test_the_node_looks_again_at_every_chip_that_goes_down(node, device):
    host = node(facts(count=4, holders=[holder(chips=[2])]))
    assert run(host, device) == {"chips": [0, 1], "scope": ResetScope.CARD}
    assert ([question.chips for question in host.resets], host.changed) == ([[0, 1]], True)


def test_check_mode_names_the_chips_and_resets_none(node):
    host = node()
    host.check_mode = True
    assert (run(host)["chips"], host.resets, host.changed) == ([0, 1], [], True)


@pytest.mark.parametrize(
    ("usage", "name"),
    [
        pytest.param({"holders": [holder(chips=[1])]}, "4242", id="a process"),
        pytest.param({"holders": [holder(chips=[], possible_chips=[1])]}, "4242", id="a process that may be on it"),
        pytest.param(CONTAINER, "serving", id="a container"),
        pytest.param(POD, "vision/train", id="a Pod"),
    ],
)
def test_work_on_the_neighbouring_chip_is_named_and_spared(node, usage, name):
    error = refusal(node(facts(count=4, **usage)))
    assert (error.code, name in error.detail) == (Code.CHIPS_BUSY, True)


@pytest.mark.parametrize(
    ("usage", "has_cluster", "is_advised"),
    [(POD, True, True), (POD, False, False), (CONTAINER, True, False), (CONTAINER, False, False)],
)
def test_repair_is_advised_only_for_work_that_it_can_evict(node, usage, has_cluster, is_advised):
    error = refusal(node(facts(count=4, **usage), ascend_kubernetes=has_cluster))
    assert ("npuops.ascend.repair" in error.fix) == is_advised


@pytest.mark.parametrize("options", [{"device": "unhealthy"}, {"device": "0,1"}, {"device": ""}, {"timeout": 0}])
def test_a_bad_option_is_refused_before_the_node_is_asked(node, options):
    host = node()
    refusal(host, **options)
    assert host.trips == []


def test_a_gpu_is_no_chip(node):
    refusal(node(), device="nvidia0")


def test_a_card_whose_chips_reset_apart_is_refused(node):
    card = but(facts(), usage={"chips": [chip(0), chip(1, npu_id=0, chip_id=1, bus_id="0000:C0:00.0")]})
    refusal(node(card, ResetPlan(0, [0], ResetScope.CHIP, "it resets alone")), device="0000:c0:00.0")
    assert run(node(card), "0000:c0:00.0")["chips"] == [0, 1]


@pytest.mark.parametrize("is_booting", [False, True])
def test_nothing_is_reset_while_npu_smi_does_not_answer_and_booting_chips_get_no_reboot(node, is_booting):
    error = refusal(node(but(facts(), smi_error="No answer.", is_booting=is_booting)))
    assert ("reboot" in error.fix) != is_booting


def test_a_chip_that_loses_its_address_fails_the_task_as_a_change(node):
    host = node(network_faults=["chip 1 has no address"])
    with pytest.raises(AscendError, match="chip 1 has no address") as caught:
        run(host)
    assert (host.changed, caught.value.changed_nothing) == (True, False)
