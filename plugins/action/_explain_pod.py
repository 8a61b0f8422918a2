# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils._ansible.action import PlaybookAction, documented_options
from ..plugin_utils._core.host import Host
from ..plugin_utils._data import Json
from ..plugin_utils._playbooks.explain import explain


class ActionModule(PlaybookAction):
    OPTIONS = documented_options("_explain_pod")

    def perform(self, host: Host, options: Json) -> Json:
        return explain.locate(host) if options["phase"] == "locate" else explain.conclude(host)
