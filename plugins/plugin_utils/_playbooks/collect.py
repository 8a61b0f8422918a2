"""Save what our parsers read on a node, for a bug report."""

from __future__ import annotations

import re

from ...module_utils._node import samples
from .._core.host import Host
from .._data import Json
from .._report_folder.file_access import Readers
from .._report_folder.folder import ReportFolder
from .._results import outcome
from .._roles.shared import registry


def collect(host: Host) -> Json:
    host.warn_of_misspellings()
    registry.roles_of_host(host)
    folder, name = ReportFolder.of(host), re.sub(r"[^\w.-]", "_", f"collected-{host.name}.txt")
    path = folder.path_of(name)
    text = host.run(samples.collect)
    if not host.check_mode:
        folder.write(name, text.encode(errors="replace"), Readers.OWNER)
    outcome.set_state(host, "to collect" if host.check_mode else "collected", f"Read {path} before you send it.")
    return {"path": path}
