#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: device_pods_info
short_description: Find the Pods that hold a node's device
version_added: 0.1.0
description:
  - Reads the annotations of that node's Pods. C(huawei.com/AscendReal) wins; without it any other annotation counts,
    but no copy of a manifest.
  - If the task's host is that node, the kubelet's checkpoint and the processes on the chips are read too, and the
    answer comes even while the API server is down. That needs C(become).
author: npuops.ascend contributors (@npuops)
extends_documentation_fragment: [npuops.ascend.attributes.read_only, npuops.ascend.cluster]
options:
  node:
    description: The Node's name or address.
    type: str
    required: true
  device:
    description:
      - V(Ascend910-3), V(npu-0), V(nvidia0), a physical id, or V(/dev/davinci3). By default, all of the node's.
      - On the node itself also the PCI address of a chip or a KAE VF, V(CARD:CHIP) as npu-smi shows them, or V(unhealthy).
    type: str
"""

EXAMPLES = r"""
- name: Find the Pods on this host's unhealthy chips
  npuops.ascend.device_pods_info:
    node: "{{ inventory_hostname }}"
    device: unhealthy
  become: true
  register: found
"""

RETURN = r"""
pods:
  description:
    - Each has C(namespace), C(name), C(uid), C(owner) (such as V(Deployment/web), or null), C(devices), C(source) and C(sure).
    - C(source) is an annotation's key, V(ResourceClaim), V(checkpoint) or V(processes). C(sure) is false if it can be wrong, or sources disagree.
  type: list
  elements: dict
  returned: success
chips:
  description: The chips that were meant, each with its C(holders); empty if the node was not asked.
  type: list
  elements: dict
  returned: success
containers:
  description: The containers outside Kubernetes that hold the device, each with its C(name), C(id), C(devices) and C(privileged).
  type: list
  elements: dict
  returned: success
  version_added: 0.2.0
bad_chips:
  description:
    - Those of them that npu-smi finds unhealthy or the device plugin withholds.
    - Each has C(device), C(serial), C(bus_id), C(faults), C(withheld), C(isolated), C(remedy), C(fix) and its C(pods).
  type: list
  elements: dict
  returned: success
  version_added: 0.2.0
unidentified:
  description: The Pods that hold a chip which no source names.
  type: list
  elements: str
  returned: success
notes:
  description: What limits the answer, such as a source that is silent or disagrees.
  type: list
  elements: str
  returned: success
"""
