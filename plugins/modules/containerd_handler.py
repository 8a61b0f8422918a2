#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: containerd_handler
short_description: Add a runtime handler to containerd, and change nothing else
version_added: 0.1.0
description:
  - Afterwards containerd's effective configuration differs by this handler alone, and the running daemon serves it.
    Otherwise the node is as it was, and the error says why.
  - The edit is made on the bastion and tried on a copy with the node's own containerd. Write, restart and rollback
    are one operation on the node, which outlives the SSH link.
  - In one run, one node restarts first, and no further node restarts once one has failed to.
author: npuops.ascend contributors (@npuops)
extends_documentation_fragment: npuops.ascend.attributes
requirements:
  - tomlkit, on the bastion
options:
  name:
    description: The handler's name, which a RuntimeClass refers to.
    type: str
    default: ascend
  binary:
    description: The OCI runtime that the handler runs.
    type: str
    default: /usr/local/Ascend/Ascend-Docker-Runtime/ascend-docker-runtime
  state:
    description:
      - V(absent) gives back the original bytes if nobody has edited the file since, and otherwise removes only what
        this module added. A handler that someone else added stays.
    type: str
    choices: [present, absent]
    default: present
  default:
    description:
      - Make it containerd's default. Any image that sets E(ASCEND_VISIBLE_DEVICES) then reaches the chips.
      - V(false) takes back only a default that this module set.
    type: bool
    default: false
  config:
    description: The config file. By default, that of the containerd which the kubelet uses.
    type: str
  containerd:
    description: containerd's binary. By default, that of the same daemon.
    type: str
  restart:
    description: Restart containerd if it does not yet serve the result. With V(false) no daemon is needed, as when baking an image.
    type: bool
    default: true
  force_restart:
    description: Restart even if that would also load someone else's pending change, or kill containers.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Register the ascend handler
  npuops.ascend.containerd_handler:
  become: true
  throttle: 10

- name: Bake it into an image
  npuops.ascend.containerd_handler:
    config: /etc/containerd/config.toml
    containerd: /usr/bin/containerd
    restart: false
"""

RETURN = r"""
path:
  description: The file that was edited, which may be an imported one or a template; the config file if none was.
  type: str
  returned: success
restarted:
  description: Whether containerd was restarted or, in check mode, would be.
  type: bool
  returned: success
taken_over:
  description: Whether the vendor's old installer has pointed the C(runc) handler at its runtime.
  type: bool
  returned: success
"""
