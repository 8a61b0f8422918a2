#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _explain_pod
short_description: Internal; explain why a Pod does not run
version_added: 0.2.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads the variables of the C(explain) playbook.
author: npuops.ascend contributors (@npuops)
options:
  phase:
    description: The part of the playbook to run.
    type: str
    choices: [locate, conclude]
    required: true
"""

EXAMPLES = r"""
- name: Explain why a Pod does not run
  npuops.ascend._explain_pod:
    phase: locate
"""

RETURN = ""
