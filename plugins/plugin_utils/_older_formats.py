"""Read what earlier releases have stored in the cluster and in the report folder.

This is the only file on the bastion that knows those formats. Its functions take JSON, and make no request.
"""

from __future__ import annotations

from datetime import datetime

from ..module_utils._base import commands
from ..module_utils._base.check import Check, Status
from ._data import Json

# Release 0.1.0

# It paused a Pod by giving it this image. Deleting such a Pod brings a fresh one.
PAUSED_IMAGE = "PAUSED-BY/NPUOPS-ASCEND-UPGRADE"
# It cordoned a Node for a reboot without a claim, and wrote this word in the cordon's annotation.
REBOOT_CORDON = "reboot"


def has_paused_image(pod: Json) -> bool:
    # A webhook may have put its mirror's name in front.
    return any(PAUSED_IMAGE in container["image"].upper() for container in pod["spec"]["containers"])


def with_rollback_reason(claim: Json) -> Json:
    """Return a claim with its `rollback_reason`. Release 0.1.0 kept that at the start of `reason`."""
    return {"rollback_reason": claim.get("reason", "").partition(" Going back failed too")[0]} | claim


# Release 0.2.0


def with_guard_defaults(settings: Json) -> Json:
    """Return the admission guard's settings in full. Release 0.2.0 guarded no class, and stored none with its policy."""
    return {"exempt": [], "guarded_class": ""} | settings


def check_from_status(check_id: str, status: Status) -> Check:
    """Return a check of which fleet.json has only the status. Release 0.2.0 stored no more of any check."""
    return Check(check_id, status, "An earlier run gave this result.", commands.RUN_VERIFY)


def fabric_verdict(result: Json) -> Json:
    """Turn the last run's fabric.json, which was all that release 0.2.0 kept, into the fleet's fabric verdict.

    Raise KeyError, TypeError or ValueError if the file is damaged.
    """
    if not isinstance(result["proved"], int) or not isinstance(result["unknown"], list):
        raise TypeError("proved must be a number, and unknown a list")
    return {
        "format": result["format"],
        "time": int(datetime.strptime(result["time"], "%Y-%m-%dT%H:%M:%S%z").timestamp()),
        "has_proof": result["proved"] > 0,
        "suspects": result["suspects"],
        "unproved": sorted({entry["node"] for entry in result["unknown"]}),
    }
