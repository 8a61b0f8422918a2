# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils import _handler
from ..plugin_utils._action import Action, documented_options
from ..plugin_utils._data import Json
from ..plugin_utils._handler_edit import Wanted
from ..plugin_utils._host import Host


class ActionModule(Action):
    OPTIONS = documented_options("containerd_handler")

    def perform(self, host: Host, options: Json) -> Json:
        wanted = Wanted(options["name"], options["binary"], options["default"], options["state"] == "present")
        method = _handler.Method(options["config"], options["containerd"], options["restart"], options["force_restart"])
        return _handler.converge(host, wanted, method)
