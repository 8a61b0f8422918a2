#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _network_apply
short_description: Internal; set the chips' ports
version_added: 0.2.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads the variables of the C(npu_network) role.
author: npuops.ascend contributors (@npuops)
options: {}
"""

EXAMPLES = r"""
- name: Set the chips' ports
  npuops.ascend._network_apply:
"""

RETURN = ""
