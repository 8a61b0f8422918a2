"""Save what our parsers read on a node, for a bug report."""

from __future__ import annotations

import os
import re

from ...module_utils._node import samples
from .._core import last_words, report_files
from .._core.data import Json
from .._core.host import Host
from .._core.report_files import Readers
from .._domains import registry


def collect(host: Host) -> Json:
    host.warn_of_misspellings()
    registry.of_groups(host)
    name = re.sub(r"[^\w.-]", "_", host.name)
    path = os.path.abspath(f"{host.settings.ascend_report_dir}/collected-{name}.txt")
    text = host.run(samples.collect)
    if not host.check_mode:
        report_files.write(path, text.encode(errors="replace"), Readers.OWNER)
    last_words.note(host, "to collect" if host.check_mode else "collected", f"Read {path} before you send it.")
    return {"path": path}
