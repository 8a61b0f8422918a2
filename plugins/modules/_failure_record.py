#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _failure_record
short_description: Internal; record a rescued failure for the report
version_added: 0.2.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads C(ansible_failed_result).
author: npuops.ascend contributors (@npuops)
options:
  cluster:
    description: The failure is the cluster's, and not this host's.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Record a rescued failure for the report
  npuops.ascend._failure_record:
"""

RETURN = ""
