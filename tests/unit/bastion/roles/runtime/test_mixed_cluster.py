"""Admission gives Pods the RuntimeClass, which a node that runs Docker cannot take."""

import contextlib

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._engine.interface import EngineState
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.nodes import BY_DEFAULT, READY
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.runtime import mixed_cluster
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.npu_inspection import PLANNED_FROM
from support.cluster_fleet import Fleet
from support.inspections import NODE, but
from support.kube_objects import node


@pytest.mark.parametrize(
    ("engine", "other_nodes_labels", "admission", "is_refused"),
    [
        ("containerd", READY, "auto", False),
        ("containerd", BY_DEFAULT, "auto", True),
        ("containerd", BY_DEFAULT, "none", False),
        ("docker", READY, "auto", True),
        ("docker", BY_DEFAULT, "auto", False),
        ("docker", BY_DEFAULT, "webhook", True),
        ("none", BY_DEFAULT, "webhook", False),
    ],
)
def test_it_is_refused_where_a_node_could_not_take_the_class(
    tmp_path, monkeypatch, engine, other_nodes_labels, admission, is_refused
):
    fleet = Fleet(tmp_path, monkeypatch)
    fleet.api.put("nodes", node("other", labels=other_nodes_labels))
    host = fleet.first_host(npu_cluster_admission=admission)
    PLANNED_FROM.put(host.store, but(NODE, engine=EngineState(engine)), host.name)
    monkeypatch.setattr(mixed_cluster.outcome, "in_cluster", lambda _host, _role: [host.name])
    with pytest.raises(AscendError) if is_refused else contextlib.nullcontext():
        mixed_cluster.refuse_admission(host)
