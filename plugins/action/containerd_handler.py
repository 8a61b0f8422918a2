# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..module_utils._engine.wanted import WantedHandler
from ..plugin_utils._ansible.action import Action, documented_options
from ..plugin_utils._core.host import Host
from ..plugin_utils._data import Json
from ..plugin_utils._engine.containerd import handler
from ..plugin_utils._results import outcome
from ..plugin_utils._results.outcome import CHANGE_FAILED


class ActionModule(Action):
    OPTIONS = documented_options("containerd_handler")

    def perform(self, host: Host, options: Json) -> Json:
        wanted = WantedHandler(options["name"], options["binary"], options["default"], options["state"] == "present")
        apply_options = handler.ApplyOptions(
            options["config"], options["containerd"], options["restart"], options["force_restart"]
        )
        with outcome.recording(host, CHANGE_FAILED):
            return handler.converge(host, wanted, apply_options)
