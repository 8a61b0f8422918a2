"""How the cluster's set-up went, for the report."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ...module_utils._base.check import FAIL, Check
from ...module_utils._base.errors import AscendError, Code, Problem, as_ascend_error
from .._core.host import Host
from .._core.problems import Refused
from .._core.store import Slot
from . import last_words
from .outcome import as_checks

SETUP_FAILED = Check("cluster.setup", FAIL, "")


@dataclass
class ClusterOutcome:
    errors: list[Check] = field(default_factory=list)
    # In check mode, the cluster cannot be checked before its planned changes are made.
    is_planned: bool = False


# Lasts until the next cluster_plan, or until the report takes it.
OUTCOME = Slot("cluster-outcome", ClusterOutcome)


def current(host: Host) -> ClusterOutcome:
    return OUTCOME.get(host.store) or ClusterOutcome()


def begin(host: Host) -> None:
    OUTCOME.put(host.store, ClusterOutcome())


def take(host: Host) -> ClusterOutcome:
    found = current(host)
    OUTCOME.forget(host.store)
    return found


@contextlib.contextmanager
def recording(host: Host) -> Iterator[None]:
    """An error goes on up, and also into the report."""
    errors = []
    try:
        yield
    except (AscendError, OSError) as error:
        errors = as_checks(SETUP_FAILED, error)
        raise
    finally:
        found = current(host)
        found.errors += errors
        found.is_planned |= host.check_mode and host.changed
        OUTCOME.put(host.store, found)


@contextlib.contextmanager
def deferring(host: Host) -> Iterator[None]:
    """An error does not stop the rest of the set-up. `raise_deferred` raises it afterwards."""
    try:
        with recording(host):
            yield
    except (AscendError, OSError) as error:
        # In a user's play a later task may fail first, and must not hide this.
        if not last_words.tells_errors(host):
            host.warn(f"{as_ascend_error(error).detail_with_impact} The rest of the cluster's set-up goes on.")


def mark_planned(host: Host) -> None:
    OUTCOME.put(host.store, replace(current(host), is_planned=True))


def add_rescued(host: Host, problem: Problem) -> None:
    """Record the failure that a playbook has rescued, unless its task has done so."""
    found = current(host)
    if problem.code is not Code.SEVERAL and all(check.detail != problem.detail for check in found.errors):
        found.errors.append(replace(SETUP_FAILED, detail=problem.detail, fix=problem.fix))
        OUTCOME.put(host.store, found)


def raise_deferred(host: Host) -> None:
    if errors := [AscendError(check.detail, check.fix) for check in current(host).errors]:
        raise Refused(errors, "The rest of the cluster's set-up was applied.")
