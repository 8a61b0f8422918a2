"""explain names a running Pod's CANN that is not known to work with its node's driver."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips.cann import CannUser
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.lookup.node_query import NodeReply
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.explain.analysis import PodAnalysis
from support import sick_chips
from support.inspections import but
from support.kube_objects import pod


@pytest.mark.parametrize(
    ("version", "is_its_own", "is_named"), [("9.1.0", True, True), ("8.2.RC1", True, False), ("9.1.0", False, False)]
)
def test_only_the_pods_own_cann_outside_the_table_is_a_finding(
    api, explain, monkeypatch, version, is_its_own, is_named
):
    running = pod(chips=1, runtimeClassName="ascend")
    running["metadata"]["uid"] = "its-uid"
    api.put("pods", running)
    user = CannUser("vision/train", version, "its-uid" if is_its_own else "another")
    facts = but(sick_chips.facts({}), driver_version="24.1.0", cann=[user])
    monkeypatch.setattr(PodAnalysis, "_reply_of", lambda *_node: NodeReply(facts))
    assert ("cann" in explain()) == is_named
