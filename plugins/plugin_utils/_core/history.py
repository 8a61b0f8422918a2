"""history/ in the report folder: the JSON of each playbook's last runs."""

from __future__ import annotations

import os
import re
import time

from ...module_utils._system import files
from . import report_files
from .host import Host


def keep(host: Host, name: str, content: bytes) -> None:
    """A run that writes again, as for each batch of `serial`, replaces its own file."""
    folder, most, run = (
        f"{host.settings.ascend_report_dir}/history",
        host.settings.ascend_history_runs,
        host.store.run_id,
    )
    ours = re.compile(rf"{re.escape(name)}-\d{{8}}T\d{{6}}Z-(\w+)\.json")
    runs = {found[0]: found[1] for found in map(ours.fullmatch, files.list_folder(folder)) if found}
    new = f"{name}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{run}.json"
    if most:
        report_files.write(os.path.join(folder, new), content)
        earlier = [file for file, its_run in runs.items() if its_run != run]
        for file in set(runs) - {new, *earlier[max(0, len(earlier) - most + 1) :]}:
            files.remove(os.path.join(folder, file))
