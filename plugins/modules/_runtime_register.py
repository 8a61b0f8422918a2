#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _runtime_register
short_description: Internal; register the handler in the container engine
version_added: 0.3.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads the plan that C(_node_plan) stored, and the variables of the C(npu_runtime) role.
author: npuops.ascend contributors (@npuops)
options: {}
"""

EXAMPLES = r"""
- name: Register the handler in the container engine
  npuops.ascend._runtime_register:
"""

RETURN = ""
