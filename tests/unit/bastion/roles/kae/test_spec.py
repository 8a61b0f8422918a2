"""From the kae role's variables to a node's set-up."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._kae.kae_record import EngineSpec, KaeSpec
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.kae.settings import KaeSettings
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.kae.spec import wanted


def hpre(**settings):
    return {"kae_engines": [{"name": "hisi_hpre", **settings}]}


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, KaeSpec({}, {}, False)),
        (hpre(), KaeSpec({"hisi_hpre": EngineSpec()}, {}, False)),
        (hpre(vfs=0, pf_qos="1000"), KaeSpec({"hisi_hpre": EngineSpec(vfs=0, pf_qos=1000)}, {}, False)),
        (
            hpre(parameters={"uacce_mode": 2}, vfs=8, vf_qos=125),
            KaeSpec({"hisi_hpre": EngineSpec({"uacce_mode": "2"}, 8, 125)}, {}, False),
        ),
        ({"kae_qos": [{"device": "3A:00.1", "qos": 1}]}, KaeSpec({}, {"0000:3a:00.1": 1}, False)),
        ({"kae_device_plugin_image": "plugin:1", "kae_device_plugin_qos": True}, KaeSpec({}, {}, True)),
    ],
)
def test_what_is_wanted(variables, expected):
    assert wanted(KaeSettings(variables.get)) == expected


@pytest.mark.parametrize(
    ("variables", "sign"),
    [
        (hpre(name="hisi_sec"), "hisi_sec2"),
        (hpre(vfs=-1), "0 to 63"),
        (hpre(vfs=64), "0 to 63"),
        *((hpre(vf_qos=value), "1 to 1000") for value in (0, 1001, 12.5, "50%", True)),
        (hpre(parameters={"uacce_mode": "2\ninstall x"}), "plain names"),
        ({"kae_engines": [{"name": "hisi_zip"}] * 2}, "twice"),
        ({"kae_qos": [{"device": "3a:00.1", "qos": 1}, {"device": "0000:3A:00.1", "qos": 2}]}, "twice"),
        ({"kae_qos": [{"device": 2220.1, "qos": 1}]}, "in quotes"),
        ({"kae_device_plugin_qos": True}, "kae_device_plugin_image"),
    ],
)
def test_what_is_refused(variables, sign):
    with pytest.raises(AscendError, match=sign):
        wanted(KaeSettings(variables.get))
