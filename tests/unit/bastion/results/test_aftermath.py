"""What an error left behind reaches the report."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.plugin_utils._core.problems import Problems
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import outcome
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout import node_errors

ERROR = AscendError("containerd did not come up.", "See its log.", "It is STILL NOT HEALTHY.")


def gathered(error):
    problems = Problems()
    with problems.collecting():
        raise error
    with pytest.raises(AscendError) as refusal:
        problems.refuse_if_any()
    return refusal.value


@pytest.mark.parametrize("error", [ERROR, gathered(ERROR)], ids=["alone", "gathered"])
def test_a_check_says_what_was_left(error):
    (check,) = outcome.as_checks(outcome.CHANGE_FAILED, error)
    assert (check.detail, check.fix) == ("containerd did not come up. It is STILL NOT HEALTHY.", "See its log.")


def test_an_upgrade_says_what_was_left_and_not_that_nothing_was():
    assert node_errors.describe(ERROR) == "containerd did not come up. It is STILL NOT HEALTHY. See its log."
    assert node_errors.describe(AscendError("No package.", "Add it.")) == "No package. Add it."
