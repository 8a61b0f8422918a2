"""Converge Docker's runtime on one node. The edit is made there, so daemon.json never leaves it."""

from __future__ import annotations

import re

from ....module_utils._base.errors import AscendError
from ....module_utils._engine.docker import change
from ....module_utils._engine.wanted import WantedHandler
from ..._core import change_plan
from ..._core.change_plan import Service
from ..._core.host import Host
from ..._data import Json
from ..._settings.variables import DNS_LABEL, DNS_LABEL_RULE


def converge(host: Host, wanted: WantedHandler, force: bool) -> Json:
    if not re.fullmatch(DNS_LABEL, wanted.name) or wanted.name == "runc":
        raise AscendError(
            f"The runtime's name, {wanted.name!r}, must be {DNS_LABEL_RULE}, and not runc.", "Correct it."
        )
    if not wanted.binary.startswith("/") or not wanted.binary.isprintable():
        raise AscendError(f"binary must be an absolute path, not {wanted.binary!r}.", "Correct it.")
    done = host.run(change.dry_run, wanted, force) if host.check_mode else host.run(change.converge, wanted, force)
    if done.changed:
        after = f"{done.after}\n# and Docker is reloaded" if done.reloaded else done.after
        host.show_change(done.path, done.before, after)
        change_plan.change(host, f"Configure the runtime {wanted.name} in Docker's {done.path}")
        if done.reloaded:
            change_plan.restart(host, Service.DOCKER, "Docker reloads its configuration. It does not restart.")
    if done.is_foreign:
        host.warn(f"{host.name}: Docker's {wanted.name} runtime was not added by this collection, so it stays.")
    return {"path": done.path, "reloaded": done.reloaded}
