#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_devices
short_description: Internal; ask a node who holds its devices
version_added: 0.2.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads no variable.
author: npuops.ascend contributors (@npuops)
options: {}
"""

EXAMPLES = r"""
- name: Ask a node who holds its devices
  npuops.ascend._node_devices:
"""

RETURN = ""
