#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: kae_info
short_description: List a node's KAE engines, their VFs and their QoS
version_added: 0.1.0
description:
  - A node with no engine gives an empty list. Engines are missing from the bus without their licence.
author: npuops.ascend contributors (@npuops)
extends_documentation_fragment: npuops.ascend.attributes.read_only
options:
  read_qos:
    description: Read each function's value, which takes up to 2 s for each VF of a card.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: List the engines
  npuops.ascend.kae_info:
  become: true
  register: kae
"""

RETURN = r"""
engines:
  description:
    - One entry for each PF, with C(address), C(engine), C(revision), C(driver), C(uacce), C(qos), C(qos_trouble),
      C(parameters), C(total_vfs) and C(vfs).
    - Each of C(vfs) has the first seven. C(qos) is null where it cannot be read, and C(qos_trouble) says why.
  type: list
  elements: dict
  returned: success
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.module import exit_with_result
from ..module_utils._kae import kae_devices, qos


def _listing(read_qos: bool) -> dict[str, Any]:
    functions = kae_devices.scan()
    readings = qos.read_all(functions if read_qos else [])

    def entry(function: kae_devices.KaeFunction) -> dict[str, Any]:
        reading = readings.get(function.address, qos.QosReading(None, "not read"))
        facts = {key: getattr(function, key) for key in ("address", "engine", "driver", "uacce")}
        return {**facts, "revision": hex(function.revision), "qos": reading.value, "qos_trouble": reading.error}

    engines = [
        {
            **entry(pf),
            "parameters": kae_devices.parameters(pf.engine),
            "total_vfs": kae_devices.count(pf, "sriov_totalvfs"),
            "vfs": [entry(vf) for vf in functions if vf.is_vf and vf.pf == pf.address],
        }
        for pf in functions
        if not pf.is_vf
    ]
    return {"engines": engines}


def main() -> None:
    module = AnsibleModule(argument_spec={"read_qos": {"type": "bool", "default": True}}, supports_check_mode=True)
    exit_with_result(module, lambda: _listing(module.params["read_qos"]))


if __name__ == "__main__":
    main()
