#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_check
short_description: Internal; run a node's own checks, for the report
version_added: 0.2.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads the variables of those roles.
author: npuops.ascend contributors (@npuops)
options:
  roles:
    description: The roles. By default, those of the host's inventory groups that the run's tags select.
    type: list
    elements: str
    default: []
  after_changes:
    description: It follows C(_node_plan) and the changes, so a node that one of those has stopped is skipped.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Run a node's own checks, for the report
  npuops.ascend._node_check:
"""

RETURN = ""
