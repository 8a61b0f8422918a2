# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils._ansible.action import Action, documented_options
from ..plugin_utils._core.host import Host
from ..plugin_utils._data import Json
from ..plugin_utils._kube.objects import Objects, connect
from ..plugin_utils._roles.cluster import runtime_class


class ActionModule(Action):
    OPTIONS = documented_options("runtime_class")

    def perform(self, host: Host, options: Json) -> Json:
        name, present = options["name"], options["state"] == "present"
        objects = Objects(host, connect(host, options))
        return runtime_class.converge(objects, name, options["handler"] or name, present, options["replace"])
