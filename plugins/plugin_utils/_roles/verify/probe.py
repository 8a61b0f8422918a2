"""The probe Pod: it asks the scheduler for a chip, looks at what it was given, and runs npu-smi."""

from __future__ import annotations

import contextlib
import hashlib
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ....module_utils._base import chip_names, commands
from ....module_utils._base.check import FAIL, PASS, SKIPPED, UNKNOWN, WARN, Check, Status
from ....module_utils._base.errors import AscendError
from ....module_utils._base.str_enum import StrEnum
from ....module_utils._system.holders import chips_of
from ..._chips.usage import device_ids
from ..._core.waiting import wait_until
from ..._data import Json, dig
from ..._kube import resources, volcano
from ..._kube.client import EVENT, OURS, POD, PREFIX, ApiError, Cluster, Kind
from ..._kube.pod_rules import hardened, pull_secrets
from ..._settings.settings import Settings
from . import probe_script

LABEL = f"{PREFIX}probe"
PRIORITY_CLASS = Kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses")
PRIORITY = "npuops-ascend-probe"
HANDSHAKE = "handshake"
# The device plugin writes it over Volcano's time when it has served the Pod.
SERVED = str(2**64 - 1)
AT_ONCE = 50
# How long the scheduler and the kubelet get to correct themselves before their refusal is believed.
PATIENCE_SECONDS = 10
# Volcano refuses a new Pod until its PodGroup is admitted, and until ClusterD has heard that a chip is free again.
VOLCANO_PATIENCE_SECONDS = 30
NO_ROOM = r"Insufficient|Too many pods|node idle is|schedulable topology|not meet task req"
OUT_OF_STEP = r"not stable|not same node idle"
IMAGE_ERRORS = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
EXPLAIN = "See docs/troubleshooting.md, and /var/log/ascend-docker-runtime/runtime-run.log on the node."
SEE_VOLCANO = "See the checks cluster.volcano and node.volcano, and docs/volcano.md."
NOT_ADMITTED = "Name a namespace that admits it in npu_verify_probe_namespace, or an image that is allowed."
IN_POD = Check("probe.pod", PASS, "Pod", EXPLAIN)


@dataclass(frozen=True)
class ProbeTarget:
    node: str
    key: str
    chips: int = 1
    # npu-smi lists an A3 module only to a Pod that has both of its dies.
    is_one_die: bool = False
    # False on Docker, where a Pod names no RuntimeClass.
    takes_class: bool = True
    # The uid and gid that may open the chips, for a cluster that admits no Pod as root.
    owner: tuple[int, ...] = ()
    # The kinds of slices that one more Pod each is to prove.
    further_keys: tuple[str, ...] = ()
    # For Volcano. With no scheduler, it has that of the inventory.
    scheduler: str = ""
    annotations: dict[str, str] = field(default_factory=dict)
    selector: dict[str, str] = field(default_factory=dict)
    # The device plugin must give it the chips that Volcano has chosen.
    proves_handshake: bool = False


class RetryReason(StrEnum):
    """Why a probe proved nothing this time, though it may well the next."""

    NO_FREE_CHIP = "no_free_chip"
    KUBELET_REJECTED = "kubelet_rejected"
    OUT_OF_STEP = "out_of_step"
    DELETED = "deleted"


@dataclass(frozen=True)
class ProbeResult:
    check: Check
    retry_reason: RetryReason | None = None
    # The physical ids of the chips that the Pod had. None if it did not run.
    chips: list[int] | None = None
    is_unschedulable: bool = False
    # The keys of the kinds of slices that a Pod has proved.
    slices: tuple[str, ...] = ()


def probe_result(status: Status, detail: str, fix: str = "", retry_reason: RetryReason | None = None) -> ProbeResult:
    return ProbeResult(Check("probe.pod", status, detail, fix), retry_reason)


def target_on(node: str, key: str, family: str, free: int, present: int) -> ProbeTarget:
    """Decide how many chips the probe requests.

    The kubelet may give an A3 Pod dies of different modules, so only asking for all makes sure of whole ones.
    """
    if family != "a3" or resources.slices({key: 1}):
        return ProbeTarget(node, key)
    return ProbeTarget(node, key, chips=free) if free == present else ProbeTarget(node, key, is_one_die=True)


