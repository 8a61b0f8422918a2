"""Find the domains. Each is the DOMAIN of a `domain.py` in its own folder, so a new one need not be listed anywhere."""

from __future__ import annotations

import functools
import importlib
from pathlib import Path

from ....module_utils._base.errors import AscendError
from ..._core.host import Host
from .interface import Domain


@functools.cache
def every_domain() -> list[Domain]:
    folders = (path.parent.name for path in Path(__file__).parents[1].glob("*/domain.py"))
    domains = (importlib.import_module(f"..{folder}.domain", __package__).DOMAIN for folder in folders)
    return sorted(domains, key=lambda domain: domain.order)


def of_roles(roles: list[str]) -> list[Domain]:
    return [domain for domain in every_domain() if domain.role in roles]


def require_group(host: Host, *groups: str) -> None:
    """Ansible ends a run with no hosts as a success, so our playbooks then run on localhost, which is refused here."""
    if not any(map(host.is_in, groups)):
        raise AscendError(
            f"The inventory has no host in {' or '.join(groups)}.",
            "Check -i and the group's name. Ansible misreads an INI file that starts with a byte order mark.",
        )


def of_groups(host: Host) -> list[Domain]:
    require_group(host, *dict.fromkeys(domain.group for domain in every_domain()))
    return [domain for domain in every_domain() if host.is_in(domain.group)]
