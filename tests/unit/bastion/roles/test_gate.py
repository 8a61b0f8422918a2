"""A node that `site` sets up for the first time takes no NPU work until it is verified, or accepted."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, Check
from support import kube_objects
from support.inspections import but
from support.model.fleet import held_off_by
from support.model.operator import Operator
from support.model.play import inventory_in, on_model
from support.schedules import NEW, OLD

REQUIRED = {"ascend_accept_required": True}
OPEN, CLOSED = ("", False), ("new", True)


@pytest.fixture
def tell(monkeypatch, tmp_path):
    """Runs a story on a fleet whose node `a` has just joined."""
    inventory = inventory_in(tmp_path) | {"npu_driver_version": OLD}

    def run(story, names=("a",), is_standalone=False):
        def begin(fleet):
            fleet.delete_node("a")
            return story(fleet, Operator(fleet, inventory))

        return on_model(names, monkeypatch, begin, is_standalone)

    return run


def gate(fleet, name="a"):
    return fleet.closed(name), fleet.standing(name)[1]


def spoil(node):
    """Makes a check fail that does not keep the node from being labelled. Returns what ends that."""
    sound = node.verify
    node.verify = lambda expected: but(
        sound(expected), checks=[*sound(expected).checks, Check("chips.network", FAIL, "")]
    )
    return lambda: setattr(node, "verify", sound)


def with_chip_daemon_set(fleet):
    template = {"metadata": {}, "spec": kube_objects.pod(chips=1)["spec"]}
    metadata = {"name": "serve", "namespace": "vision", "uid": "serve"}
    fleet.api.put(
        "daemonsets",
        {"metadata": metadata, "spec": {"selector": {"matchLabels": {"app": "serve"}}, "template": template}},
    )


def held_off(fleet):
    return [labels["app"] for pod in fleet.pods_on("a") for labels in held_off_by(pod)]


def test_a_queued_job_gets_the_node_only_when_site_has_verified_it(tell):
    def story(fleet, operator):
        mend, site = spoil(fleet.nodes["a"]), operator.start("site")
        while site.process.is_alive:
            fleet.start_job("a")
            fleet.clock.sleep(0.01)
        assert (gate(fleet), fleet.jobs_on("a"), site.failed) == (CLOSED, [], ["a"])
        mend()
        assert operator.run("verify").said["a"] == {}
        assert gate(fleet) == CLOSED
        assert (operator.run("site").failed, gate(fleet), fleet.service("a")) == ([], OPEN, {})

    tell(story)


def test_a_failed_install_keeps_no_pod_off_the_node(tell):
    def story(fleet, operator):
        fleet.nodes["a"].lose_driver()
        fleet.nodes["a"].does_not_build = (OLD,)
        assert (operator.run("site", **REQUIRED).failed, gate(fleet)) == (["a"], OPEN)

    tell(story)


@pytest.mark.parametrize("builds", [True, False])
def test_under_someone_elses_plugin_the_node_is_closed_before_its_driver_runs(tell, builds):
    def story(fleet, operator):
        node = fleet.nodes["a"]
        node.lose_driver()
        node.does_not_build = () if builds else (OLD,)
        fleet.run_plugin_without_label("a")
        site = operator.start("site", **REQUIRED)
        while site.process.is_alive:
            fleet.start_job("a")
            fleet.clock.sleep(0.01)
        assert (gate(fleet), fleet.jobs_on("a")) == (CLOSED if builds else OPEN, [])

    tell(story)


def test_a_node_that_waits_for_accept_passes_site_and_stays_closed_until_that_is_waived(tell):
    def story(fleet, operator):
        run = operator.run("site", **REQUIRED)
        assert (run.failed, gate(fleet)) == ([], CLOSED)
        assert "npuops.ascend.accept --limit a" in run.result["summary"][-1]
        operator.run("site")
        assert gate(fleet) == CLOSED
        operator.run("site", ascend_accept_required=False)
        assert gate(fleet) == OPEN

    tell(story)


@pytest.mark.parametrize("how", ["in service", "offers", "uses"])
def test_a_node_that_already_offers_or_uses_chips_is_never_closed(tell, how):
    def story(fleet, operator):
        if how == "in service":
            operator.run("site")
        elif how == "offers":
            fleet.run_plugin_without_label("a")
        else:
            fleet.start_process("a")
        fleet.api.of("events").clear()
        operator.run("site", **REQUIRED)
        assert (gate(fleet), fleet.api.of("events")) == (OPEN, {})

    tell(story)


def test_daemon_sets_that_request_a_chip_are_held_off_also_across_an_upgrade(tell):
    def story(fleet, operator):
        with_chip_daemon_set(fleet)
        operator.run("site", **REQUIRED)
        assert held_off(fleet) == ["serve"]
        assert operator.run("upgrade", npu_driver_version=NEW).states == {"a": "upgraded"}
        assert (gate(fleet), held_off(fleet)) == (CLOSED, ["serve"])
        operator.run("site", npu_driver_version=NEW, ascend_accept_required=False)
        assert held_off(fleet) == []

    tell(story)


def test_a_new_node_does_not_use_up_a_rollouts_limit(tell):
    def story(fleet, operator):
        operator.run("site", "a", **REQUIRED)
        assert operator.run("upgrade", "b", npu_driver_version=NEW).states == {"b": "upgraded"}

    tell(story, ("a", "b"))


def test_a_quarantine_does_not_get_a_node_past_the_gate(tell):
    def story(fleet, operator):
        operator.run("site", **REQUIRED)
        operator.run("quarantine", "a", ascend_reason="a fan")
        refusal = operator.run("quarantine", "a", ascend_quarantine_open=True).errors["a"]
        assert ("npuops.ascend.accept" in refusal, gate(fleet)) == (True, ("quarantined", True))

    tell(story)


def test_verify_fails_a_node_that_waits_for_accept_if_its_cordon_is_lifted(tell):
    def story(fleet, operator):
        operator.run("site", **REQUIRED)
        fleet.uncordon("a")
        assert list(operator.run("verify").said["a"]) == ["node.closed"]
        assert (operator.run("site", ascend_accept_required=False).failed, gate(fleet)) == ([], OPEN)

    tell(story)


def test_a_persons_cordon_outlasts_the_gate(tell):
    def story(fleet, operator):
        fleet.cordon("a")
        operator.run("site")
        assert gate(fleet) == ("", True)

    tell(story)


@pytest.mark.parametrize(("variables", "closed"), [(REQUIRED, "new"), ({}, "")])
def test_a_host_with_no_cluster_records_that_it_waits_for_accept(tell, variables, closed):
    def story(fleet, operator):
        fleet.nodes["a"].lose_driver()
        assert (operator.run("site", **variables).failed, fleet.closed("a")) == ([], closed)
        operator.run("site", ascend_accept_required=False)
        assert fleet.closed("a") == ""

    tell(story, is_standalone=True)
