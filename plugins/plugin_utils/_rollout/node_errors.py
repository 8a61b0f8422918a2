"""The errors that one node's turn may end with, and how the summary words them."""

from __future__ import annotations

from ...module_utils._base.errors import AscendError, NodeUnusable, as_ascend_error

NODE_ERRORS = (AscendError, NodeUnusable, OSError)


def describe(error: Exception, with_impact: bool = True) -> str:
    """Return the error and its fix, on one line."""
    if isinstance(error, NodeUnusable):
        return f"The node cannot be reached or used: {error}"
    found = as_ascend_error(error) if isinstance(error, (AscendError, OSError)) else AscendError(str(error))
    detail = found.detail_with_impact if with_impact else found.detail
    return " ".join(f"{detail} {found.fix}".split())
