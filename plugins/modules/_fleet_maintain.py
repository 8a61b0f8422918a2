#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _fleet_maintain
short_description: Internal; roll a maintenance over the fleet
version_added: 0.2.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads the variables of the C(maintain) and C(upgrade) playbooks and of the roles.
author: npuops.ascend contributors (@npuops)
options:
  phase:
    description: The part of the playbook to run.
    type: str
    choices: [survey, plan, prepare, order, round, summary]
    required: true
"""

EXAMPLES = r"""
- name: Roll a maintenance over the fleet
  npuops.ascend._fleet_maintain:
    phase: survey
"""

RETURN = ""
