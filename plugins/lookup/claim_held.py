# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: claim_held
short_description: Internal; say whether this run still holds a host's claim
description:
  - Private to the collection. Its options and results change without notice.
  - The C(maintain) playbook asks it before each of the user's tasks.
author: npuops.ascend contributors (@npuops)
options:
  _terms:
    description: The hosts' names in the inventory.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Use the playbook, which calls this lookup
  ansible.builtin.import_playbook: npuops.ascend.maintain
"""

RETURN = r"""
_raw:
  description: For each host, whether the run may go on with it.
  type: list
  elements: bool
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils._ansible.host import run_store
from ..plugin_utils._claims.heartbeat import is_claim_held


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: Any = None, **kwargs: Any) -> list[bool]:
        return [is_claim_held(run_store(), str(name)) for name in terms]
