#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: npu_reset
short_description: Reset a chip, if all that go down with it are idle
version_added: 0.2.0
description:
  - It works out which chips go down together. On an A3 and on the usual 910B server that is all of them, and on a 310P Duo both of the card.
  - It refuses if a process, a container or a Pod uses one of them, or if that is not known. It never says yes when npu-smi asks
    for a wider reset than that.
  - It fails unless sysfs or the vendor's log shows that the reset has happened. A reset that the driver refuses is tried five times.
  - It waits for the chips to answer, and gives them their settings from C(/etc/hccn.conf) again.
  - Each run resets, so it always reports a change. It does not cordon the node, evict, or remember; the C(repair) playbook does.
author: npuops.ascend contributors (@npuops)
extends_documentation_fragment: npuops.ascend.attributes.acts_each_time
options:
  device:
    description: The chip, as a physical id, V(Ascend910-3), V(/dev/davinci3), a PCI address, or V(CARD:CHIP) as npu-smi shows them.
    type: str
    required: true
  timeout:
    description: Seconds to wait for the chips to answer after npu-smi has returned.
    type: int
    default: 600
"""

EXAMPLES = r"""
- name: See which chips a reset of chip 3 would take down
  npuops.ascend.npu_reset:
    device: "3"
  check_mode: true
  become: true
  register: planned
"""

RETURN = r"""
chips:
  description: The physical ids of the chips that were reset, or in check mode of all that may be.
  type: list
  elements: int
  returned: success
scope:
  description: How far the reset was planned to reach, which is V(chip), V(card) or V(node).
  type: str
  returned: success
"""
