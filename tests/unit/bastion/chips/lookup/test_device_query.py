"""The forms in which a user may name a device."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage
from ansible_collections.npuops.ascend.plugins.module_utils._node.device_facts import DeviceFacts
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.lookup.device_query import Query, check_form, resolve
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.usage.device_ids import Device
from support.inspections import IDENTITY, chip


def facts(*chips, certain=True, **more):
    return DeviceFacts(IDENTITY, Usage(chips=list(chips), ids_certain=certain), **more)


DUO = facts(
    chip(1, physical_id=4),
    chip(1, "Critical", chip_id=1, physical_id=5),
    chip(2, physical_id=6),
    kae_functions=["0000:3a:00.1"],
)


@pytest.mark.parametrize(
    ("text", "device"),
    [
        ("Ascend910-3", Device(3, "Ascend910")),
        ("ascend310p-10", Device(10, "Ascend310P")),
        ("npu-0", Device(0, "npu")),
        ("nvidia0", Device(0, "nvidia")),
        ("/dev/davinci3", Device(3)),
        ("0", Device(0)),
    ],
)
def test_an_id_needs_no_node(text, device):
    check_form(text)
    assert resolve(text, None) == Query([device])


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("0000:C2:00.0", [6]),
        ("c1:00.0", [4, 5]),
        ("1:1", [5]),
        ("NPU 1 chip 0", [4]),
        ("card 1", [4, 5]),
        ("NPU 1:1", [5]),
        ("Unhealthy", [5]),
    ],
)
def test_other_forms_need_the_node(text, numbers):
    check_form(text)
    assert resolve(text, DUO) == Query([Device(number) for number in numbers])
    with pytest.raises(AscendError, match="not reached"):
        resolve(text, None)


def test_a_kae_function_is_named_by_its_address():
    assert resolve("3A:00.1", DUO) == Query(kae_function="0000:3a:00.1")


@pytest.mark.parametrize("text", ["", "-1", "1,2", "Ascend910", "Ascend910-1x", "/dev/davinci_manager", "\u0663"])
def test_what_is_no_device(text):
    with pytest.raises(AscendError, match="is no device"):
        check_form(text)


@pytest.mark.parametrize(
    ("text", "found", "sign"),
    [
        ("7:0", DUO, "npu-smi lists NPU 1:0"),
        ("0:0", facts(chip(0, physical_id=None)), "does not tell the physical id"),
        ("unhealthy", facts(chip(0, "UNKNOWN"), smi_error="npu-smi hangs."), "health is not known"),
    ],
)
def test_nothing_is_guessed(text, found, sign):
    with pytest.raises(AscendError, match=sign):
        resolve(text, found)


@pytest.mark.parametrize(
    ("text", "found", "sign"),
    [("0:0", facts(chip(0), certain=False), "inferred"), ("unhealthy", facts(chip(0, "Warning")), "only a Warning")],
)
def test_an_answer_that_may_be_wrong_says_so(text, found, sign):
    assert sign in resolve(text, found).doubt


def test_a_chip_is_accepted_by_the_name_that_our_output_gives_it():
    assert resolve("chip 5", None) == Query([Device(5)])
