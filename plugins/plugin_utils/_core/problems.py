"""Gather all that is wrong with a node, so that one run names it all."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ...module_utils._base.errors import AscendError, Code, Impact, as_ascend_error


class Refused(AscendError):
    """One error that lists several."""

    code = Code.SEVERAL

    def __init__(self, errors: list[AscendError], impact: Impact | str = Impact.NONE) -> None:
        lines = [f"{error.detail} {error.fix}".strip() for error in errors]
        if len(lines) == 1:
            detail = lines[0]
        else:
            detail = f"{len(lines)} problems:\n" + "".join(f"- {line}\n" for line in lines)
        super().__init__(detail, "", impact)
        self.errors = errors


class Problems:
    def __init__(self) -> None:
        self.errors: list[AscendError] = []

    def add(self, detail: str, fix: str, code: Code | None = None) -> None:
        if all(error.detail != detail for error in self.errors):
            self.errors.append(AscendError(detail, fix, code=code))

    @contextlib.contextmanager
    def collecting(self) -> Iterator[None]:
        """Add an error of the block to the list, and go on."""
        try:
            yield
        except (AscendError, OSError) as caught:
            error = as_ascend_error(caught)
            self.add(error.detail_with_impact, error.fix, error.code)

    def refuse_if_any(self, impact: Impact | str = Impact.NONE) -> None:
        if self.errors:
            raise Refused(self.errors, impact)
