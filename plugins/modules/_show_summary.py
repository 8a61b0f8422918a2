#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _show_summary
short_description: Internal; show and save a playbook's summary
version_added: 0.2.0
description:
  - Private to the collection. Its options and results change without notice.
  - Except in check mode, it also writes C(summary.txt) and C(summary-PLAYBOOK.txt) in the report folder.
author: npuops.ascend contributors (@npuops)
options:
  playbook:
    description: The playbook whose summary it is.
    type: str
    required: true
  lines:
    description: The summary. An error that has stopped the run is added.
    type: list
    elements: str
    default: []
  title:
    description: With this heading, each host's outcome is added too.
    type: str
    default: ""
"""

EXAMPLES = r"""
- name: Summary
  npuops.ascend._show_summary:
    playbook: verify
    lines: [Nodes - 3 pass.]
"""

RETURN = ""
