import re

from lab.host import CHECKOUT


def mentions(pattern, *folders):
    files = (
        path
        for folder in folders
        for path in (CHECKOUT / folder).rglob("*")
        if path.suffix in (".py", ".yml", ".sh", ".j2")
    )
    return [path.name for path in files if re.search(pattern, path.read_text())]


def test_the_product_knows_nothing_of_the_lab():
    assert mentions(r"(?i)\blab\b|simulat(or|ed)|/dev/\.ascend", "plugins", "roles", "playbooks") == []


def test_the_simulator_imports_nothing_from_the_product():
    assert mentions(r"import.*(ansible|plugins)|from (ansible|\.\.)", "tests/lab/vendor") == []
