"""Read the user's job from the variables, and tell it from any other."""

from __future__ import annotations

import contextlib
import hashlib
import json
import re

from ....module_utils._base.errors import AscendError
from ....module_utils._node.upgrade_record import Job
from ..._core.host import Host
from ..._data import Json
from ..._rollout import task_file
from ..._rollout.versions.planner import target_of

TASKS = "ascend_maintain_tasks"


def _values_named_in(host: Host, text: bytes) -> Json:
    """Return the variables that the text names. The same file with another -e kernel=... is another job."""
    words = {word.decode() for word in re.findall(rb"\w+", text)}
    values = {}
    for name in words.intersection(host.variable_names()):
        # A value may be made from what only the tasks themselves will find out.
        with contextlib.suppress(AscendError):
            values[name] = None if task_file.ANSIBLE_VARIABLES.fullmatch(name) else host.variable(name)
    return {name: value for name, value in values.items() if value is not None}


def read_job(host: Host) -> Job:
    reboot, text = host.settings.ascend_maintain_reboot, task_file.read(host, TASKS).text
    upgrades = host.settings.ascend_maintain_upgrade and host.is_in("ascend_nodes")
    target = [str(target_of(host.settings))] if upgrades else []
    values = json.dumps([reboot, _values_named_in(host, text), *target], sort_keys=True, default=str)
    # The digest is kept in the cluster, and a value may be a password. A slow hash makes that hard to guess from it.
    digest = hashlib.pbkdf2_hmac("sha256", values.encode(), text or b"-", 20_000)
    return Job(task_file.path_of(host, TASKS), reboot, digest.hex()[:16], upgrades)
