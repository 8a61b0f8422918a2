# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils._ansible.action import PlaybookAction, documented_options
from ..plugin_utils._core.host import Host
from ..plugin_utils._data import Json
from ..plugin_utils._rollout import rounds, user_tasks


class ActionModule(PlaybookAction):
    OPTIONS = documented_options("_user_tasks")

    def perform(self, host: Host, options: Json) -> Json:
        if options["phase"] == "find":
            return {"task_files": user_tasks.checked_files(host)}
        if options["phase"] == "confirm":
            return rounds.confirm_drained(host)
        user_tasks.record_failure(host, options["task"])
        return {}
