# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils._ansible.action import Action, documented_options
from ..plugin_utils._core.host import Host
from ..plugin_utils._data import Json
from ..plugin_utils._roles.sharing import tasks


class ActionModule(Action):
    OPTIONS = documented_options("npu_sharing")

    def perform(self, host: Host, options: Json) -> Json:
        return tasks.as_module(host, options)
