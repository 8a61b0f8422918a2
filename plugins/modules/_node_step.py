#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_step
short_description: Internal; run this collection's operations on a node
version_added: 0.1.0
description:
  - Private to the collection. Its options and results change without notice.
author: npuops.ascend contributors (@npuops)
options:
  requests:
    description: The operations to run and their arguments, as JSON.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Use the roles, which call this module
  ansible.builtin.import_role:
    name: npuops.ascend.npu_driver
"""

RETURN = r"""
replies:
  description: Each operation's result or error, as JSON.
  type: str
  returned: success
"""

import json

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base import wire
from ..module_utils._base.module import exit_with_result
from ..module_utils._base.operation import Request
from ..module_utils._node.operations import perform


def main() -> None:
    module = AnsibleModule(
        argument_spec={"requests": {"type": "str", "required": True}},
        supports_check_mode=True,
        # The arguments may hold containerd's config, with its registry passwords.
        no_log=True,
    )
    requests = [Request(**entry) for entry in json.loads(module.params["requests"])]
    # As one text, since Ansible would otherwise copy and tag each of its many values.
    exit_with_result(module, lambda: {"replies": json.dumps(wire.dump(perform(requests, module.check_mode)))})


if __name__ == "__main__":
    main()
