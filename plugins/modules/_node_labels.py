#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_labels
short_description: Internal; label the Nodes that serve the handler
version_added: 0.2.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads the variables of the C(npu_cluster) role.
author: npuops.ascend contributors (@npuops)
options: {}
"""

EXAMPLES = r"""
- name: Label the Nodes that serve the handler
  npuops.ascend._node_labels:
"""

RETURN = ""
