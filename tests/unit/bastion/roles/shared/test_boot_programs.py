import ast

from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.boot_programs import relative_imports
from lab.host import CHECKOUT


def test_the_imports_found_are_those_that_python_finds():
    sources = {path: path.read_bytes() for path in CHECKOUT.glob("plugins/module_utils/**/*.py")}
    assert len(sources) > 50
    for path, source in sources.items():
        parsed = [entry for entry in ast.parse(source).body if isinstance(entry, ast.ImportFrom) and entry.level]
        assert list(map(ast.dump, relative_imports(source))) == list(map(ast.dump, parsed)), path
