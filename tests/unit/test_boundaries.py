import re
import sys

from lab.host import CHECKOUT, run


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


def test_a_message_takes_its_commands_from_one_file():
    """Only those get the user's inventory."""
    playbooks = "|".join(path.stem for path in CHECKOUT.glob("playbooks/*.yml"))
    by_hand = rf"npuops\.ascend\.({playbooks})\b|[Rr]un ({playbooks})\b|kubectl (-|(un)?cordon|describe|logs|get)"
    assert mentions(by_hand, "plugins/module_utils", "plugins/plugin_utils") == []


def test_checking_a_node_loads_no_code_that_installs():
    """A node compiles each file that it loads, in every run."""
    program = "import sys, plugins.module_utils._node.verification; print(*sys.modules)"
    loaded = {name.rpartition(".")[2] for name in run(sys.executable, "-B", "-c", program, cwd=CHECKOUT).split()}
    assert "verification" in loaded
    assert not loaded & {"install", "installer", "os_packages", "rpm_repository", "makeself"}
