#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _driver_bundle
short_description: Internal; pack a driver for the precompiled mode
version_added: 0.2.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads the variables of the C(bundle) playbook, and C(ascend_packages_dir).
author: npuops.ascend contributors (@npuops)
options: {}
"""

EXAMPLES = r"""
- name: Pack a driver for the precompiled mode
  npuops.ascend._driver_bundle:
"""

RETURN = ""
