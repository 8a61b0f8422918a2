#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _kae_apply
short_description: Internal; load the KAE modules, create VFs and set QoS
version_added: 0.2.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads the plan that C(_node_plan) stored, and the variables of the C(kae) role.
author: npuops.ascend contributors (@npuops)
options: {}
"""

EXAMPLES = r"""
- name: Load the KAE modules, create VFs and set QoS
  npuops.ascend._kae_apply:
"""

RETURN = ""
