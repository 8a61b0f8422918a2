#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _fleet_history
short_description: Internal; answer from the log of events
version_added: 0.3.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads the variables of the C(history) playbook.
author: npuops.ascend contributors (@npuops)
options: {}
"""

EXAMPLES = r"""
- name: Answer from the log of events
  npuops.ascend._fleet_history:
"""

RETURN = ""
