"""The vendor's log archive has a size limit of its own."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._node import evidence as node_evidence
from ansible_collections.npuops.ascend.plugins.module_utils._node.evidence import VendorArchive
from ansible_collections.npuops.ascend.plugins.module_utils._node.gathering import Gathered
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.lookup.device_pods import ClusterFacts
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.lookup.node_query import NodeReply
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.repair import evidence
from support.memory_host import MemoryHost
from support.sick_chips import facts

SIZE = 3 << 20


def collector(most_bytes):
    if most_bytes < SIZE:
        raise AscendError("It is over the size limit.")
    return VendorArchive("logs.tar.gz", bytes(SIZE))


@pytest.mark.parametrize(
    ("limit", "is_kept"), [({"ascend_evidence_max_mb": 1}, True), ({"ascend_evidence_vendor_max_mb": 2}, False)]
)
def test_only_its_own_limit_drops_it(tmp_path, limit, is_kept):
    node = {node_evidence.gather: Gathered(), node_evidence.vendor_logs: collector}
    host = MemoryHost(tmp_path, node, ascend_evidence_vendor_logs=True, ascend_report_dir=str(tmp_path), **limit)
    taken = evidence.take(host, ClusterFacts.of_standalone("npu-1"), NodeReply(facts()))
    assert ("vendor/logs.tar.gz" in taken["files"], bool(taken["missing"])) == (is_kept, not is_kept)
