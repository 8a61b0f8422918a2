"""history/ in the report folder: the JSON of each playbook's last runs."""

from __future__ import annotations

import re
import time

from .._core.host import Host
from .folder import ReportFolder


def keep(host: Host, folder: ReportFolder, name: str, content: bytes) -> None:
    """Add this run's file and delete the oldest. A run that writes again, as for each batch of `serial`, replaces its own."""
    most, run = host.settings.ascend_history_runs, host.store.run_id
    if not most:
        return
    ours = re.compile(rf"{re.escape(name)}-\d{{8}}T\d{{6}}Z-(\w+)\.json")
    new = f"{name}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{run}.json"
    with folder.locked():
        folder.write(f"history/{new}", content)
        runs = {found[0]: found[1] for found in map(ours.fullmatch, folder.names_in("history")) if found}
        earlier = [file for file, its_run in runs.items() if its_run != run]
        kept = [*earlier, new][-most:]
        for file in set(runs) - set(kept):
            folder.remove(f"history/{file}")
