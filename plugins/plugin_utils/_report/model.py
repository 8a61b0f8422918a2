"""The content of report.json, whose keys are public."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils._base.check import SKIPPED, Check, Status
from ...module_utils._base.str_enum import StrEnum
from .._claims.service_record import ServiceRecord
from .._data import Json

# In check mode, these stand for the checks that must wait until the planned changes are made.
NODE_PLANNED = Check("node.run", SKIPPED, "")
CLUSTER_PLANNED = Check("cluster.api", SKIPPED, "")


@dataclass(frozen=True)
class NodeEntry:
    status: Status
    checks: list[Check]
    chips: list[Json]
    versions: dict[str, str]


@dataclass(frozen=True)
class ClusterEntry:
    status: Status
    checks: list[Check]


class ChangeKind(StrEnum):
    """The kinds of change since the last run, the most urgent first."""

    FAILURE = "failure"
    CARD = "card"
    VERSION = "version"
    CURE = "cure"


@dataclass(frozen=True)
class Change:
    # None for the cluster.
    node: str | None
    kind: ChangeKind
    detail: str


@dataclass(frozen=True)
class Report:
    format: int
    time: str
    nodes: dict[str, NodeEntry]
    cluster: ClusterEntry
    changes: list[Change] = field(default_factory=list)
    # By host, for those that are closed or have an open case.
    service: dict[str, ServiceRecord] = field(default_factory=dict)
