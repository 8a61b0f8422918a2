import re
import sys

from ansible_collections.npuops.ascend.plugins.module_utils._engine import choice
from ansible_collections.npuops.ascend.plugins.plugin_utils._engine import engines
from ansible_collections.npuops.ascend.plugins.plugin_utils._settings.variables import SPEC
from lab.host import CHECKOUT, run

ENGINES = "|".join(path.parent.name for path in CHECKOUT.glob("plugins/module_utils/_engine/*/engine.py"))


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
    assert not loaded & {"install", "runtime_install", "installer", "os_packages", "rpm_repository", "makeself"}
    # An engine's config is read only on a node that has chosen it.
    assert not loaded & {"reading", "config", "toml_reader", "pending"}


def outside_the_engines_folders(pattern):
    return {
        path.name
        for folder in ("plugins", "roles", "playbooks")
        for path in (CHECKOUT / folder).rglob("*")
        if path.suffix in (".py", ".yml")
        and not re.search(rf"/_engine/({ENGINES})/", path.as_posix())
        and re.search(pattern, path.read_text())
    }


def test_only_an_engines_own_folder_compares_with_its_name():
    name = rf"""["']({ENGINES})["']"""
    in_a_collection = rf"""\bin [(\[{{](["']\w+["'], )*{name}"""
    compared = rf"(?i)[=!]= {name}|{name} ([=!]=|(not )?in\b)|{in_a_collection}|(starts|ends)with\({name}"
    assert "docker" in ENGINES
    assert outside_the_engines_folders(compared) == set()


def test_only_the_two_choosers_and_an_engines_public_module_import_from_its_folder():
    found = outside_the_engines_folders(rf"from \.\S*\b({ENGINES})\b\S* import|_engine import .*\b({ENGINES})\b")
    # operations.py only names the files that Ansible must send to a node.
    assert found == {"choice.py", "engines.py", "containerd_handler.py", "docker_runtime.py", "operations.py"}


def test_both_sides_and_the_role_list_the_same_engines():
    on_node = [engine.name for engine in choice.ENGINES]
    assert on_node == list(engines.BY_NAME)
    assert SPEC["npu_runtime_engine"]["choices"] == ["auto", *on_node, "none"]
