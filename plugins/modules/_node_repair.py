#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_repair
short_description: Internal; gather evidence of a node's bad chips, repair them, or quarantine the node
version_added: 0.2.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads the variables of the C(evidence), C(quarantine) and C(repair) playbooks.
author: npuops.ascend contributors (@npuops)
options:
  playbook:
    description: The playbook that it serves.
    type: str
    choices: [evidence, quarantine, repair]
    required: true
  phase:
    description: The part of the playbook to run.
    type: str
    choices: [locate, work]
    required: true
"""

EXAMPLES = r"""
- name: Find the node
  npuops.ascend._node_repair:
    playbook: repair
    phase: locate
"""

RETURN = ""
