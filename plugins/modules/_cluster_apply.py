#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _cluster_apply
short_description: Internal; apply one part of the cluster's set-up
version_added: 0.3.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads the variables of the C(npu_cluster) role.
author: npuops.ascend contributors (@npuops)
options:
  part:
    description: The name of a part, as the role's plan returns it.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Deploy the device plugin
  npuops.ascend._cluster_apply:
    part: device_plugin
"""

RETURN = ""
