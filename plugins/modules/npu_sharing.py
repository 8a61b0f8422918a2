#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: npu_sharing
short_description: Split a node's chips into vNPUs, or set their device-share switch
version_added: 0.3.0
description:
  - It changes only what differs, reads it back, and has each boot restore it. An option that is left out changes nothing.
  - It refuses a plan that does not fit before it changes any chip. A card that is in use is not changed.
  - It refuses a node that a playbook has claimed, also in that playbook's before and after tasks. Use the role's variables there.
  - If the node is in a cluster and the bastion has a kubeconfig, it restarts the node's device plugin after a change of the slices.
author: npuops.ascend contributors (@npuops)
extends_documentation_fragment: npuops.ascend.attributes
options:
  vnpus:
    description: The static vNPUs. A chip that no entry names keeps its slices, unless this collection has made them.
    type: list
    elements: dict
    suboptions:
      templates:
        description: One template for each slice of a chip. An empty list makes the chip whole.
        type: list
        elements: str
        required: true
      chips:
        description: The chips' physical ids. Without it, the entry is for all chips that no other entry names.
        type: list
        elements: int
  device_share:
    description: Whether several containers may use one chip at once. This gives no isolation.
    type: bool
"""

EXAMPLES = r"""
- name: Split each 310P into two halves
  npuops.ascend.npu_sharing:
    vnpus:
      - templates: [vir04, vir04_3c]
  become: true
"""

RETURN = r"""
chips:
  description:
    - For each chip, its C(physical_id), its C(vnpus), and its C(device_share), which is null if it has no such switch.
    - Each vNPU has its C(id), C(template), C(group) and C(in_use).
  type: list
  elements: dict
  returned: success
deferred:
  description: The physical ids of the chips that differ, and were left alone because of running work.
  type: list
  elements: int
  returned: success
"""
