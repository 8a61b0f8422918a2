#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _user_tasks
short_description: Internal; find the user's task files, confirm that they may start, or record that one has failed
version_added: 0.3.0
description:
  - Private to the collection. Its options and results change without notice.
author: npuops.ascend contributors (@npuops)
options:
  phase:
    description: What to do.
    type: str
    choices: [find, confirm, fail]
    required: true
  task:
    description: For V(fail), the name of the user's task that has failed.
    type: str
    default: ""
"""

EXAMPLES = r"""
- name: Confirm that your tasks may start
  npuops.ascend._user_tasks:
    phase: confirm
"""

RETURN = ""
