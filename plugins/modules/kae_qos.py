#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: kae_qos
short_description: Set the QoS of KAE functions, and read it back
version_added: 0.1.0
description:
  - Writes each value through the function's own PF, and reads it back from the function's own C(alg_qos).
  - Nothing is written unless every entry is valid.
  - A VF on vfio-pci cannot be read on the host. It is set each time, and is never reported as verified.
  - Values last until the next boot. The C(kae) role restores them.
author: npuops.ascend contributors (@npuops)
extends_documentation_fragment: npuops.ascend.attributes
options:
  device:
    description: The PCI address of a PF or VF. Upper case and a missing domain are fine.
    type: str
  qos:
    description: Thousandths of the engine's rate, from 1 to 1000.
    type: raw
  devices:
    description: Many functions, in place of O(device).
    type: list
    elements: dict
    suboptions:
      device:
        description: The PCI address.
        type: str
        required: true
      qos:
        description: Its value. By default O(qos).
        type: raw
  timeout:
    description: Seconds for which a read or write is tried again while the engine is busy.
    type: float
    default: 10
"""

EXAMPLES = r"""
- name: Give one VF half of the engine
  npuops.ascend.kae_qos:
    device: "0000:3a:00.1"
    qos: 500
  become: true

- name: Set several
  npuops.ascend.kae_qos:
    devices:
      - {device: "3a:00.1", qos: 700}
      - {device: "3a:00.2", qos: 300}
  become: true
"""

RETURN = r"""
devices:
  description: Each has C(device), C(engine), C(pf), C(qos), C(before) (null if not known), C(changed), C(readable) and C(verified).
  type: list
  elements: dict
  returned: success
verified:
  description: Whether every function was read to have its value.
  type: bool
  returned: success
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.module import exit_with_result
from ..module_utils._kae import qos


def main() -> None:
    entry = {"device": {"type": "str", "required": True}, "qos": {"type": "raw"}}
    module = AnsibleModule(
        argument_spec={
            "device": {"type": "str"},
            "qos": {"type": "raw"},
            "devices": {"type": "list", "elements": "dict", "options": entry},
            "timeout": {"type": "float", "default": 10},
        },
        mutually_exclusive=[["device", "devices"]],
        required_one_of=[["device", "devices"]],
        required_by={"device": ["qos"]},
        supports_check_mode=True,
    )
    options = module.params

    def converge() -> dict[str, Any]:
        listed = [options] if options["devices"] is None else options["devices"]
        entries = [(given["device"], options["qos"] if given["qos"] is None else given["qos"]) for given in listed]
        results = qos.converge(qos.resolve(entries), module.check_mode, options["timeout"])
        for result in results:
            if not result.readable:
                module.warn(
                    f"{result.device} is not readable on the host, as on vfio-pci, so its value is not verified."
                )
        return {
            "changed": any(result.changed for result in results),
            "devices": results,
            "verified": all(result.verified for result in results),
            "diff": {
                "before": "".join(f"{result.device} {result.before or 'not known'}\n" for result in results),
                "after": "".join(f"{result.device} {result.qos}\n" for result in results),
            },
        }

    exit_with_result(module, converge)


if __name__ == "__main__":
    main()
