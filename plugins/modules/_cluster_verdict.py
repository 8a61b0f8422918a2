#!/usr/bin/python
# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _cluster_verdict
short_description: Internal; fail if a part of the cluster's set-up was refused
version_added: 0.2.0
description:
  - Private to the collection. Its options and results change without notice.
  - It reads the errors that the earlier tasks of the C(npu_cluster) role stored.
author: npuops.ascend contributors (@npuops)
options: {}
"""

EXAMPLES = r"""
- name: Fail if a part of the cluster's set-up was refused
  npuops.ascend._cluster_verdict:
"""

RETURN = ""
