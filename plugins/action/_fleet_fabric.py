# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils._ansible.action import PlaybookAction, documented_options
from ..plugin_utils._core.host import Host
from ..plugin_utils._data import Json
from ..plugin_utils._fabric import bandwidth, rounds
from ..plugin_utils._playbooks.fabric import result

PHASES = {
    "read": rounds.begin,
    "plan_pings": rounds.plan,
    "ping": rounds.send,
    "find_idle": bandwidth.find_busy_chips,
    "plan_bandwidth": bandwidth.plan,
    "reset": bandwidth.reset,
    "conclude": result.conclude,
}
PHASES_OF_A_PASS = {"receive": bandwidth.receive, "send": bandwidth.send}


class ActionModule(PlaybookAction):
    OPTIONS = documented_options("_fleet_fabric")

    def perform(self, host: Host, options: Json) -> Json:
        if options["phase"] in PHASES_OF_A_PASS:
            return PHASES_OF_A_PASS[options["phase"]](host, options["pass"])
        return PHASES[options["phase"]](host)
