# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils._ansible.action import Action, documented_options
from ..plugin_utils._core.host import Host
from ..plugin_utils._data import Json
from ..plugin_utils._results import final_summary


class ActionModule(Action):
    OPTIONS = documented_options("_show_summary")

    def perform(self, host: Host, options: Json) -> Json:
        return final_summary.show(host, options["playbook"], options["lines"], options["title"])
