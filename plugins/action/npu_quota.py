# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils._ansible.action import Action, documented_options
from ..plugin_utils._core.host import Host
from ..plugin_utils._data import Json
from ..plugin_utils._kube.objects import Objects, connect
from ..plugin_utils._roles.cluster import quota


class ActionModule(Action):
    OPTIONS = documented_options("npu_quota")

    def perform(self, host: Host, options: Json) -> Json:
        present = options["state"] == "present"
        wanted = quota.parse(options["namespace"], options["requests"], counted=present)
        return quota.converge_one(Objects(host, connect(host, options)), wanted, present, options["prunable"])
