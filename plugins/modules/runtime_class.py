#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: runtime_class
short_description: Apply the RuntimeClass for Ascend Pods
version_added: 0.1.0
description:
  - A class that this module creates schedules only onto nodes labelled C(npuops.ascend/runtime=ready), which C(site) sets.
  - A class that someone else made is checked, and is neither altered nor deleted.
author: npuops.ascend contributors (@npuops)
extends_documentation_fragment: [npuops.ascend.attributes, npuops.ascend.cluster]
options:
  name:
    description: The class.
    type: str
    default: ascend
  handler:
    description: containerd's handler. By default, the class's name.
    type: str
  state:
    description: Whether the class should exist.
    type: str
    choices: [present, absent]
    default: present
  replace:
    description: A handler is immutable, so a class with another one is an error. This deletes that class and creates ours.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Apply the ascend class
  npuops.ascend.runtime_class:
  run_once: true
"""

RETURN = r"""
managed:
  description: False if the class is someone else's.
  type: bool
  returned: success
"""
