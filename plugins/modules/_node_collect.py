#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_collect
short_description: Internal; save what our parsers read on a node
version_added: 0.2.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads C(ascend_report_dir).
author: npuops.ascend contributors (@npuops)
options: {}
"""

EXAMPLES = r"""
- name: Save what our parsers read on a node
  npuops.ascend._node_collect:
"""

RETURN = ""
