#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _pod_admission
short_description: Internal; give NPU Pods the RuntimeClass, by policy or webhook
version_added: 0.2.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads the variables of the C(npu_cluster) role.
author: npuops.ascend contributors (@npuops)
options: {}
"""

EXAMPLES = r"""
- name: Give NPU Pods the RuntimeClass, by policy or webhook
  npuops.ascend._pod_admission:
"""

RETURN = ""
