# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils._ansible.action import PlaybookAction, documented_options, preload_kubernetes
from ..plugin_utils._core.host import Host
from ..plugin_utils._data import Json
from ..plugin_utils._playbooks.accept import plan, ports, summary, turn, verdict

PHASES = {
    "survey": plan.survey,
    "plan": plan.plan,
    "order": verdict.order,
    "begin_batch": turn.begin_batch,
    "start": turn.start,
    "advance": turn.advance,
    "plan_repeats": verdict.plan_repeats,
    "plan_bandwidth": ports.plan_bandwidth,
    "verify": turn.verify,
    "judge": verdict.judge,
    "finish": turn.finish,
    "order_again": verdict.order_again,
    "conclude": summary.conclude,
}
preload_kubernetes()


class ActionModule(PlaybookAction):
    OPTIONS = documented_options("_fleet_accept")

    def perform(self, host: Host, options: Json) -> Json:
        return PHASES[options["phase"]](host)
