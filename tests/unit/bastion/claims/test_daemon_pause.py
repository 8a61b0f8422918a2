"""Which DaemonSets are held off a node, and until when."""

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims import daemon_pause, pause_dry_run, placeholder
from support.kube_objects import node, pod


def daemon_set_of(template):
    spec = {"selector": {"matchLabels": {"app": template["metadata"]["name"]}}, "template": template}
    return {"metadata": template["metadata"], "spec": spec}


def held(placeholders):
    return {
        placeholder.group_of(found): [
            term["labelSelector"]["matchLabels"]["app"]
            for term in found["spec"]["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        ]
        for found in placeholders
    }


def test_all_that_could_need_the_driver_are_held_off_also_with_no_pod_on_the_node():
    templates = [
        pod("logs"),
        pod("privileged"),
        pod("ascend-device-plugin"),
        pod("exporter", volumes=[{"hostPath": {"path": "/usr/local/Ascend/driver/lib64"}}]),
        pod("serving", chips=2),
    ]
    holder = {"metadata": {"ownerReferences": [{"uid": "privileged"}]}}
    found = daemon_pause.placeholders(list(map(daemon_set_of, templates)), "npu-1", [holder], "")
    assert held(found) == {"helpers": ["privileged", "ascend-device-plugin", "exporter"], "work": ["serving"]}
    assert list(map(placeholder.stopped_by, found)) == [{"privileged"}, set()]


@pytest.mark.parametrize(("pods", "has_room"), [(8, True), (9, False)])
def test_a_full_node_is_not_paused_since_its_kubelet_would_end_a_pod_to_make_room(pods, has_room):
    found = node(offers={"pods": 10})
    assert (pause_dry_run.pod_limit_obstacle([pod()] * pods, found) == "") is has_room
