"""A Host with no Ansible and no node behind it, for testing the bastion's decisions."""

import json

from ansible_collections.npuops.ascend.plugins.module_utils._base import wire
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._base.operation import Reply, invoke
from ansible_collections.npuops.ascend.plugins.module_utils._chips.held_sharing import (
    PutBack,
    drop_unused_hold,
    hold_sharing,
    put_sharing_back,
)
from ansible_collections.npuops.ascend.plugins.module_utils._chips.sharing import SharingState, read_sharing
from ansible_collections.npuops.ascend.plugins.module_utils._network.ports import Network, read_network
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.chip_start import is_booting
from ansible_collections.npuops.ascend.plugins.plugin_utils._core.host import Host
from ansible_collections.npuops.ascend.plugins.plugin_utils._core.store import RunStore
from ansible_collections.npuops.ascend.plugins.plugin_utils._settings.settings import Settings

from support.inspections import NODE

NOT_SHARED = {
    read_sharing: SharingState(NODE.identity),
    hold_sharing: [],
    drop_unused_hold: None,
    put_sharing_back: PutBack(),
}


class MemoryHost(Host):
    """`node` has each operation's answer: a value, an error, or a function of its arguments. All travel as JSON."""

    def __init__(self, folder, node=None, name="npu-1", groups=("ascend_nodes",), tags=None, **variables):
        self.name = self.target = name
        # Unless a test says otherwise, its chips are up and have no addresses.
        self.node = (
            {is_booting: False, read_network: Network(NODE.identity, NODE.family, [])} | NOT_SHARED | (node or {})
        )
        self.groups = groups
        self.tags = tags
        self.variables = variables
        self.store = RunStore(folder / "run")
        self.settings = Settings(self.variable)
        self.check_mode = self.changed = False
        self.play_name = "play"
        self.hosts = [name]
        # The hosts that Ansible has left out of its list of the batch.
        self.unlisted = []
        # The variables of the inventory's other hosts.
        self.others = {}
        self.trips, self.warnings, self.diffs, self.uploads = [], [], [], []
        self.reboots = 0

    def exchange(self, calls):
        self.trips.append([entry.function.__name__ for entry in calls if entry.function is not is_booting])
        return [self._reply(entry) for entry in calls]

    def _reply(self, entry):
        answer, arguments = self.node[entry.function], json.loads(json.dumps(entry.request.arguments))
        try:
            if isinstance(answer, Exception):
                raise answer
            if answer is entry.function:
                return Reply(json.loads(json.dumps(invoke(answer, arguments))))
            return Reply(json.loads(json.dumps(wire.dump(answer(**entry.arguments) if callable(answer) else answer))))
        except AscendError as error:
            return Reply(problem=error.as_problem())

    def variable(self, name):
        return self.name if name == "inventory_hostname" else self.variables.get(name)

    def variable_names(self):
        return list(self.variables)

    def inventory_values(self, host, names):
        return {name: self.others.get(host, self.variables).get(name) for name in names}

    def aliases_of(self, host):
        return []

    def group(self, name):
        return (
            [*self.others, *(host for host in self.hosts if host not in self.others)]
            if name in ("all", *self.groups)
            else []
        )

    def is_in(self, group):
        return group in self.groups

    def play_hosts(self):
        return self.hosts

    reached_hosts = play_hosts

    def batch(self):
        return [name for name in self.hosts if name not in self.unlisted]

    def runs_tag(self, tag):
        return self.tags is None or tag in self.tags

    def environment(self):
        return {"KUBECONFIG": ""}

    def add_cli_options(self, value):
        return value

    def warn(self, message):
        self.warnings.append(message)

    def say(self, message):
        pass

    def show_change(self, what, before, after):
        self.changed = True
        self.diffs.append((what, before, after))

    def upload_folder(self):
        return "/uploads"

    def upload(self, local, remote):
        self.uploads.append(local)

    def touch(self, path, if_it_has):
        return True

    def in_background(self, work):
        pass

    def reboot(self, waits=True):
        self.reboots += 1
