"""Read the user's job from the variables, and tell it from any other."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re

from ....module_utils._base.errors import AscendError
from ....module_utils._node.upgrade_record import Job
from ..._core.host import Host
from ..._data import Json
from ..._rollout import task_file

# Ansible's own, whose values differ from run to run.
ANSIBLE_VARIABLES = re.compile(
    r"ansible_.*|inventory_(dir|file|hostname|hostname_short)|playbook_dir"
    r"|groups|hostvars|omit|play_hosts|role_names|vars|environment"
)


def _values_named_in(host: Host, text: bytes) -> Json:
    """Return the variables that the text names. The same file with another -e kernel=... is another job."""
    words = {word.decode() for word in re.findall(rb"\w+", text)}
    values = {}
    for name in words.intersection(host.variable_names()):
        # A value may be made from what only the tasks themselves will find out.
        with contextlib.suppress(AscendError):
            values[name] = None if ANSIBLE_VARIABLES.fullmatch(name) else host.variable(name)
    return {name: value for name, value in values.items() if value is not None}


def read_job(host: Host) -> Job:
    named, reboot = host.settings.ascend_maintain_tasks, host.settings.ascend_maintain_reboot
    path = os.path.abspath(named) if named else ""
    found = task_file.read(path) if path else task_file.TaskFile()
    task_file.refuse_unsupported_tasks(found)
    text = found.text
    values = json.dumps([reboot, _values_named_in(host, text)], sort_keys=True, default=str)
    # The digest is kept in the cluster, and a value may be a password. A slow hash makes that hard to guess from it.
    digest = hashlib.pbkdf2_hmac("sha256", values.encode(), text or b"-", 20_000)
    return Job(path, reboot, digest.hex()[:16])


def warn_of_unset_variables(host: Host, job: Job) -> None:
    """Warn of variables that the tasks use and nobody sets. Ansible would find out only on a drained node.

    It is no error, since a role or a file of variables may set them.
    """
    text = re.sub(r"(?m)^\s*#.*", "", task_file.read(job.tasks).text.decode(errors="replace")) if job.tasks else ""
    for name in sorted(set(re.findall(r"{{\s*([A-Za-z_]\w*)\s*}}", text)) - {"item", *host.variable_names()}):
        is_provided_for = re.search(rf"\b{name}['\"]?[:=]|(register|_var)[:=]\s*['\"]?{name}\b|\b{name} is ", text)
        if not is_provided_for and not ANSIBLE_VARIABLES.fullmatch(name):
            host.warn(
                f"{os.path.basename(job.tasks)} uses the variable {name}, which is not set. "
                f"Unless your tasks set it, add -e {name}=VALUE, or the first node fails and stays out of service."
            )
