"""One archive for the vendor's support, from whichever of the node and the API server answers."""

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
    room: int
    members: dict[str, bytes] = field(default_factory=dict)
    # Why each could not be had.
    missing: dict[str, str] = field(default_factory=dict)

    def add(self, name: str, content: bytes) -> None:
        if len(content) > self.room:
            self.missing[name] = "It is over the size limit."
        else:
            self.members[name], self.room = content, self.room - len(content)

    def packed(self, folder: str, about: Json) -> bytes:
        index = json.dumps(publishing.stamp() | about | {"missing": self.missing}, indent=1).encode()
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            for name, content in {"index.json": index, **dict(sorted(self.members.items()))}.items():
                member = tarfile.TarInfo(f"{folder}/{name}")
                member.size, member.mtime = len(content), int(time.time())
                archive.addfile(member, io.BytesIO(content))
        return buffer.getvalue()


def _add_answer(archive: Archive, evidence: ClusterFacts, asked: NodeReply) -> None:
    found = device_pods.answer(evidence, asked, "")
    archive.add("summary.txt", "\n".join([*map(printable, answer_lines.of_node(found)), ""]).encode())
    archive.add("chips.json", json.dumps(found.data(), indent=1).encode())


def _add_cluster(host: Host, archive: Archive, evidence: ClusterFacts) -> None:
    if evidence.is_standalone:
        return
    if evidence.node is None:
        archive.missing["cluster"] = evidence.api_error.strip()
        return
    for name, read in cluster_evidence.parts(connect(host), evidence).items():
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
        gathered = host.run(node_evidence.gather, archive.room)
        archive.missing |= gathered.missing
        for name, text in gathered.texts.items():
            # A node's word must not place a file outside the archive's folder.
            archive.add(name.replace("..", "_"), text.encode())
        part = "the vendor's collector"
        if with_vendors and gathered.smi_hangs:
            archive.missing[part] = "It would hang, as npu-smi does."
        elif with_vendors:
            host.say("running the vendor's collector, which takes minutes")
            limit = host.settings.ascend_evidence_vendor_max_mb << 20
            theirs = host.run(node_evidence.vendors_logs, limit)
            # It has a limit of its own, and cannot be cut short.
            archive.room += limit
            archive.add(f"vendor/{os.path.basename(theirs.name)}", theirs.content)
    except NODE_ERRORS as error:
        archive.missing[part] = describe(error, with_impact=False)


def take(host: Host, evidence: ClusterFacts, asked: NodeReply) -> Json:
    """Write the archive. Return its path, what it lacks, and as `trouble` why it is not in the report folder."""
    archive = Archive((host.settings.ascend_evidence_max_mb << 20) - INDEX_BYTES)
    if asked.facts and evidence.node and not node_query.is_from(asked.facts, evidence.node):
        asked = NodeReply(error="the host that was asked is another machine")
    _add_answer(archive, evidence, asked)
    _add_cluster(host, archive, evidence)
    if asked.facts:
        _add_node(host, archive)
    else:
        archive.missing["node"] = asked.error
    node = re.sub(r"[^\w.-]", "_", evidence.name)
    name = f"evidence-{node}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
    saved = evidence_file.save(host, f"{name}.tar.gz", archive.packed(name, {"node": evidence.name}))
    trouble = f"{saved.error.detail} {saved.error.fix}" if saved.error else ""
    return {"path": saved.path, "trouble": trouble, "files": sorted(archive.members), "missing": archive.missing}


def is_lost(taken: Json) -> bool:
    return bool(taken["trouble"]) and taken["path"] is None


def lines(taken: Json) -> list[str]:
    if is_lost(taken):
        return [f"Evidence: it cannot be saved. {taken['trouble']}"]
    said = [f"Evidence: {taken['path'] or 'none is written in check mode'}"]
    if taken["trouble"]:
        said.append(f"That folder is temporary, so move the archive. {taken['trouble']}")
    if any(name.startswith("vendor/") for name in taken["files"]):
        said.append("It has the output of the vendor's collector, which masks nothing: read that before you send it.")
    return said


def gather(host: Host) -> Json:
    located = TARGET_NODE.require(host.store)
    asked = node_query.ask(host) if located.host else NodeReply(error="no host of the inventory is this node")
    taken = take(host, located.evidence, asked)
    if is_lost(taken):
        raise AscendError("The evidence cannot be saved.", taken["trouble"])
    by_cause: dict[str, list[str]] = {}
    for name, cause in taken["missing"].items():
        by_cause.setdefault(" ".join(cause.split()), []).append(name)
    lacking = [f"Not in it - {short_list(names, 4)} - {cause}" for cause, names in by_cause.items()]
    return taken | {"node": located.evidence.name, "summary": [printable(line) for line in (*lines(taken), *lacking)]}
