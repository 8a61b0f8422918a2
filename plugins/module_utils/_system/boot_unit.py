"""The text of a unit that runs one of our programs at each boot, after the driver is staged."""

from __future__ import annotations

import sys

from . import records, systemd

TEMPLATE = """\
# Written by npuops.ascend. {comment}
[Unit]
Description={description}
RequiresMountsFor={folder}
After={staging}
Before={before}

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart="{python}" -I {program} {seconds}
TimeoutStartSec={limit}
TimeoutStopSec=5

[Install]
WantedBy=multi-user.target
"""


def text(*, comment: str, description: str, before: str, program: str, seconds: int, limit: int) -> str:
    """The program waits for the chips for `seconds`, and systemd stops it after `limit`."""
    return TEMPLATE.format(
        comment=comment,
        description=description,
        folder=records.FOLDER,
        staging=systemd.STAGE_UNIT,
        before=before,
        python=sys.executable,
        program=program,
        seconds=seconds,
        limit=limit,
    )
