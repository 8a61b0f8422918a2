"""How a host's error stands in the summary."""

from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.plugin_utils._core.problems import Refused
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import last_words
from support.memory_host import MemoryHost


def test_each_of_several_problems_has_a_line(tmp_path):
    host = MemoryHost(tmp_path)
    errors = [AscendError("The chips are in use.", "Wait."), AscendError("The disk is full.", "Make room.")]
    last_words.note_error(host, Refused(errors, "Nothing was changed."), is_of_host=True)
    assert last_words.of_hosts(host, "Remove")[2:5] == [
        "  npu-1 - 2 problems:",
        "    - The chips are in use. Wait.",
        "    - The disk is full. Make room. Nothing was changed.",
    ]
