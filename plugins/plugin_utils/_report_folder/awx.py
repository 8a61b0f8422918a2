"""Tell whether a folder outlasts an AWX job. A job runs in a container, and AWX deletes both that and the job's folder."""

from __future__ import annotations

import os
from pathlib import Path


def is_job() -> bool:
    # ansible-runner alone does not set this variable, and keeps its files.
    return bool(os.environ.get("AWX_PRIVATE_DATA_DIR"))


def discards(folder: str) -> bool:
    """Whether this is an AWX job, and the folder is on no volume of its own."""
    if not is_job():
        return False
    path = Path(folder).resolve()
    # In the container this is JOB/artifacts/ID.
    job = Path(os.environ.get("AWX_ISOLATED_DATA_DIR") or "/runner/artifacts/0").resolve().parent.parent
    mount = next(place for place in (path, *path.parents) if os.path.ismount(place))
    return mount == Path("/") or (path.is_relative_to(job) and job.is_relative_to(mount))
