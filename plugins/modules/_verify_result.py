#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _verify_result
short_description: Internal; return a host's entry of the report
version_added: 0.3.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads what the earlier tasks stored.
author: npuops.ascend contributors (@npuops)
options: {}
"""

EXAMPLES = r"""
- name: Return a host's entry of the report
  npuops.ascend._verify_result:
"""

RETURN = ""
