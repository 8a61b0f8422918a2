#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _fleet_report
short_description: Internal; check the cluster and write the report
version_added: 0.2.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads the variables of the C(npu_verify) role.
author: npuops.ascend contributors (@npuops)
options:
  kubeconfig_optional:
    description: Without a kubeconfig, leave the cluster alone and fail no node for that.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Check the cluster and write the report
  npuops.ascend._fleet_report:
"""

RETURN = ""
