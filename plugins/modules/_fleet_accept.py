#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _fleet_accept
short_description: Internal; test that nodes are fit for a long job
version_added: 0.3.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads the variables of the C(accept) playbook.
author: npuops.ascend contributors (@npuops)
options:
  phase:
    description: The part of the playbook to run.
    type: str
    choices: [survey, plan, order, begin_batch, start, advance, plan_repeats, plan_bandwidth, verify, judge, finish, order_again, conclude]
    required: true
"""

EXAMPLES = r"""
- name: Inspect the node
  npuops.ascend._fleet_accept:
    phase: survey
"""

RETURN = ""
