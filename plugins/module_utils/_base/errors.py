"""The one error class that users see."""

from __future__ import annotations

from dataclasses import dataclass

from .str_enum import StrEnum

NOTHING_CHANGED = "Nothing was changed."


class Code(StrEnum):
    """The kinds of error that code tells apart. Code never looks at a message, so any message may be reworded."""

    OTHER = "other"
    TIMED_OUT = "timed_out"
    INTERRUPTED = "interrupted"
    INCOMPATIBLE = "incompatible"
    REVOKED = "revoked"
    CONFIG_REJECTED = "config_rejected"
    NO_KUBECONFIG = "no_kubeconfig"
    API = "api"
    NO_SUCH_NODE = "no_such_node"
    NO_ROOM = "no_room"
    OVERTAKEN = "overtaken"
    CLAIM_LOST = "claim_lost"
    SMI_FAILED = "smi_failed"
    CHIPS_BUSY = "chips_busy"
    RESET_REFUSED = "reset_refused"
    RESET_UNCONFIRMED = "reset_unconfirmed"
    MISSPELT = "misspelt"
    REPORT_FOLDER = "report_folder"
    SEVERAL = "several"
    # Why a host fails at the end of a run.
    CHECKS_FAILED = "checks_failed"
    DEFERRED = "deferred"
    NOT_DONE = "not_done"


class Impact(StrEnum):
    """What the failed step has changed."""

    NONE = "none"
    UNKNOWN = "unknown"
    # The error's `impact_message` says what state things are in.
    DESCRIBED = "described"


@dataclass(frozen=True)
class Problem:
    """An error as plain data, to be stored, listed with others, or sent from a node."""

    detail: str
    fix: str = ""
    impact: Impact = Impact.NONE
    impact_message: str = ""
    code: Code = Code.OTHER

    def as_error(self) -> AscendError:
        impact = self.impact_message if self.impact is Impact.DESCRIBED else self.impact
        return AscendError(self.detail, self.fix, impact, self.code)


class AscendError(Exception):
    """An error that says what was found (`detail`), what was changed (`impact`), and what to do next (`fix`).

    Pass `Impact.NONE`, `Impact.UNKNOWN`, or a sentence about the state that the error leaves, such as "It stays cordoned."
    """

    code = Code.OTHER

    def __init__(
        self, detail: str, fix: str = "", impact: Impact | str = Impact.NONE, code: Code | None = None
    ) -> None:
        self.detail = detail
        self.fix = fix
        if isinstance(impact, Impact):
            self.impact = impact
            self.impact_message = NOTHING_CHANGED if impact is Impact.NONE else ""
        else:
            self.impact = Impact.DESCRIBED
            self.impact_message = impact
        self.code = code or self.code
        super().__init__(" ".join(part for part in (detail, self.impact_message, fix) if part))

    @property
    def changed_nothing(self) -> bool:
        return self.impact is Impact.NONE

    @property
    def detail_with_impact(self) -> str:
        """Return the detail, followed by the impact unless nothing was changed."""
        return self.detail if self.changed_nothing else f"{self.detail} {self.impact_message}".strip()

    def as_problem(self) -> Problem:
        return Problem(self.detail, self.fix, self.impact, self.impact_message, self.code)

    def as_result(self) -> dict[str, object]:
        """Return the fields of a failed module's result."""
        return {
            "msg": str(self),
            "detail": self.detail,
            "fix": self.fix,
            "left": self.impact_message,
            "code": self.code.value,
        }


class NodeUnusable(Exception):
    """Ansible cannot work on the node, as when sudo refuses.

    It is not an AscendError, because it says nothing about what was changed.
    """


class NodeUnreachable(NodeUnusable):
    """The SSH link is down."""


def as_ascend_error(error: AscendError | OSError) -> AscendError:
    """Turn an error of the operating system into an AscendError. Return an AscendError as it is."""
    if isinstance(error, AscendError):
        return error
    where = f"{error.filename}: " if error.filename else ""
    fix = "Run this with become: true." if isinstance(error, PermissionError) else "Fix that and run again."
    return AscendError(f"{where}{error.strerror or error}.", fix, impact=Impact.UNKNOWN)


def short_list(names: list[str] | list[int], most: int = 8) -> str:
    """Join names for a message, and end a long list with "and N more"."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(str(name) for name in names[:most]) + rest
