#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _driver_copies
short_description: Internal; renew the node's copy of the driver's package, and its checksums
version_added: 0.2.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads the plan that C(_node_plan) stored, and the variables of the C(npu_driver) role.
author: npuops.ascend contributors (@npuops)
options: {}
"""

EXAMPLES = r"""
- name: Renew the node's copy of the driver's package, and its checksums
  npuops.ascend._driver_copies:
"""

RETURN = ""
