#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: docker_runtime
short_description: Register a runtime with Docker, and change nothing else
version_added: 0.2.0
description:
  - It edits only its own keys of the C(daemon.json) that the running dockerd reads, and reloads Docker. It never restarts it, so containers run on.
  - Afterwards C(docker info) shows the runtime. Otherwise the file is as it was, and the error says why.
author: npuops.ascend contributors (@npuops)
extends_documentation_fragment: npuops.ascend.attributes
options:
  name:
    description: The runtime's name, as in C(docker run --runtime).
    type: str
    default: ascend
  binary:
    description: The OCI runtime.
    type: str
    default: /usr/local/Ascend/Ascend-Docker-Runtime/ascend-docker-runtime
  state:
    description:
      - V(absent) gives back the original bytes if nobody has edited the file since, and otherwise removes only what
        this module added. It refuses while a container runs under the runtime. A runtime that someone else added stays.
    type: str
    choices: [present, absent]
    default: present
  default:
    description:
      - Make it Docker's default for new containers. Any image that sets E(ASCEND_VISIBLE_DEVICES) then reaches the chips.
      - V(false) takes back only a default that this module set.
    type: bool
    default: false
  force_reload:
    description: Reload even if that would also load someone else's pending change.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Register the ascend runtime
  npuops.ascend.docker_runtime:
  become: true
"""

RETURN = r"""
path:
  description: Docker's config file.
  type: str
  returned: success
reloaded:
  description: Whether Docker was reloaded or, in check mode, would be.
  type: bool
  returned: success
"""
