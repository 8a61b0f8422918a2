# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils._ansible.action import PlaybookAction
from ..plugin_utils._chips.lookup import node_query
from ..plugin_utils._core.host import Host
from ..plugin_utils._data import Json


class ActionModule(PlaybookAction):
    def perform(self, host: Host, options: Json) -> None:
        node_query.ask_and_keep(host)
