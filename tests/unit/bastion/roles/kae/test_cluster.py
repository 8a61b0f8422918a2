"""Whether a Node offers its VFs, and Pods have the QoS that they ask for."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, PASS, UNKNOWN, WARN
from ansible_collections.npuops.ascend.plugins.module_utils._engine.kubelet import Grant
from ansible_collections.npuops.ascend.plugins.module_utils._kae.qos import QosReading
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.node_list import Machine
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.kae.cluster import checks
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.kae.tasks import KaeHost
from support.inspections import IDENTITY, KAE, VF, but
from support.kube_objects import node, pod

HPRE, ANNOTATION = "kae.kunpeng.com/hisi_hpre", "qos.kae.kunpeng.com/hisi_hpre"
GRANTED = but(KAE, grants=[Grant("train", HPRE, [VF.address], None)], values={VF.address: QosReading(500)})


def kae_host(found=KAE, image=""):
    return KaeHost(Machine("npu-1", IDENTITY, ""), found, image, plugin_sets_qos=False)


def annotated_pod(value="500", annotation=ANNOTATION, chips=1, **more):
    return pod(chips=chips, key=HPRE, annotations={annotation: value}, **more)


@pytest.mark.parametrize(
    ("image", "found", "expected"),
    [
        ("plugin:1", node(offers={HPRE: 1}), [PASS]),
        ("plugin:1", node(offers={}), [FAIL]),
        ("plugin:1", node(offers={HPRE: 2}), [FAIL]),
        ("plugin:1", None, [FAIL]),
        ("", node(offers={}), []),
        ("", None, []),
    ],
)
def test_with_our_plugin_the_node_must_offer_exactly_its_vfs(image, found, expected):
    assert [(check.id, check.status) for check in checks(kae_host(image=image), found, [])] == [
        ("kae.resources", status) for status in expected
    ]


@pytest.mark.parametrize(
    ("asker", "found", "status", "sign"),
    [
        (annotated_pod(), GRANTED, PASS, VF.address),
        (annotated_pod("250"), GRANTED, FAIL, "reads 500"),
        (annotated_pod(), but(GRANTED, values={VF.address: QosReading(None, "busy")}), UNKNOWN, "busy"),
        (annotated_pod(), but(GRANTED, values={}), UNKNOWN, "no longer exists"),
        (annotated_pod(name="another"), GRANTED, WARN, "was not running"),
        *((annotated_pod(value), GRANTED, WARN, "invalid value") for value in ("0", "1001", "half", "")),
        (annotated_pod(annotation="qos.kae.kunpeng.com/hpre"), GRANTED, WARN, "misspelt"),
        (annotated_pod(annotation="qos.kae.kunpeng.io/hisi_hpre"), GRANTED, WARN, "misspelt"),
        (annotated_pod(chips=0), GRANTED, WARN, "no container requests"),
    ],
)
def test_an_annotation_is_compared_with_the_vf_that_the_pod_holds(asker, found, status, sign):
    (check,) = checks(kae_host(found), node(), [asker])
    assert (check.id, check.status) == ("kae.pods", status)
    assert sign in check.detail


def test_a_pod_that_does_not_run_yet_or_asks_nothing_is_not_judged():
    assert (
        checks(kae_host(GRANTED), node(), [annotated_pod("250", status={"phase": "Pending"}), pod(chips=1, key=HPRE)])
        == []
    )
