#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _fleet_fabric
short_description: Internal; prove the chips' network with pings
version_added: 0.2.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads the variables of the C(fabric) playbook.
author: npuops.ascend contributors (@npuops)
options:
  phase:
    description: The part of the playbook to run.
    type: str
    choices: [read, plan_pings, ping, find_idle, plan_bandwidth, receive, send, reset, conclude]
    required: true
  pass:
    description: Which pass of the bandwidth test it is.
    type: int
"""

EXAMPLES = r"""
- name: Prove the chips' network with pings
  npuops.ascend._fleet_fabric:
    phase: read
"""

RETURN = ""
