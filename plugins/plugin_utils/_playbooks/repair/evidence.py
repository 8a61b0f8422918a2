"""Write one archive for the vendor's support, from whichever of the node and the API server answers."""

from __future__ import annotations

import io
import json
import os
import re
import tarfile
import time
from dataclasses import dataclass, field

from ....module_utils._base.errors import AscendError, short_list
from ....module_utils._node import evidence as node_evidence
from ..._chips.lookup import answer_lines, device_pods, node_query
from ..._chips.lookup.device_pods import ClusterFacts
from ..._chips.lookup.node_query import NodeReply
from ..._core.host import Host
from ..._data import Json, printable
from ..._kube.objects import connect
from ..._results import publishing
from ..._rollout.node_errors import NODE_ERRORS, describe
from . import cluster_evidence, evidence_file
from .target_node import TARGET_NODE

# Kept free for the list of what is missing.
INDEX_BYTES = 32 << 10


@dataclass
class Archive:
    free_bytes: int
    members: dict[str, bytes] = field(default_factory=dict)
    # Why each could not be had.
    missing: dict[str, str] = field(default_factory=dict)

    def add(self, name: str, content: bytes) -> None:
        if len(content) > self.free_bytes:
            self.missing[name] = "It is over the size limit."
        else:
            self.members[name], self.free_bytes = content, self.free_bytes - len(content)

    def packed(self, folder: str, about: Json) -> bytes:
        index = json.dumps(publishing.stamp() | about | {"missing": self.missing}, indent=1).encode()
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            for name, content in {"index.json": index, **dict(sorted(self.members.items()))}.items():
                member = tarfile.TarInfo(f"{folder}/{name}")
                member.size, member.mtime = len(content), int(time.time())
                archive.addfile(member, io.BytesIO(content))
        return buffer.getvalue()


def _add_answer(archive: Archive, cluster_facts: ClusterFacts, reply: NodeReply) -> None:
    found = device_pods.answer(cluster_facts, reply, "")
    archive.add("summary.txt", "\n".join([*map(printable, answer_lines.of_node(found)), ""]).encode())
    archive.add("chips.json", json.dumps(found.data(), indent=1).encode())


def _add_cluster(host: Host, archive: Archive, cluster_facts: ClusterFacts) -> None:
    if cluster_facts.is_standalone:
        return
    if cluster_facts.node is None:
        archive.missing["cluster"] = cluster_facts.api_error.strip()
        return
    for name, read in cluster_evidence.parts(connect(host), cluster_facts).items():
        try:
            if (found := read()) is None:
                archive.missing[name] = "There is none."
            else:
                archive.add(name, json.dumps(found, indent=1).encode())
        except AscendError as error:
            archive.missing[name] = error.detail


def _add_node(host: Host, archive: Archive) -> None:
    with_vendors = host.settings.ascend_evidence_vendor_logs
    part = "node"
    try:
        gathered = host.run(node_evidence.gather, archive.free_bytes)
        archive.missing |= gathered.missing
        for name, text in gathered.texts.items():
            # A name from a node must not place a file outside the archive's folder.
            archive.add(name.replace("..", "_"), text.encode())
        part = "the vendor's collector"
        if with_vendors and gathered.smi_hangs:
            archive.missing[part] = "It would hang, as npu-smi does."
        elif with_vendors:
            host.say("running the vendor's collector, which takes minutes")
            limit = host.settings.ascend_evidence_vendor_max_mb << 20
            vendor_logs = host.run(node_evidence.vendor_logs, limit)
            # It has a limit of its own, and cannot be cut short.
            archive.free_bytes += limit
            archive.add(f"vendor/{os.path.basename(vendor_logs.name)}", vendor_logs.content)
    except NODE_ERRORS as error:
        archive.missing[part] = describe(error, with_impact=False)


def take(host: Host, cluster_facts: ClusterFacts, reply: NodeReply) -> Json:
    """Write the archive. Return its path, what it lacks, and as `trouble` why it is not in the report folder."""
    archive = Archive((host.settings.ascend_evidence_max_mb << 20) - INDEX_BYTES)
    if reply.facts and cluster_facts.node and not node_query.is_from(reply.facts, cluster_facts.node):
        reply = NodeReply(error="the host that was asked is another machine")
    _add_answer(archive, cluster_facts, reply)
    _add_cluster(host, archive, cluster_facts)
    if reply.facts:
        _add_node(host, archive)
    else:
        archive.missing["node"] = reply.error
    node = re.sub(r"[^\w.-]", "_", cluster_facts.name)
    name = f"evidence-{node}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
    saved = evidence_file.save(host, f"{name}.tar.gz", archive.packed(name, {"node": cluster_facts.name}))
    trouble = f"{saved.error.detail} {saved.error.fix}" if saved.error else ""
    return {"path": saved.path, "trouble": trouble, "files": sorted(archive.members), "missing": archive.missing}


def is_lost(archive_info: Json) -> bool:
    return bool(archive_info["trouble"]) and archive_info["path"] is None


def summary_lines(archive_info: Json) -> list[str]:
    if is_lost(archive_info):
        return [f"Evidence: it cannot be saved. {archive_info['trouble']}"]
    lines = [f"Evidence: {archive_info['path'] or 'none is written in check mode'}"]
    if archive_info["trouble"]:
        lines.append(f"That folder is temporary, so move the archive. {archive_info['trouble']}")
    if any(name.startswith("vendor/") for name in archive_info["files"]):
        lines.append("It has the output of the vendor's collector, which masks nothing: read that before you send it.")
    return lines


def gather(host: Host) -> Json:
    located = TARGET_NODE.require(host.store)
    reply = node_query.ask(host) if located.host else NodeReply(error="no host of the inventory is this node")
    archive_info = take(host, located.cluster_facts, reply)
    if is_lost(archive_info):
        raise AscendError("The evidence cannot be saved.", archive_info["trouble"])
    by_cause: dict[str, list[str]] = {}
    for name, cause in archive_info["missing"].items():
        by_cause.setdefault(" ".join(cause.split()), []).append(name)
    lacking = [f"Not in it - {short_list(names, 4)} - {cause}" for cause, names in by_cause.items()]
    return archive_info | {
        "node": located.cluster_facts.name,
        "summary": [printable(line) for line in (*summary_lines(archive_info), *lacking)],
    }
