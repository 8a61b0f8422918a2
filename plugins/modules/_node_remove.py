#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_remove
short_description: Internal; take our changes off a node
version_added: 0.2.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads the variables of the C(npu_runtime) role, C(ascend_kubeconfig) and C(ascend_report_dir).
author: npuops.ascend contributors (@npuops)
options: {}
"""

EXAMPLES = r"""
- name: Take our changes off a node
  npuops.ascend._node_remove:
"""

RETURN = ""
