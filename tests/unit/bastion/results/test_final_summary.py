"""How stored errors and states appear in the summary of a playbook that has no report."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, NodeUnreachable
from ansible_collections.npuops.ascend.plugins.plugin_utils._core.problems import Refused
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import final_summary, outcome

IN_USE, FULL = AscendError("The chips are in use.", "Wait."), AscendError("The disk is full.", "Make room.")


@pytest.fixture
def summary_after(make_host):
    """Each host ends with an error or a state. With None, its task left nothing."""

    def show(endings, title=""):
        for name, ending in endings.items():
            host = make_host(name=name)
            if isinstance(ending, Exception):
                with pytest.raises(type(ending)), outcome.recording(host, outcome.RUN_STOPPED):
                    raise ending
            elif ending:
                outcome.set_state(host, ending)
        host.hosts = list(endings)
        return final_summary.show(host, "remove", [], title)

    return show


def test_hosts_are_listed_by_state_and_each_problem_has_a_line(summary_after):
    endings = {"a": "removed", "b": Refused([IN_USE, FULL]), "c": NodeUnreachable("No route"), "d": None}
    result = summary_after(endings, "Remove")
    assert result["msg"][:-1] == [
        "Remove - 3 failed, 1 removed",
        "FAILED",
        "  b - The chips are in use.",
        "  Fix - Wait.",
        "  b - The disk is full. Nothing was changed.",
        "  Fix - Make room.",
        "  c - The node cannot be reached: No route",
        "  Fix - Check SSH and sudo.",
        "  d - Ansible's own error is above.",
        "REMOVED",
        "  a",
    ]
    assert result["explained_hosts"] == ["b", "c"]


def test_an_error_that_stops_all_hosts_is_shown_once_and_by_one_summary(summary_after):
    assert summary_after({"a": FULL, "b": FULL})["msg"] == [
        "Stopped - The disk is full. Nothing was changed.",
        "  Fix - Make room.",
    ]
    assert summary_after({"a": None, "b": None})["msg"] == []


def test_different_errors_are_all_shown_with_their_hosts(summary_after):
    lines = summary_after({"a": FULL, "b": IN_USE})["msg"]
    assert [line.partition(" - ")[0] for line in lines[::2]] == ["Stopped on a", "Stopped on b"]
