# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
requirements:
  - kubernetes >= 37.0.3, < 38, on the bastion
notes:
  - The cluster is reached from the bastion, whichever host the task is for.
options:
  kubeconfig:
    description: The kubeconfig on the bastion. By default E(KUBECONFIG), then E(K8S_AUTH_HOST) with its fellows, then C(~/.kube/config).
    type: path
  context:
    description: The context to use. By default, the current one.
    type: str
"""
