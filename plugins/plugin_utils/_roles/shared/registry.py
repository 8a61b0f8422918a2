"""Find the roles. Each is the ROLE of a `role.py` in its own folder, so a new one need not be listed anywhere."""

from __future__ import annotations

import functools
import importlib
from pathlib import Path

from ....module_utils._base.errors import AscendError
from ..._core.host import Host
from .interface import Role


@functools.cache
def every_role() -> list[Role]:
    folders = (path.parent.name for path in Path(__file__).parents[1].glob("*/role.py"))
    roles = (importlib.import_module(f"..{folder}.role", __package__).ROLE for folder in folders)
    return sorted(roles, key=lambda role: role.order)


def by_names(names: list[str]) -> list[Role]:
    """Return the roles with these Ansible names, such as npu_driver."""
    return [role for role in every_role() if role.ansible_name in names]


def require_group(host: Host, *groups: str) -> None:
    """Raise unless the host is in one of the groups.

    Ansible ends a run with no hosts as a success. So our playbooks then run on localhost, which is refused here.
    """
    if not any(map(host.is_in, groups)):
        raise AscendError(
            f"The inventory has no host in {' or '.join(groups)}.",
            "Check -i and the group's name. Ansible misreads an INI file that starts with a byte order mark.",
        )


def roles_of_host(host: Host) -> list[Role]:
    """Return the roles that the host's inventory groups give it. Raise if it is in none of those groups."""
    require_group(host, *dict.fromkeys(role.group for role in every_role()))
    return [role for role in every_role() if host.is_in(role.group)]
