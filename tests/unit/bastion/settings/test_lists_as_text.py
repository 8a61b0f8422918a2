"""`-e name=VALUE` gives a variable as text, even if the text looks like a list."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.plugin_utils._settings.variables import checked


@pytest.mark.parametrize("given", ['["a","b"]', ' ["a", "b"] ', "a,b", ["a", "b"]])
def test_a_list_is_read_in_each_spelling(given):
    assert checked("ascend_ignore_containers", given) == ["a", "b"]


def test_an_empty_list_is_empty():
    assert checked("ascend_ignore_containers", "[]") == []


@pytest.mark.parametrize("given", ["[a,b]", "['a','b']", '["a",'])
def test_brackets_never_become_part_of_a_name(given):
    with pytest.raises(AscendError, match="ascend_ignore_containers"):
        checked("ascend_ignore_containers", given)
