#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: npu_facts
short_description: Give a node's Ascend chips and versions as facts
version_added: 0.2.0
description:
  - Sets C(ansible_facts.npu), for conditions and C(group_by) in your own plays. It needs C(become).
  - It also works on a host with no chip or no driver. What is not known is null.
  - It does not give the addresses of the chips' ports. M(npuops.ascend.npu_network) returns those, also in check mode.
author: npuops.ascend contributors (@npuops)
extends_documentation_fragment: npuops.ascend.attributes.read_only
options:
  timeout:
    description: Seconds after which npu-smi counts as hung.
    type: float
    default: 60
"""

EXAMPLES = r"""
- name: Read the chips and versions
  npuops.ascend.npu_facts:
  become: true

- name: Group the hosts by their chips
  ansible.builtin.group_by:
    key: "npu_{{ ansible_facts.npu.family or 'none' }}"
"""

RETURN = r"""
ansible_facts:
  description: The facts.
  type: dict
  returned: success
  contains:
    npu:
      description:
        - C(family) (such as V(910b)) and C(chip_count) come from the bus, and need no driver.
        - C(chips) has the keys that M(npuops.ascend.npu_info) returns. It is empty if npu-smi gave no answer, and C(smi_error) then says why.
        - Each chip also has C(serial), the serial number of its card. Its C(physical_id) is filled in for every family.
        - Each chip has C(vnpus), with the C(id), C(template), C(group) and C(in_use) of each slice, and C(device_share). Each is null if it is not known.
        - The rest are C(driver_mode), C(driver_version), C(driver_loaded), C(firmware_version), C(runtime_version) and C(containerd_version).
      type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.module import exit_with_result
from ..module_utils._node.facts import gather


def main() -> None:
    module = AnsibleModule(argument_spec={"timeout": {"type": "float", "default": 60}}, supports_check_mode=True)
    if module.params["timeout"] <= 0:
        module.fail_json(msg="timeout must be more than 0 seconds.")
    exit_with_result(module, lambda: {"ansible_facts": {"ansible_npu": gather(module.params["timeout"])}})


if __name__ == "__main__":
    main()
