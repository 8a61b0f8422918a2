"""Which evictions lose something for good."""

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import eviction, resources
from support.kube_objects import pod


def with_volume(**source):
    return pod(owner="Job", volumes=[{"name": "data", **source}])


def with_owner_that_is_no_controller():
    found = pod(owner="ConfigMap")
    del found["metadata"]["ownerReferences"][0]["controller"]
    return found


@pytest.mark.parametrize("kept", [dict, resources.slim], ids=["whole", "as-in-a-plan"])
@pytest.mark.parametrize(
    ("found", "is_loss"),
    [
        (pod(owner="Job"), False),
        (pod(), True),
        (with_owner_that_is_no_controller(), True),
        (with_volume(emptyDir={}), True),
        (with_volume(emptyDir={"medium": "", "sizeLimit": "1Gi"}), True),
        (with_volume(emptyDir={"medium": "Memory"}), False),
        (with_volume(emptyDir={"medium": "HugePages-2Mi"}), False),
        (with_volume(ephemeral={"volumeClaimTemplate": {}}), True),
        (with_volume(persistentVolumeClaim={"claimName": "data"}), False),
    ],
)
def test_a_pod_is_named_if_it_or_its_data_would_not_come_back(kept, found, is_loss):
    assert ("vision/train" in eviction.describe_data_loss([kept(found)])) == is_loss
