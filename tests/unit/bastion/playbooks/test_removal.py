"""remove takes back only what we put on a Node and in a node's folders."""

import os

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._runtime import plugin_folders
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.client import Cluster
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.node_list import Nodes
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.objects import Objects
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks import removal
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster import vendor_labels
from support.kube_objects import node
from support.memory_cluster import MemoryCluster
from support.temporary_root import TemporaryRoot, write


def test_without_a_limit_no_node_is_even_asked(make_host):
    host = make_host()
    with pytest.raises(AscendError, match="--limit"):
        removal.remove(host)
    assert host.trips == []


def test_a_vendors_label_gets_its_earlier_value_unless_someone_else_has_set_it(make_host, monkeypatch):
    member = MemoryCluster(monkeypatch).put("nodes", node(labels={"same": "ours", "replaced": "theirs"}))
    nodes, wanted = Nodes(Cluster()), dict.fromkeys(("same", "replaced", "new", "changed"), "ours")
    vendor_labels.put(Objects(make_host(), Cluster()), nodes, nodes.by_name["npu-1"], wanted)
    assert member["metadata"]["labels"] == wanted
    member["metadata"]["labels"]["changed"] = "theirs"
    assert vendor_labels.to_restore(member) == {"replaced": "theirs", "new": None}


def test_only_the_folders_that_our_plugin_made_are_deleted(monkeypatch, tmp_path):
    TemporaryRoot(monkeypatch, tmp_path)
    write("/var/log/lingqu/theirs.log")
    once_absent = plugin_folders.absent()
    for folder in plugin_folders.FOLDERS:
        write(f"{folder}/ours.log")
    write("/var/log/mindx-dl/noded/theirs.log")
    plugin_folders.remove(once_absent)
    assert (os.path.exists("/user"), os.listdir("/var/log/mindx-dl")) == (False, ["noded"])
    assert os.path.exists("/var/log/lingqu/theirs.log")