def pod_name(node: str) -> str:
    """Return the fixed name of a node's probe Pod, by which the next run finds what a killed one left."""
    return f"npu-probe-{hashlib.sha256(node.encode()).hexdigest()[:12]}"


def manifest(target: ProbeTarget, settings: Settings, is_hardened: bool = False) -> Json:
    here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [target.node]}]}
    container = {
        "name": "probe",
        "image": settings.npu_verify_probe_image,
        "imagePullPolicy": "IfNotPresent",
        # Kubernetes takes $$ for one $.
        "command": ["/bin/sh", "-c", f"exec >/dev/termination-log\n{probe_script.SCRIPT}".replace("$", "$$")],
        "resources": {"limits": {target.key: str(target.chips)}},
        "env": [{"name": "ONE_DIE", "value": "yes"}] if target.is_one_die else [],
        # The device nodes belong to the driver's account.
        "securityContext": {"runAsUser": 0},
    }
    spec = {
        "containers": [hardened(container, *target.owner) if is_hardened else container],
        **pull_secrets(settings),
        **({"runtimeClassName": settings.ascend_runtime_class} if target.takes_class else {}),
        "schedulerName": target.scheduler or settings.npu_verify_probe_scheduler,
        **({"nodeSelector": target.selector} if target.selector else {}),
        "priorityClassName": PRIORITY,
        # Through the scheduler and not by nodeName, which could take a chip just promised to someone's Pod.
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [here]}}},
        "tolerations": [{"operator": "Exists"}],
        "restartPolicy": "Never",
        "activeDeadlineSeconds": settings.npu_verify_probe_timeout,
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
    }
    metadata = {
        "name": pod_name(target.node),
        "namespace": settings.npu_verify_probe_namespace,
        "labels": {**OURS, LABEL: HANDSHAKE if target.proves_handshake else "pod"},
        **({"annotations": target.annotations} if target.annotations else {}),
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def patience(pod: Json) -> int:
    return VOLCANO_PATIENCE_SECONDS if pod["spec"].get("schedulerName") == volcano.SCHEDULER else PATIENCE_SECONDS


def _state(pod: Json) -> Json:
    state: Json = (dig(pod, "status", "containerStatuses") or [{}])[0].get("state", {})
    return state


def _with_handshake(pod: Json, result: ProbeResult) -> ProbeResult:
    """Judge whether the Pod has run on the chips that Volcano chose."""
    if dig(pod, "metadata", "labels", LABEL) != HANDSHAKE or result.check.status != PASS:
        return result
    notes, key = dig(pod, "metadata", "annotations", default={}), next(iter(resources.requested(pod)))
    chosen = sorted(device.number for device in device_ids.mentioned(notes.get(key, "")))
    # For a 950, Volcano writes other numbers than the physical ids.
    if notes.get("predicate-time") == SERVED and (chosen == result.chips or key == "huawei.com/npu"):
        return replace(
            result, check=replace(result.check, detail=f"{result.check.detail} Volcano had chosen its chips.")
        )
    choice = chip_names.several(chosen) if chosen else "no chip"
    detail = f"Volcano chose {choice}, and the device plugin gave the Pod {chip_names.several(result.chips or [])} without taking that choice."
    return replace(result, check=Check("probe.pod", FAIL, detail, SEE_VOLCANO))


def judge(pod: Json, age: float) -> ProbeResult | None:
    """Judge a probe Pod that is `age` seconds old. Return None while it is too early to say."""
    status, state = pod.get("status", {}), _state(pod)
    if ended := state.get("terminated"):
        is_one_die = any(entry["name"] == "ONE_DIE" for entry in pod["spec"]["containers"][0].get("env", []))
        output = ended.get("message", "").strip()
        seen = re.findall(r"/dev/davinci([0-9]+)", output.rpartition("\n")[2])
        output = output or f"it ended with {ended['exitCode']} ({ended.get('reason')})"
        check = probe_script.judge(IN_POD, output, ended["exitCode"], is_one_die)
        return _with_handshake(pod, ProbeResult(check, chips=chips_of(list(map(int, seen)))))
    if dig(state, "waiting", "reason") in IMAGE_ERRORS:
        image = pod["spec"]["containers"][0]["image"]
        return probe_result(
            SKIPPED,
            f"The node cannot get the image {image}.",
            f"Set ascend_image_pull_secrets, or put its archive in images/ in the packages folder and run {commands.SITE}.",
        )
    if status.get("phase") == "Failed":
        reason = status.get("reason", "")
        if reason.startswith("OutOf"):
            return probe_result(SKIPPED, f"No chip is free ({reason}).", retry_reason=RetryReason.NO_FREE_CHIP)
        return probe_result(
            FAIL,
            f"The kubelet ended the Pod: {reason}: {status.get('message', '')}",
            EXPLAIN,
            RetryReason.KUBELET_REJECTED,
        )
    refusal = next((entry for entry in status.get("conditions", []) if entry.get("reason") == "Unschedulable"), None)
    if refusal and age > patience(pod):
        message = refusal.get("message", "")
        if re.search(OUT_OF_STEP, message):
            detail = (
                f"Volcano places no Pod here, since the device plugin and the kubelet count other free chips: {message}"
            )
            return probe_result(FAIL, detail, SEE_VOLCANO, RetryReason.OUT_OF_STEP)
        if re.search(NO_ROOM, message):
            return probe_result(
                SKIPPED, f"No chip is free: {message.partition('. ')[0]}", retry_reason=RetryReason.NO_FREE_CHIP
            )
        fix = SEE_VOLCANO if pod["spec"].get("schedulerName") == volcano.SCHEDULER else commands.RUN_SITE
        return replace(probe_result(FAIL, f"The Pod cannot be scheduled: {message}", fix), is_unschedulable=True)
    return None


class Probes:
    """Starts probe Pods, waits for their results and deletes them."""

    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self.cluster = cluster
        self.settings = settings
        self.namespace = settings.npu_verify_probe_namespace

    def _pods(self) -> dict[str, Json]:
        return {pod["metadata"]["name"]: pod for pod in self.cluster.each(POD, self.namespace, labels=LABEL)}

    def clean_up(self, nodes: list[str]) -> None:
        """Delete these nodes' probe Pods, and the PriorityClass once no probe uses it."""
        names = {pod_name(node) for node in nodes}

        def left() -> list[Json]:
            return [pod for name, pod in self._pods().items() if name in names]

        found = left()
        for pod in found:
            # One that has ended holds nothing, so its kubelet need not be waited for.
            self.cluster.delete(POD, pod, gracePeriodSeconds=0 if _state(pod).get("terminated") else 1)
        if found and not wait_until(lambda: not left(), 30):
            for pod in left():
                self.cluster.delete(POD, pod, gracePeriodSeconds=0)
        priority = self.cluster.get(PRIORITY_CLASS, PRIORITY)
        if priority and not self._pods():
            self.cluster.delete(PRIORITY_CLASS, priority)

    def _create_admitted(self, target: ProbeTarget, create: Callable[[Json], Json]) -> Json:
        """Create the Pod as root and with no CPU or memory request, which fits on any node. If admission refuses, harden it."""
        try:
            return create(manifest(target, self.settings))
        except ApiError as error:
            if not error.is_by_admission:
                raise
        return create(manifest(target, self.settings, is_hardened=True))

    def dry_run(self, target: ProbeTarget) -> None:
        """Raise if the API server would refuse the probe Pod."""

        def try_out(body: Json) -> Json:
            # The class exists only while a probe does, and a probe may be running under this name.
            del body["spec"]["priorityClassName"]
            body["metadata"]["name"] += "-trial"
            return self.cluster.create(POD, body, dry_run=True)

        self._create_admitted(target, try_out)

    def create(self, body: Json) -> Json:
        """Create the Pod, and its PriorityClass if that is missing."""

        def attempt() -> Json | None:
            try:
                return self.cluster.create(POD, body)
            except ApiError as error:
                if "no PriorityClass" not in error.body.get("message", ""):
                    raise
            # Admission lets only a class forbid preemption. This one also yields to every other Pod.
            self.cluster.apply(PRIORITY_CLASS, PRIORITY_CLASS.new(PRIORITY, value=-1000000, preemptionPolicy="Never"))
            return None

        return wait_until(attempt, 10) or self.cluster.create(POD, body)

    def _timeout_result(self, pod: Json) -> ProbeResult:
        about = f"involvedObject.uid={pod['metadata']['uid']},type=Warning"
        events = [event.get("message", "") for event in self.cluster.each(EVENT, self.namespace, fields=about)]
        why = events[-1][:500] if events else f"it is {dig(pod, 'status', 'phase')}"
        return probe_result(
            FAIL,
            f"The Pod did not finish in {self.settings.npu_verify_probe_timeout} s: {why}",
            EXPLAIN,
        )

    def run_until_admitted(self, targets: list[ProbeTarget], changed: set[str]) -> dict[str, ProbeResult]:
        """Run the probes, and repeat those that the kubelet of a `changed` node rejects.

        While a plugin is being replaced, its Node still offers chips and the kubelet rejects a Pod that asks for one.
        """
        results: dict[str, ProbeResult] = {}

        def are_admitted() -> bool:
            nonlocal targets
            results.update(self.run(targets))
            targets = [
                target
                for target in targets
                if target.node in changed and results[target.node].retry_reason == RetryReason.KUBELET_REJECTED
            ]
            return not targets

        wait_until(are_admitted, self.settings.npu_verify_plugin_wait)
        return results

    def run_on_each_key(self, targets: list[ProbeTarget], changed: set[str]) -> dict[str, ProbeResult]:
        """Run each node's Pods in turn, one for each of its keys, until one does not pass."""
        results: dict[str, ProbeResult] = {}
        while targets:
            latest, further = self.run_until_admitted(targets, changed), []
            for target in targets:
                result, earlier = latest[target.node], results.get(target.node)
                proved = earlier.slices if earlier else ()
                if resources.slices({target.key: 1}):
                    has_passed, check = result.check.status == PASS, result.check
                    proved += (target.key,) * has_passed
                    detail = (
                        f"A Pod ran on a slice of each of {', '.join(proved)}."
                        if has_passed
                        else f"For {target.key}: {check.detail}"
                    )
                    result = replace(result, check=replace(check, detail=detail), slices=proved)
                results[target.node] = result
                if result.check.status == PASS and target.further_keys:
                    key, *later = target.further_keys
                    further.append(
                        replace(
                            target,
                            key=key,
                            chips=1,
                            is_one_die=False,
                            proves_handshake=False,
                            further_keys=tuple(later),
                        )
                    )
            targets = further
        return results

    def run(self, targets: list[ProbeTarget]) -> dict[str, ProbeResult]:
        results: dict[str, ProbeResult] = {}
        try:
            for start in range(0, len(targets), AT_ONCE):
                results |= self._batch(targets[start : start + AT_ONCE])
        finally:
            with contextlib.suppress(AscendError):
                self.clean_up([target.node for target in targets])
        return results

    def _batch(self, targets: list[ProbeTarget]) -> dict[str, ProbeResult]:
        results: dict[str, ProbeResult] = {}
        created: dict[str, str] = {}
        for target in targets:
            try:
                created[target.node] = self._create_admitted(target, self.create)["metadata"]["uid"]
            except ApiError as error:
                # Someone else's rules say nothing against the node.
                status, fix = (WARN, NOT_ADMITTED) if error.is_by_admission else (UNKNOWN, error.fix)
                results[target.node] = probe_result(status, f"The Pod could not be created. {error.detail}", fix)
        started = time.monotonic()

        def all_judged() -> bool:
            pods, age = self._pods(), time.monotonic() - started
            for node in [node for node in created if node not in results]:
                pod = pods.get(pod_name(node))
                if pod is None or pod["metadata"]["uid"] != created[node]:
                    results[node] = probe_result(
                        UNKNOWN,
                        "The Pod was deleted before it finished, by another run or to make room.",
                        "Run again.",
                        RetryReason.DELETED,
                    )
                elif (check := judge(pod, age)) or age > self.settings.npu_verify_probe_timeout:
                    results[node] = check or self._timeout_result(pod)
            return len(results) == len(targets)

        wait_until(all_judged, self.settings.npu_verify_probe_timeout + 30)
        return results
