# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils._ansible.action import PlaybookAction, documented_options
from ..plugin_utils._core.host import Host
from ..plugin_utils._data import Json
from ..plugin_utils._playbooks.upgrade import upgrade_plan, upgrade_turn
from ..plugin_utils._rollout import order
from ..plugin_utils._rollout.versions import preparation

PHASES = {
    "survey": upgrade_plan.survey,
    "plan": upgrade_plan.plan,
    "stage": preparation.stage,
    "order": order.playbook_batches,
    "round": upgrade_turn.take_round,
    "summary": upgrade_turn.summary,
}


class ActionModule(PlaybookAction):
    OPTIONS = documented_options("_fleet_upgrade")

    def perform(self, host: Host, options: Json) -> Json:
        return PHASES[options["phase"]](host)
