#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _sharing_apply
short_description: Internal; split and share the chips
version_added: 0.3.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads the variables of the C(npu_sharing) role.
author: npuops.ascend contributors (@npuops)
options: {}
"""

EXAMPLES = r"""
- name: Split and share the chips
  npuops.ascend._sharing_apply:
"""

RETURN = ""
