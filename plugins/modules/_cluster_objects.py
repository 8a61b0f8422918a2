#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _cluster_objects
short_description: Internal; apply the objects that a node's role needs in the cluster
version_added: 0.2.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads the variables of those roles.
author: npuops.ascend contributors (@npuops)
options:
  roles:
    description: The roles. By default, those that the run's tags select.
    type: list
    elements: str
    default: []
  kubeconfig_optional:
    description: Without a kubeconfig, leave the cluster alone and fail no node for that.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Apply the objects that a node's role needs in the cluster
  npuops.ascend._cluster_objects:
"""

RETURN = ""
