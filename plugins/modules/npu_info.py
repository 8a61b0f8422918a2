#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: npu_info
short_description: Read a node's Ascend chips and their processes
version_added: 0.1.0
description:
  - Runs C(npu-smi info) and reads its table by the header, so that layouts of all chip families work.
  - Fails, with the cause and the remedy, if npu-smi fails, hangs, prints no chips, or prints a row that cannot be read.
author: npuops.ascend contributors (@npuops)
extends_documentation_fragment: npuops.ascend.attributes.read_only
options:
  npu_smi:
    description: The path of npu-smi. By default it is looked for on PATH, in C(/usr/local), and in the driver's tree.
    type: path
  timeout:
    description: Seconds after which npu-smi counts as hung.
    type: float
    default: 60
"""

EXAMPLES = r"""
- name: Read the chips
  npuops.ascend.npu_info:
  become: true
  register: npu
"""

RETURN = r"""
driver_version:
  description: The running driver's version.
  type: str
  returned: success
chips:
  description: One entry for each chip. What is not known is null.
  type: list
  elements: dict
  returned: success
  contains:
    npu_id:
      description: The card, as C(npu-smi -i) takes it. A label, not an index.
      type: int
    chip_id:
      description: The chip on its card, as C(npu-smi -c) takes it.
      type: int
    logic_id:
      description: The chip's number among those that the caller can see.
      type: int
    physical_id:
      description: The N of C(/dev/davinciN) and of C(Ascend910-N). npu-smi tells it only on A3 and 950.
      type: int
    name:
      description: The chip's name.
      type: str
    health:
      description: V(OK), V(Warning), V(Alarm), V(Critical) or V(UNKNOWN).
      type: str
    bus_id:
      description: The PCI address. The two chips of a Duo card share one.
      type: str
    power_w:
      description: Power, in watts.
      type: float
    temperature_c:
      description: Temperature, in degrees Celsius.
      type: int
    aicore_percent:
      description: Use of the AI cores.
      type: int
    memory_used_mb:
      description: HBM in use or, on a chip without HBM, DDR.
      type: int
    memory_total_mb:
      description: The size of the same memory.
      type: int
lists_processes:
  description: False if npu-smi prints no table of processes, as on a 310B. An empty RV(processes) then does not mean that the chips are idle.
  type: bool
  returned: success
  version_added: 0.3.0
processes:
  description:
    - Each has C(npu_id), C(chip_id), C(pid), C(name) and C(memory_mb).
    - npu-smi lists at most 8 for each chip, and none on a vNPU, so an empty list does not prove a chip idle.
  type: list
  elements: dict
  returned: success
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base import wire
from ..module_utils._base.module import exit_with_result
from ..module_utils._system import lock
from ..module_utils._vendor.smi import NpuSmi


def main() -> None:
    module = AnsibleModule(
        argument_spec={"npu_smi": {"type": "path"}, "timeout": {"type": "float", "default": 60}},
        supports_check_mode=True,
    )
    if module.params["timeout"] <= 0:
        module.fail_json(msg="timeout must be more than 0 seconds.")

    @lock.querying()
    def read() -> dict[str, Any]:
        result: dict[str, Any] = wire.dump(NpuSmi(module.params["npu_smi"], module.params["timeout"]).read())
        for notice in result.pop("notices"):
            module.warn(f"npu-smi: {notice}")
        return result

    exit_with_result(module, read)


if __name__ == "__main__":
    main()
