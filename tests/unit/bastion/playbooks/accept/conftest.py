from pathlib import Path

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._report_folder import file_access
from support.model.operator import Operator
from support.model.play import inventory_in, on_model
from support.schedules import OLD


@pytest.fixture
def tell(monkeypatch, tmp_path):
    """Runs a story, which is a function of the fleet and its operator. Here the report folder's files are written."""
    inventory = inventory_in(tmp_path) | {"npu_driver_version": OLD}

    def run(story, names=("a", "b"), is_standalone=False):
        def with_files(fleet):
            with pytest.MonkeyPatch.context() as patches:
                patches.setattr(file_access, "write", lambda path, content, _readers: Path(path).write_bytes(content))
                return story(fleet, Operator(fleet, inventory))

        return on_model(names, monkeypatch, with_files, is_standalone)

    return run
