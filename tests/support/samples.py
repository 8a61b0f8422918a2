"""Other people's published files. They are not part of this project, and are read from a folder beside it."""

import pytest
from lab.host import CHECKOUT

SHARED = CHECKOUT.parent / "shared"
ABSENT = pytest.mark.skip(reason=f"the published samples are not at {SHARED}")


def samples(pattern):
    found = [pytest.param(path, id=path.stem) for path in sorted(SHARED.glob(pattern))]
    return found or [pytest.param(None, marks=ABSENT)]
