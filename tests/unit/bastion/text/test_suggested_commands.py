"""Every command that we can suggest names a playbook and variables that exist."""

import re

import pytest
from lab.host import CHECKOUT
from support import suggestions

REFERENCE = (CHECKOUT / "docs/reference.md").read_text()


@pytest.mark.parametrize("command", [found for found in suggestions.for_host("npu") if "ansible-playbook" in found])
def test_its_playbook_and_its_variables_exist(command):
    (playbook,) = re.findall(r"npuops\.ascend\.(\w+)", command)
    assert (CHECKOUT / f"playbooks/{playbook}.yml").is_file()
    assert [name for name in re.findall(r"-e '?(\w+)=", command) if f"`{name}`" not in REFERENCE] == []
