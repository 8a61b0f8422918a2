# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils._ansible.action import PlaybookAction, documented_options
from ..plugin_utils._core.host import Host
from ..plugin_utils._data import Json
from ..plugin_utils._playbooks.repair import evidence, quarantine, repair, target_node

WORK = {"evidence": evidence.gather, "quarantine": quarantine.run, "repair": repair.run}


class ActionModule(PlaybookAction):
    OPTIONS = documented_options("_node_repair")

    def perform(self, host: Host, options: Json) -> Json:
        if options["phase"] == "locate":
            return target_node.locate(host, options["playbook"])
        return WORK[options["playbook"]](host)
