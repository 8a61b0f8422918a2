"""Our RuntimeClass is kept as we want it, and someone else's is only checked."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.objects import Objects, connect
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster import runtime_class
from support.kube_objects import VERIFIED


@pytest.fixture
def converge(fleet):
    def run(name, handler, **options):
        host = fleet.first_host()
        return runtime_class.converge(Objects(host, connect(host)), name, handler, **options)

    fleet.api.put("runtimeclasses", {"metadata": {"name": "theirs"}, "handler": "runc"})
    return run


@pytest.mark.parametrize("present", [True, False])
def test_someone_elses_class_is_neither_changed_nor_deleted(fleet, converge, present):
    before = fleet.api.snapshot()
    assert converge("theirs", "runc", present=present) == {"managed": False}
    assert fleet.api.snapshot() == before


def test_a_class_with_another_handler_is_replaced_only_on_request(fleet, converge):
    before = fleet.api.snapshot()
    with pytest.raises(AscendError):
        converge("theirs", "ascend")
    assert fleet.api.snapshot() == before
    converge("theirs", "ascend", replace=True)
    replaced = fleet.api.all("runtimeclasses")["theirs"]
    assert (replaced["handler"], replaced["scheduling"]) == ("ascend", {"nodeSelector": VERIFIED})


def test_our_own_class_comes_and_goes(fleet, converge):
    converge("ascend", "ascend")
    assert list(fleet.api.all("runtimeclasses")) == ["theirs", "ascend"]
    converge("ascend", "ascend", present=False)
    assert list(fleet.api.all("runtimeclasses")) == ["theirs"]
