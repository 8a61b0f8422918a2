# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils._ansible.action import Action, documented_options
from ..plugin_utils._core.host import Host
from ..plugin_utils._data import Json
from ..plugin_utils._playbooks.maintain import plan, rollout

PHASES = {
    "survey": plan.survey,
    "plan": plan.plan,
    "tidy": plan.tidy,
    "order": plan.note_the_due,
    "begin": rollout.begin,
    "look_again": rollout.look_again,
    "finish": rollout.finish,
    "summary": rollout.summary,
}


class ActionModule(Action):
    OPTIONS = documented_options("_fleet_maintain")

    def perform(self, host: Host, options: Json) -> Json:
        if options["phase"] == "fail":
            return rollout.fail(host, options["task"])
        return PHASES[options["phase"]](host)
