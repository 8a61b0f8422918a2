#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: npu_verify
short_description: Check a node's chips, driver, runtime and containerd handler
version_added: 0.1.0
description:
  - Makes every check that needs no cluster. The role of the same name adds those that do, with the probe Pod.
  - A failed check does not fail the task; look at RV(status).
author: npuops.ascend contributors (@npuops)
extends_documentation_fragment: npuops.ascend.attributes.read_only
options:
  handler:
    description: The containerd handler that should run ascend-docker-runtime.
    type: str
    default: ascend
  driver_mode:
    description: The mode that the driver should be in. V(auto) accepts any.
    type: str
    choices: [auto, preinstalled, os_managed, precompiled]
    default: auto
  driver_version:
    description: The exact version that the driver should have.
    type: str
  driver_min_version:
    description: The oldest driver that passes.
    type: str
    default: "23.0"
  firmware_version:
    description: The firmware that every card should run.
    type: str
  mcu_version:
    description: The firmware that every card's MCU should run.
    type: str
    version_added: 0.3.0
  runtime_version:
    description: The version that ascend-docker-runtime should have.
    type: str
  chips:
    description: How many chips the PCI bus should have. By default, as many as C(site) has ever seen on this node.
    type: int
  timeout:
    description: Seconds after which npu-smi counts as hung.
    type: float
    default: 60
  network:
    description: Compare the chips' addresses and links with C(/etc/hccn.conf).
    type: bool
    default: true
    version_added: 0.2.0
  engine:
    description: The container engine that should serve the runtime. V(auto) is the kubelet's or, without a cluster, Docker if it is installed.
    type: str
    choices: [auto, containerd, docker, none]
    default: auto
    version_added: 0.2.0
  kubernetes:
    description: Whether the host belongs to a cluster.
    type: bool
    default: true
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: Insist on a healthy node
  npuops.ascend.npu_verify:
    driver_version: 25.2.0
    chips: 8
  become: true
  register: node
  failed_when: node.status != 'pass'
"""

RETURN = r"""
status:
  description: V(pass), V(fail) or V(unknown).
  type: str
  returned: success
checks:
  description: Each has C(id), C(status), C(detail) and C(fix). A status may also be V(warn) or V(skipped), which fail nothing.
  type: list
  elements: dict
  returned: success
chips:
  description: As M(npuops.ascend.npu_info) returns them; empty if npu-smi did not answer.
  type: list
  elements: dict
  returned: success
usage:
  description: What the node knows of who holds its chips, for the report. Its layout may change.
  type: dict
  returned: success
versions:
  description: C(driver), C(driver_mode), C(firmware), C(runtime), C(containerd) and C(kernel).
  type: dict
  returned: success
cards:
  description: Each card's C(npu_id), C(serial) and running C(firmware). A text is empty where npu-smi does not tell.
  type: list
  elements: dict
  returned: success
  version_added: 0.2.0
cann:
  description: The C(name) and CANN C(version) of each Pod or container that has the driver open, and a toolkit at its usual place.
  type: list
  elements: dict
  returned: success
  version_added: 0.3.0
node:
  description: What ties the host to its Node object and to a remembered probe, such as C(boot_id).
  type: dict
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.module import exit_with_result
from ..module_utils._node.verification import Expected, verify


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "handler": {"type": "str", "default": "ascend"},
            "driver_mode": {
                "type": "str",
                "choices": ["auto", "preinstalled", "os_managed", "precompiled"],
                "default": "auto",
            },
            "driver_version": {"type": "str"},
            "driver_min_version": {"type": "str", "default": "23.0"},
            "firmware_version": {"type": "str"},
            "mcu_version": {"type": "str"},
            "runtime_version": {"type": "str"},
            "chips": {"type": "int"},
            "timeout": {"type": "float", "default": 60},
            "network": {"type": "bool", "default": True},
            "engine": {"type": "str", "choices": ["auto", "containerd", "docker", "none"], "default": "auto"},
            "kubernetes": {"type": "bool", "default": True},
        },
        supports_check_mode=True,
    )
    options = dict(module.params)
    has_cluster = options.pop("kubernetes")
    exit_with_result(module, lambda: verify(Expected(has_cluster=has_cluster, **options)))


if __name__ == "__main__":
    main()
