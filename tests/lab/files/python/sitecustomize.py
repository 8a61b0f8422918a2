"""Make Python programs start and end sooner. Only the tests' labs load this, and never the benchmark's.

Ansible compiles a collection anew in each run, and a module anew on each node: a fifth of the tests' processor time.
So this remembers what `compile` has made of a source file.
"""

from __future__ import annotations

import atexit
import builtins
import gc
import os

# Every Python program of the lab runs this file, so it does not wait for `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FOLDER = os.environ.get("LAB_BYTECODE", "/opt/lab-bytecode")
compile_anew = builtins.compile


def compile_once(
    source: Any, filename: Any, mode: str, flags: int = 0, dont_inherit: bool = False, *more: Any, **keywords: Any
) -> Any:
    # This is how loaders of modules call it.
    if not (dont_inherit and mode == "exec" and isinstance(source, bytes)) or flags or more or keywords:
        return compile_anew(source, filename, mode, flags, dont_inherit, *more, **keywords)
    import _imp
    import marshal
    import sys

    path = f"{FOLDER}/{sys.hexversion:x}-{len(source)}-{_imp.source_hash(0, source).hex()}"
    if os.path.exists(path):
        with open(path, "rb") as kept:
            code = marshal.loads(kept.read())
        _imp._fix_co_filename(code, str(filename))  # type: ignore[attr-defined]
        return code
    code, scratch = compile_anew(source, filename, mode, dont_inherit=True), f"{path}-{os.urandom(8).hex()}"
    with open(os.open(scratch, os.O_WRONLY | os.O_CREAT), "wb") as new:
        os.fchmod(new.fileno(), 0o644)
        new.write(marshal.dumps(code))
    os.replace(scratch, path)
    return code


if os.access(FOLDER, os.W_OK):
    builtins.compile = compile_once

# Nearly all that these short programs allocate is code, which stays to the end. The collector would walk it in vain.
gc.set_threshold(50_000)
atexit.register(gc.freeze)
