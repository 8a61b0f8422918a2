"""What the chips would refuse is refused before the first change."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._chips import checks as chip_checks
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.network import readings
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.network.role import ROLE
from lab.vendor import chip_port, hardware

FIVE, FOUR = [1, 1, 1, 1, 1, 0, 0, 0], [1, 1, 1, 1, 0, 0, 0, 0]


def become(ports, server):
    ports.be("910b" if server == "910b" else "a3")
    if server == "pod":
        chip_port.SUPER_POD.write_text("3 0")
    if server == "atlas-9000":
        ports.fault(server)


@pytest.mark.parametrize("check_mode", [False, True])
@pytest.mark.parametrize(
    ("server", "options", "named"),
    [
        ("910b", {"pfc": FIVE}, "pfc"),
        ("910b", {"first_address": ["192.168.2.10/24"]}, "192.168.2.0/24"),
        ("a3", {"first_address": ["192.168.7.10/24"]}, "192.168.0.0/21"),
        ("pod", {"first_address": ["192.168.100.10/24"]}, "192.0.0.0/8"),
        ("atlas-9000", {"first_address": ["fd00::10/64"]}, "IPv6"),
    ],
)
def test_a_setting_beyond_the_hardware_changes_nothing(ports, server, options, named, check_mode):
    become(ports, server)
    with pytest.raises(AscendError, match=named) as refusal:
        ports.module(check_mode, mtu=4200, **options)
    assert (refusal.value.changed_nothing, ports.settings_sent) == (True, [])


@pytest.mark.parametrize(
    ("server", "address"), [("910b", "192.168.7.10/24"), ("a3", "192.168.100.10/24"), ("atlas-9000", "10.0.0.10/24")]
)
def test_a_setting_within_it_is_made(ports, server, address):
    become(ports, server)
    settings = ports.module(first_address=[address], pfc=FOUR)["ports"][0]["settings"]
    assert (settings["address"], settings["PFC"]) == (address, "1,1,1,1,0,0,0,0")


def test_maintain_does_not_empty_a_node_for_a_setting_that_it_cannot_make(ports):
    found = ROLE.check_before_maintenance(ports.host(npu_network_pfc=FIVE))
    assert [(check.id, check.status) for check in found] == [("network.plan", "fail")]


def test_a_roh_port_refuses_a_large_mtu_as_the_first_setting_and_its_limit_is_named(ports):
    ports.fault("roh")
    with pytest.raises(AscendError) as refusal:
        ports.module(mtu=9000, first_address=["10.0.0.10/24"])
    assert ("4192" in refusal.value.fix, ports.settings_sent) == (True, ["-i 0 -mtu -s size 9000"])


def test_words_of_success_are_not_given_as_the_reason_of_a_failure(ports):
    ports.canned["-i 0 -mtu -s size 4200"] = "Cmd executed successfully!"
    with pytest.raises(AscendError) as refusal:
        ports.module(mtu=4200)
    assert ("8192" in refusal.value.detail, "successfully" in refusal.value.detail) == (True, False)


def test_an_atlas_300i_a2_has_no_port_to_read_or_set(ports):
    for function in hardware.PCI.iterdir():
        (function / "subsystem_device").write_text("0x4000\n")
    assert (readings.read(ports.host(npu_network_tls=False)).ports, ports.commands) == ([], [])


@pytest.mark.parametrize(("family", "words"), [("950", "not supported"), ("310p", "no network")])
def test_a_950_is_not_said_to_have_no_network(family, words):
    check = chip_checks.network(family, True)
    assert (check.status, words in check.detail) == ("skipped", True)
