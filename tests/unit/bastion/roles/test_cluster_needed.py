"""site and remove change no node of a cluster that they cannot ask, unless the user says so."""

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import credentials
from support.model.fleet import PHASE
from support.model.play import finished, inventory_in, on_model
from support.schedules import OLD, Command

FIND = credentials.find
SKIPPED = {"ansible_skip_tags": ["cluster"]}


@pytest.fixture
def inventory(tmp_path):
    return inventory_in(tmp_path) | {"npu_driver_version": OLD}


@pytest.fixture(params=["no kubeconfig", "the API server fails", "another cluster"])
def cut_off(request):
    """Takes the cluster away from the model's bastion."""

    def cut(fleet):
        if request.param == "no kubeconfig":
            # The model puts its own back when the story ends.
            credentials.find = FIND
        elif request.param == "the API server fails":
            fleet.api_fails_until = float("inf")
        else:
            fleet.is_another_cluster = True

    cut.how = request.param
    return cut


@pytest.mark.parametrize("playbook", ["site", "remove"])
def test_they_fail_before_any_change_until_the_cluster_is_skipped(monkeypatch, inventory, cut_off, playbook):
    def story(fleet):
        node = fleet.nodes["a"]
        if playbook == "site":
            node.lose_driver()
        cut_off(fleet)
        before = node.driver
        assert "--skip-tags cluster" in finished(fleet, Command(playbook, ("a",)), inventory).errors["a"]
        assert node.driver == before
        finished(fleet, Command(playbook, ("a",), SKIPPED), inventory)
        assert (node.driver.loaded, node.claim) == (playbook == "site", None)

    on_model(("a",), monkeypatch, story)


@pytest.mark.parametrize("has_joined", [False, True])
def test_a_role_alone_needs_the_cluster_only_where_it_has_a_kubeconfig_and_the_node_has_joined(
    monkeypatch, inventory, cut_off, has_joined
):
    def story(fleet):
        node = fleet.nodes["a"]
        node.lose_driver()
        node.has_kubelet = has_joined
        cut_off(fleet)
        finished(fleet, Command("driver_role"), inventory)
        assert node.driver.loaded != (has_joined and cut_off.how == "the API server fails")

    on_model(("a",), monkeypatch, story)


def test_one_hosts_api_error_does_not_let_another_pass_its_claim(monkeypatch, inventory):
    def story(fleet):
        claim = {"labels": {PHASE: "resetting"}, "annotations": {PHASE: '{"format": 1, "purpose": "repair"}'}}
        fleet.api.patch("nodes", "b", {"metadata": claim}, "")
        for node in fleet.nodes.values():
            node.lose_driver()
        fleet.api_stumbles("a")
        assert set(finished(fleet, Command("site"), inventory).errors) == {"a", "b"}
        assert not fleet.nodes["b"].driver.loaded

    on_model(("a", "b"), monkeypatch, story)
