"""The programs that a node runs at boot with no bastion. Each is one zip file, so that it is replaced in one step."""

from __future__ import annotations

import ast
import io
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ....module_utils._system.files import digest_of
from ..._settings.variables import COLLECTION

RELATIVE_IMPORT = re.compile(rb"(?m)^from \.\S* import (?:\([^)]*\)|.*)")


@dataclass(frozen=True)
class BootProgram:
    content: bytes
    digest: str


def _path(module: str) -> Path:
    return COLLECTION / "plugins/module_utils" / f"{module.replace('.', '/')}.py"


def relative_imports(source: bytes) -> list[ast.ImportFrom]:
    """Return a file's relative imports. Only those lines are parsed, since every run builds the programs."""
    statements = ast.parse(b"\n".join(RELATIVE_IMPORT.findall(source))).body
    return [statement for statement in statements if isinstance(statement, ast.ImportFrom)]


def _with_imports(module: str, sources: dict[str, bytes]) -> dict[str, bytes]:
    """Add the source of `module`, and of each module of ours that it imports, to `sources`."""
    if module not in sources and _path(module).is_file():
        sources[module] = _path(module).read_bytes()
        for statement in relative_imports(sources[module]):
            origin = [*module.split(".")[: -statement.level], *filter(None, [statement.module])]
            _with_imports(".".join(origin), sources)
            for alias in statement.names:
                _with_imports(".".join([*origin, alias.name]), sources)
    return sources


def build(module: str, function: str) -> BootProgram:
    """Make a program that calls this function of module_utils, which returns an error message or None."""
    sources = {f"parts/{name.replace('.', '/')}.py": source for name, source in _with_imports(module, {}).items()}
    packages = {str(folder) for name in sources for folder in PurePosixPath(name).parents[:-1]}
    files = {
        "__main__.py": f"from parts.{module} import {function}\n\nraise SystemExit({function}())\n".encode(),
        **{f"{package}/__init__.py": b"" for package in packages},
        **sources,
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, source in sorted(files.items()):
            # With no time and no compression, every bastion makes the same bytes.
            archive.writestr(zipfile.ZipInfo(name), source)
    return BootProgram(content.getvalue(), digest_of(content.getvalue()))
