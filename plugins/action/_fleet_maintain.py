# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils._ansible.action import PlaybookAction, documented_options
from ..plugin_utils._core.host import Host
from ..plugin_utils._data import Json
from ..plugin_utils._playbooks.maintain import maintain_plan, maintain_turn

PHASES = {
    "survey": maintain_plan.survey,
    "plan": maintain_plan.plan,
    "prepare": maintain_plan.prepare,
    "order": maintain_plan.record_and_order,
    "round": maintain_turn.take_round,
    "summary": maintain_turn.summary,
}


class ActionModule(PlaybookAction):
    OPTIONS = documented_options("_fleet_maintain")

    def perform(self, host: Host, options: Json) -> Json:
        return PHASES[options["phase"]](host)
