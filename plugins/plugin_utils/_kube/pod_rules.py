"""What hardened clusters ask of any Pod: restricted Pod Security, amounts for a quota, and a pull secret."""

from __future__ import annotations

from .._data import Json
from .._settings.settings import Settings

NOBODY = 65534
AMOUNTS = {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"cpu": "250m", "memory": "256Mi"}}


def pull_secrets(settings: Settings) -> Json:
    """Return the imagePullSecrets, to be merged into a Pod's spec."""
    names = settings.ascend_image_pull_secrets
    return {"imagePullSecrets": [{"name": name} for name in names]} if names else {}


def hardened(container: Json, uid: int = NOBODY, gid: int = NOBODY) -> Json:
    """Return the container with CPU and memory amounts, and a security context that meets `restricted`."""
    given = container.get("resources", {})
    return container | {
        "resources": {part: amounts | given.get(part, {}) for part, amounts in AMOUNTS.items()},
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": uid or NOBODY,
            "runAsGroup": gid,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
