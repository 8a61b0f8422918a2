"""With one fork, the long steps of several nodes still run at the same time. The clock is the model's."""

import pytest
from support.schedules import NEW

NODES = ("a", "b", "c", "d")
LONG = 600
ONE_FORK = {"ansible_forks": 1}


def long_steps_in(fleet, work):
    """How many long steps, one after another, the work takes."""
    before = fleet.clock.now
    work()
    return int((fleet.clock.now - before) / LONG)


def with_slow_builds(fleet):
    for node in fleet.nodes.values():
        node.install_seconds = LONG


@pytest.mark.parametrize("is_standalone", [False, True], ids=["cluster", "standalone"])
def test_the_builds_of_a_first_site_overlap(tell, is_standalone):
    def story(fleet, operator):
        with_slow_builds(fleet)
        for node in fleet.nodes.values():
            node.lose_driver()
        assert long_steps_in(fleet, lambda: operator.run("site", **ONE_FORK)) == 1
        assert [(node.installs, node.driver.loaded) for node in fleet.nodes.values()] == [([NEW], True)] * 4

    tell(story, NODES, is_standalone)


def test_a_build_that_fails_in_site_fails_its_own_node(tell):
    def story(fleet, operator):
        for node in fleet.nodes.values():
            node.lose_driver()
        fleet.nodes["b"].does_not_build = (NEW,)
        assert list(operator.run("site", **ONE_FORK).errors) == ["b"]

    tell(story, NODES)
