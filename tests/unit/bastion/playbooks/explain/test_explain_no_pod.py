"""What explain says where a Pod was never created."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from support.kube_objects import NPU, event

OVER_QUOTA = f"exceeded quota: npus, requested: requests.{NPU}=4, used: requests.{NPU}=0, limited: requests.{NPU}=2"
NO_CLASS = 'pod rejected: RuntimeClass "absent" not found'


def put_quota(api, limit, used):
    status = {"hard": {f"requests.{NPU}": str(limit)}, "used": {f"requests.{NPU}": str(used)}}
    api.put("resourcequotas", {"metadata": {"name": "npus", "namespace": "vision"}, "status": status})


@pytest.mark.parametrize("name", ["", "train", "train-x7k2p"])
@pytest.mark.parametrize(("message", "expected"), [(OVER_QUOTA, "quota"), (NO_CLASS, "runtime_class")])
def test_a_refusal_is_found_on_the_pods_owner(api, explain, name, message, expected):
    put_quota(api, 2, 0)
    api.put("events", event("train", "FailedCreate", message, "Job"))
    assert {cause: entry["subjects"] for cause, entry in explain(name).items()} == {expected: ["Job vision/train"]}


@pytest.mark.parametrize("message", [OVER_QUOTA, NO_CLASS])
def test_an_event_whose_cause_has_gone_is_not_told(api, explain, message):
    put_quota(api, 8, 0)
    api.put("runtimeclasses", {"metadata": {"name": "absent"}})
    api.put("events", event("train", "FailedCreate", message, "Job"))
    assert explain() == {}


def test_a_quota_that_is_used_up_is_told_with_no_event(api, explain):
    put_quota(api, 2, 2)
    assert list(explain()) == ["quota"]


@pytest.mark.parametrize("name", ["train", "elsewhere/train"])
def test_a_pod_or_namespace_that_does_not_exist_is_an_error(explain, name):
    with pytest.raises(AscendError):
        explain(name)
