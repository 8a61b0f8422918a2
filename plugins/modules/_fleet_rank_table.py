#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _fleet_rank_table
short_description: Internal; write the rank table
version_added: 0.2.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads the variables of the C(rank_table) playbook.
author: npuops.ascend contributors (@npuops)
options:
  phase:
    description: The part of the playbook to run.
    type: str
    choices: [read, write]
    required: true
"""

EXAMPLES = r"""
- name: Write the rank table
  npuops.ascend._fleet_rank_table:
    phase: read
"""

RETURN = ""
