"""Which chips the probe of a host with no cluster takes, and what it proves."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL
from ansible_collections.npuops.ascend.plugins.module_utils._engine.docker.probe import run_container
from ansible_collections.npuops.ascend.plugins.module_utils._node import standalone
from ansible_collections.npuops.ascend.plugins.module_utils._system.process import CommandResult, TimedOut
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.verify.container_probe import check_host
from lab.vendor.hardware import MODELS
from lab.vendor.tables import Layout
from support.inspections import but, chip, holder, verification

LAYOUT = Layout(MODELS["910b"])
SAW = CommandResult(0, f"{LAYOUT.head('24.1.0')}{LAYOUT.chip(MODELS['910b'].chips[0], 'OK')}saw /dev/davinci0\n", "")
HOST = but(verification({"docker.runtime": "pass"}), node={"engine": "docker"})
DIES = [chip(number, npu_id=number // 2, chip_id=number % 2) for number in range(4)]
A3 = but(HOST, node={"family": "a3"}, usage={"chips": DIES})


def busy(verified, *chips):
    return but(verified, usage={"holders": [holder(chips=chips)]})


@pytest.fixture
def host(make_host):
    """`answers` has what each container does. `started` gets their options, and `kept` each record of a pass."""

    def run(options, **_more):
        made.started.append(options)
        if isinstance(answer := made.answers.pop(0), Exception):
            raise answer
        return answer

    def keep(passed):
        made.kept.append(passed)

    node = {run_container: run, standalone.keep_probe: keep}
    made = make_host(node, npu_verify_probe_image="probe:1", ascend_kubernetes=False)
    made.answers, made.started, made.kept = [SAW, SAW], [], []
    return made


@pytest.mark.parametrize(
    ("verified", "taken"),
    [
        (HOST, "0"),
        (busy(HOST, 0), "1"),
        (but(HOST, usage={"chips": [chip(0, "Critical"), chip(1)]}), "1"),
        (A3, "0,1"),
        (busy(A3, 0), "2,3"),
        (busy(A3, 0, 2), "1"),
    ],
)
def test_it_takes_a_free_and_healthy_chip_or_a_whole_module_in_both_ways(host, verified, taken):
    assert check_host(host, verified, None).status == "pass"
    by_runtime, by_hand = host.started
    assert f"--env=ASCEND_VISIBLE_DEVICES={taken}" in by_runtime
    assert {f"--device=/dev/davinci{number}" for number in taken.split(",")} < set(by_hand)


@pytest.mark.parametrize(
    ("verified", "check_mode"),
    [
        (busy(HOST, 0, 1), False),
        (but(HOST, usage={"holders": [holder(chips=[], possible_chips=[0, 1])], "chips": []}), False),
        (but(HOST, checks=verification({"docker.runtime": FAIL, "driver.loaded": FAIL}).checks), False),
        (verification(), False),
        (HOST, True),
    ],
    ids=["busy", "not known", "no driver", "no Docker", "check mode"],
)
def test_no_container_is_started(host, verified, check_mode):
    host.check_mode = check_mode
    assert (check_host(host, verified, None).status, host.trips) == ("skipped", [])


def test_a_pass_stands_on_a_busy_host_until_what_it_proved_changes(host):
    check_host(host, HOST, None)
    (passed,), full = host.kept, busy(HOST, 0, 1)
    assert check_host(host, full, passed).status == "pass"
    assert check_host(host, but(full, node={"boot_id": "boot-2"}), passed).status == "skipped"


@pytest.mark.parametrize(
    ("answers", "status", "kept"),
    [
        ([SAW, CommandResult(1, "It lacks /dev/davinci_manager.", "")], "fail", [None]),
        ([TimedOut("docker timed out.")], "fail", [None]),
        ([CommandResult(125, "", "Unable to find image 'probe:1' locally")], "skipped", []),
    ],
)
def test_a_failure_in_either_way_ends_the_earlier_pass_and_a_missing_image_does_not(host, answers, status, kept):
    host.answers = answers
    assert (check_host(host, HOST, None).status, host.kept) == (status, kept)
