"""The commands of docs/first-run.md print what it shows."""

import re

import pytest
from lab.demo_fleets import DEMO_FLEET
from lab.host import CHECKOUT

pytestmark = pytest.mark.extended
FLEET = DEMO_FLEET


def test_the_page_shows_real_output(lab, bastion):
    page, desk = (CHECKOUT / "docs/first-run.md").read_text(), lab.folder / "desk"
    desk.mkdir()
    blocks = re.findall(r"(?s)```(\w+)\n(.*?)```", page)
    assert [kind for kind, _ in blocks].count("text") == 5
    for kind, block in blocks:
        if kind == "yaml":
            (desk / "hello.yml").write_text(re.sub(r"\S+ +# in the lab, ", "", block))
        elif kind == "sh":
            said = bastion.command("env", f"--chdir={desk}", "sh", "-ec", block).text
        else:
            shown = ".*".join(re.escape(" ".join(part.split())) for part in block.split("..."))
            assert re.search(shown, said), block
