"""Why a Pod that has a node does not start or sees no device, and why one is never created. It makes no request itself."""

from __future__ import annotations

import re

from ....module_utils._base import commands
from ....module_utils._base.errors import short_list
from ....module_utils._chips.usage import Usage
from ..._chips.lookup.node_query import NodeReply
from ..._data import Json, dig
from ..._kube import daemon_set, resources
from . import pod_status
from .finding import Finding

RUNTIME_REFUSED = r"ascend-docker-runtime did not terminate successfully"
# What the runtime wrote as it failed comes after its exit status, at times with a date.
ITS_REASON = r"(?s)exit status \d+: *(?:\d{4}/\d\d/\d\d [\d:.]+ +)?(.*?)\s*(?:: unknown)?$"
HOOK_FAILED = r"(?s)error running (?:prestart |createRuntime )?hook.*?stderr: *(.*?)\s*(?:: unknown)?$"
# A hook that signs its message, such as nvidia-container-cli.
SIGNED = r"[a-z0-9]+(-[a-z0-9]+)+: "
# The device plugin's error when no Pod has an annotation from Volcano.
NO_VOLCANO_POD = "not get valid pod"
NO_IMAGE = ("ErrImageNeverPull", "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "RegistryUnavailable")
# How far from the Pod's failure a line of the runtime's log may be, and still be about it.
NEAR_SECONDS = 10
RUNTIME_FIXES = {
    r"invalid (single device parameter|device format)": "Take ASCEND_VISIBLE_DEVICES out of the Pod or its image: the device plugin sets it.",
    r"permission|owner not right|set[ug]id|soft link|symlink": f"Run {commands.VERIFY}, which names the path and its cure.",
    r"-8255": f"This runtime does not know the chip; a 950 needs 26.0 or later. Set npu_runtime_version and run {commands.SITE}.",
    r"dcmi|valid manager|failed to get /dev": f"The driver is not in order: run {commands.VERIFY}.",
    r"whiteList|subset|\.list|configuration directory": f"Run {commands.SITE}, which checks the mount list.",
}
ONE_SLICE = "Request 1, of a larger kind if it needs more."
RAISE_QUOTA = "Let a job of this namespace end, or raise the quota."


def _runtime_refusal(reason: str, where: str) -> Finding:
    reason = " ".join(reason.split())[:400]
    fix = next((fix for sign, fix in RUNTIME_FIXES.items() if re.search(sign, reason)), f"Run {commands.VERIFY}.")
    return Finding("runtime_refused", f"ascend-docker-runtime on {where} refused it: {reason.rstrip('.')}.", fix)


def _from_log(node: str, time: float, reply: NodeReply) -> Finding:
    """Take the runtime's reason from its log. That does not name the Pod, so its lines are chosen by time."""
    log = reply.facts.refusals if reply.facts else []
    closest = min((abs(entry.time - time) for entry in log), default=NEAR_SECONDS)
    if closest < NEAR_SECONDS:
        return _runtime_refusal(
            "; ".join(dict.fromkeys(entry.text for entry in log if abs(entry.time - time) == closest)), node
        )
    why = reply.error.rstrip(".") or "its log has nothing from that time"
    return Finding(
        "runtime_refused",
        f"ascend-docker-runtime on {node} refused it, and the reason is not known: {why}.",
        "Read /var/log/ascend-docker-runtime/runtime-run.log there.",
    )


def _is_our_hook(pod: Json, message: str, runtime_class: str) -> bool:
    """Tell whether the failed hook is ascend-docker-runtime's. containerd does not say whose it is."""
    is_under_runtime = resources.wants_chips(pod) or pod["spec"].get("runtimeClassName") == runtime_class
    return "ascend-docker" in message or (is_under_runtime and not re.match(SIGNED, message))


def _missing_image(pod: Json, events: list[Json]) -> Finding | None:
    images = {
        entry["name"]: entry["image"] for key in ("containers", "initContainers") for entry in pod["spec"].get(key, [])
    }
    for name, state in pod_status.waiting_containers(pod):
        if state["reason"] not in NO_IMAGE:
            continue
        # While the kubelet backs off, only an event has the registry's answer.
        pulls = (
            text for _time, text in pod_status.error_messages(pod, events) if text.startswith("Failed to pull image")
        )
        message = next((text for text in pulls if images[name] in text), state.get("message", ""))
        return Finding(
            "image",
            f"{pod['spec']['nodeName']} cannot get the image {images[name]} ({state['reason']}): {message[:600].rstrip('.')}.",
            "Correct the image's name, import the image on the node, or push it to a registry that the node can use.",
        )
    return None


def _not_from_volcano(pod: Json) -> Finding:
    scheduler = pod["spec"].get("schedulerName", "default-scheduler")
    cause = f"The device plugin on {pod['spec']['nodeName']} runs for Volcano, and serves only Pods whose chips Volcano has chosen."
    if scheduler == "volcano":
        return Finding(
            "scheduler",
            f"{cause} Volcano chose none for this Pod.",
            "Take any nodeName out of its template, and check that Volcano's scheduler has loaded the vendor's plugin volcano-npu.",
        )
    return Finding(
        "scheduler",
        f"{cause} This Pod has the scheduler {scheduler}, so every new try is rejected too.",
        "Create it with schedulerName: volcano. If the cluster has no Volcano, run the plugin with -volcanoType=false"
        " (ours: npu_cluster_device_plugin_volcano: false).",
    )


def not_starting(pod: Json, events: list[Json], reply: NodeReply, runtime_class: str) -> Finding | None:
    """Return why a scheduled Pod does not start, if we know the cause."""
    node, status = pod["spec"]["nodeName"], pod["status"]
    if status.get("reason") == "UnexpectedAdmissionError" and NO_VOLCANO_POD in status.get("message", ""):
        return _not_from_volcano(pod)
    if status.get("reason") == "UnexpectedAdmissionError" and "more than 1 virtual device" in status.get("message", ""):
        return Finding(
            "slices", "It requests several slices, and the device plugin gives a container only one.", ONE_SLICE
        )
    if status.get("reason", "").startswith(("UnexpectedAdmissionError", "OutOf")):
        return Finding(
            "kubelet_rejected",
            f"The kubelet on {node} rejected it after it was scheduled: {status.get('message', '')}",
            "Delete it and try again; if that repeats, see the device plugin's log.",
        )
    if image := _missing_image(pod, events):
        return image
    for time, text in pod_status.error_messages(pod, events):
        if handler := re.search(r'no runtime for \\?"([^"\\]+)\\?" is configured', text):
            fix = commands.RUN_SITE if handler[1] == runtime_class else ""
            return Finding("handler", f"containerd on {node} has no {handler[1]} handler.", fix)
        if missing := missing_class(text, runtime_class):
            return missing
        if (hook := re.search(HOOK_FAILED, text)) and _is_our_hook(pod, hook[1], runtime_class):
            return _runtime_refusal(hook[1], node)
        if RUNTIME_REFUSED in text:
            reason = re.search(ITS_REASON, text.partition(RUNTIME_REFUSED)[2])
            has_reason = reason and reason[1].strip(": ") not in ("", "unknown")
            return _runtime_refusal(reason[1], node) if reason and has_reason else _from_log(node, time, reply)
    return None


def missing_class(text: str, ours: str) -> Finding | None:
    if found := re.search(r'(?i)RuntimeClass(?:\.node\.k8s\.io)? "([^"]+)" not found', text):
        fix = (
            commands.RUN_SITE
            if found[1] == ours
            else f"Create it, or correct runtimeClassName; the one for NPUs is {ours}."
        )
        return Finding("runtime_class", f"There is no RuntimeClass {found[1]}.", fix)
    return None


def _scheduler_bypass(pod: Json, usage: Usage) -> str:
    containers = pod["spec"]["containers"]
    paths = [dig(volume, "hostPath", "path", default="") for volume in pod["spec"].get("volumes") or []]
    signs = {
        "is privileged": any(dig(entry, "securityContext", "privileged") for entry in containers),
        "mounts the node's devices": any(re.fullmatch(r"/dev/?|/dev/davinci.*", path) for path in paths),
        "sets ASCEND_VISIBLE_DEVICES": any(
            variable["name"] == "ASCEND_VISIBLE_DEVICES" for entry in containers for variable in entry.get("env", [])
        ),
        "has a chip open": any(holder.chips and holder.pod_uid == pod["metadata"]["uid"] for holder in usage.holders),
    }
    return " and ".join(sign for sign, is_so in signs.items() if is_so)


def _without_request(pod: Json, usage: Usage) -> Finding | None:
    # With a claim, the DRA driver brings the chip and the driver's files.
    if resources.extended_requests(pod) or pod["spec"].get("resourceClaims"):
        return None
    if way := _scheduler_bypass(pod, usage):
        cause = f"It requests no NPU but {way}, so it may reach chips that the scheduler gives to others."
        return Finding("unscheduled", cause, "If it computes on them, request them in its limits.")
    return Finding(
        "no_request", "It requests no NPU, so it is given none.", "Add the node's resource key to its limits."
    )


def _is_under_runtime(pod: Json, reply: NodeReply) -> bool:
    has_class = bool(pod["spec"].get("runtimeClassName"))
    if reply.facts is None:
        return has_class
    for sandbox in reply.facts.usage.sandboxes:
        if sandbox.uid == pod["metadata"]["uid"]:
            return sandbox.handler in reply.facts.ascend_handlers
    # The empty name stands for the default handler.
    return has_class or "" in reply.facts.ascend_handlers


def without_device(pod: Json, plugins: list[Json], reply: NodeReply, runtime_class: str) -> Finding | None:
    """Return why a Pod that runs sees no device. `plugins` are the device plugin's Pods on the same node."""
    node, uid = pod["spec"]["nodeName"], pod["metadata"]["uid"]
    usage = reply.facts.usage if reply.facts else Usage()
    if not resources.requested(pod):
        return _without_request(pod, usage)
    if daemon_set.mounts_driver(pod):
        return None
    given = pod["spec"].get("runtimeClassName")
    if not _is_under_runtime(pod, reply):
        unless = "" if reply.facts else f" (unless that runtime is the default on {node}, which could not be asked)"
        return Finding(
            "no_class",
            f"It has {f'the class {given}' if given else 'no runtimeClassName'}, so it runs outside ascend-docker-runtime and sees no driver{unless}.",
            f"Create it again with runtimeClassName: {runtime_class}, or after {commands.SITE} has turned admission on.",
        )
    entries = [entry for entry in usage.checkpoint if entry.uid == uid and resources.is_ascend(entry.resource)]
    outside = [resources.title(plugin) for plugin in plugins if not plugin["spec"].get("runtimeClassName")]
    if any(entry.visible is None for entry in entries) or outside:
        named = f" ({short_list(outside)})" if outside else ""
        return Finding(
            "plugin_outside_runtime",
            f"The device plugin on {node}{named} ran outside ascend-docker-runtime, so it gave device nodes and no driver.",
            f"Give the plugin's DaemonSet runtimeClassName: {runtime_class}, then create this Pod again.",
        )
    return None


def _room(quota: Json, key: str) -> int:
    return resources.count(dig(quota, "status", "hard", key)) - resources.count(dig(quota, "status", "used", key))


def not_created(message: str, quotas: list[Json], runtime_class: str) -> Finding | None:
    """Return the cause that a FailedCreate event gives, or None if its quota has room by now."""
    if refusal := re.search(r"exceeded quota: ([^,]+), (requested: (\S+), used: .*)", message):
        asked = dict(entry.partition("=")[::2] for entry in refusal[3].split(","))
        quota = next((entry for entry in quotas if entry["metadata"]["name"] == refusal[1]), None)
        if quota is None or all(
            "/" in key and _room(quota, key) >= resources.count(number) for key, number in asked.items()
        ):
            return None
        return Finding("quota", f"ResourceQuota {refusal[1]} refuses its Pods ({refusal[2]}).", RAISE_QUOTA)
    return missing_class(message, runtime_class) or Finding(
        "refused", f"Its Pods are refused: {message[:400]}", "Correct its template."
    )


def full_quotas(quotas: list[Json]) -> list[Finding]:
    return [
        Finding(
            "quota",
            f"ResourceQuota {quota['metadata']['name']} is used up ({key}={limit}), so a further Pod is refused.",
            RAISE_QUOTA,
        )
        for quota in quotas
        for key, limit in dig(quota, "status", "hard", default={}).items()
        if key.startswith("requests.") and "/" in key and _room(quota, key) <= 0
    ]
