#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_verdict
short_description: Internal; fail a host that did not pass
version_added: 0.2.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads what the earlier tasks stored.
author: npuops.ascend contributors (@npuops)
options: {}
"""

EXAMPLES = r"""
- name: Fail a host that did not pass
  npuops.ascend._node_verdict:
"""

RETURN = ""
