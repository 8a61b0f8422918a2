"""Load the zip file that Ansible sends to a node in half the time."""

from __future__ import annotations

import os
import sys
import zipimport


class _Loader(zipimport.zipimporter):
    def get_filename(self, fullname: str) -> str:
        # Python's own answer compiles the file, and then compiles it again to run it.
        stem = os.path.join(self.archive, self.prefix, fullname.rpartition(".")[2])
        return os.path.join(stem, "__init__.py") if self.is_package(fullname) else f"{stem}.py"


def compile_each_file_once() -> None:
    """Call it before the operations are imported. Ansible's zip file holds source alone, so each name ends in .py."""
    ours = globals()["__loader__"]
    if not isinstance(ours, zipimport.zipimporter):
        return

    def loader_for(path: str) -> _Loader:
        if not path.startswith(ours.archive):
            raise ImportError(path)
        return _Loader(path)

    sys.path_hooks.insert(0, loader_for)
    sys.path_importer_cache.clear()
