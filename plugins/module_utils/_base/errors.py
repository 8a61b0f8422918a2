"""The one error that users see. Like all that starts with an underscore, this file is private to the collection."""

from __future__ import annotations

from dataclasses import dataclass

from .str_enum import StrEnum

UNTOUCHED = "Nothing was changed."


class Code(StrEnum):
    """The kinds of error that code tells apart. It never looks at a message, so any message may be reworded."""

    OTHER = "other"
    TIMED_OUT = "timed_out"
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


@dataclass(frozen=True)
class Problem:
    """An error as plain data, to be stored, listed with others, or sent from a node."""

    detail: str
    fix: str = ""
    left: str | None = None
    code: Code = Code.OTHER

    def as_error(self) -> AscendError:
        return AscendError(self.detail, self.fix, self.left, self.code)


class AscendError(Exception):
    """Says what was found, what state that left, and what to do next.

    `left` is None if nothing was changed, and empty if nothing is known of the state.
    """

    code = Code.OTHER

    def __init__(self, detail: str, fix: str = "", left: str | None = None, code: Code | None = None) -> None:
        self.detail = detail
        self.fix = fix
        self.untouched = left is None
        self.left = UNTOUCHED if left is None else left
        self.code = code or self.code
        super().__init__(" ".join(part for part in (detail, self.left, fix) if part))

    @property
    def with_aftermath(self) -> str:
        """What was found and, unless nothing was changed, the state that this left."""
        return self.detail if self.untouched else f"{self.detail} {self.left}".strip()

    def as_problem(self) -> Problem:
        return Problem(self.detail, self.fix, None if self.untouched else self.left, self.code)

    def as_result(self) -> dict[str, object]:
        """The fields of a failed module's result."""
        return {
            "msg": str(self),
            "detail": self.detail,
            "fix": self.fix,
            "left": self.left,
            "code": self.code.value,
        }


class NodeUnusable(Exception):
    """Ansible cannot work on the node, as when sudo refuses. It is no AscendError, since it says nothing of a change."""


class NodeUnreachable(NodeUnusable):
    """The SSH link is down."""


def as_ascend_error(error: AscendError | OSError) -> AscendError:
    if isinstance(error, AscendError):
        return error
    where = f"{error.filename}: " if error.filename else ""
    fix = "Run this with become: true." if isinstance(error, PermissionError) else "Put that right and run again."
    return AscendError(f"{where}{error.strerror or error}.", fix, left="")


def short_list(names: list[str] | list[int], most: int = 8) -> str:
    """A list for a message, cut short when it is long."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(str(name) for name in names[:most]) + rest
