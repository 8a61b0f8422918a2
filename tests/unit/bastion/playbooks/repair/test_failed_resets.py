"""What repair does after a reset that was refused, or that left no trace."""

from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import Code
from support.schedules import RESET

ANYTHING = RESET | {"ascend_allow_reboot": True, "ascend_allow_eviction": True}


def test_an_unconfirmed_reset_leads_to_a_reboot_only_if_the_user_insists(play, run):
    def story(fleet):
        node = fleet.nodes["a"]
        fleet.chip_fails("a")
        node.reset_error = Code.RESET_UNCONFIRMED
        for count in (1, 2):
            stopped = run(fleet, "repair", **ANYTHING)
            assert (stopped.states, node.boots, len(node.attempts)) == ({"a": "deferred"}, 1, count)
        assert "ascend_repair_insist=true" in stopped.said["a"]
        assert run(fleet, "repair", **ANYTHING, ascend_repair_insist=True).states == {"a": "mended"}
        assert node.boots == 2

    play(story)


def test_a_reset_that_is_refused_every_time_leads_to_a_reboot(play, run):
    def story(fleet):
        node = fleet.nodes["a"]
        fleet.chip_fails("a")
        node.reset_error = Code.RESET_REFUSED
        assert run(fleet, "repair", **ANYTHING).states == {"a": "mended"}
        assert [(attempt.step, bool(attempt.error)) for attempt in node.attempts] == [
            ("reset", True),
            ("reboot", False),
        ]

    play(story)
