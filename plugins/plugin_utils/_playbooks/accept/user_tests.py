"""Run one of the user's own tests: as a Pod on the claimed Node or, with no cluster, as a container."""

from __future__ import annotations

import math
import re
import time
from dataclasses import dataclass, replace

from ....module_utils._base import wire
from ....module_utils._base.errors import AscendError, Code
from ....module_utils._system import process
from ....module_utils._system.process import CommandResult
from ..._claims.claim import Claim
from ..._core import long_steps
from ..._core.host import Host
from ..._core.waiting import wait_with_progress
from ..._data import Json, dig
from ..._engine import engines
from ..._kube import nodes as kube_nodes
from ..._kube import resources
from ..._kube.client import POD, Cluster
from ..._report.figures import Figure
from ..._roles.verify import probe, volcano_probe
from ..._roles.verify.probe import Probes, ProbeTarget
from .settings import UserTest
from .trial import Finding, Job, Trial

# From Docker or the shell: the command could not be started.
NOT_STARTED = (125, 126, 127, 128)
# For the scheduler, and for pulling the image.
START_SECONDS = 600
# Collective operations pass their data through it, and the usual 64 MiB are too few.
SHARED_MEMORY = "/dev/shm"


@dataclass(frozen=True)
class Ended:
    status: int
    output: str


def _count(found: Trial, test: UserTest) -> int:
    if (test.chips or 0) > len(found.conditions):
        raise AscendError(f"It needs {test.chips} chips, and the node has {len(found.conditions)}.")
    return test.chips or len(found.conditions)


def _start_pod(host: Host, cluster: Cluster, claim: Claim, test: UserTest, chips: int) -> None:
    node = claim.store.read() or {}
    key = next((key for key, count in resources.whole_chips(resources.offered(node)).items() if count >= chips), "")
    if not key:
        raise AscendError(f"The Node does not offer {chips} whole chips.")
    target = ProbeTarget(claim.name, key, chips, takes_class=kube_nodes.takes_class(node))
    pod = probe.manifest(volcano_probe.as_needed(cluster, target, node, host.settings), host.settings)
    pod["spec"]["containers"][0] |= {
        "image": test.image,
        # Kubernetes takes $$ for one $.
        "command": ["/bin/sh", "-c", test.command.replace("$", "$$")],
        "volumeMounts": [{"name": "shared-memory", "mountPath": SHARED_MEMORY}],
    }
    # The kubelet ends it, also if the bastion does not come back.
    pod["spec"] |= {
        "activeDeadlineSeconds": test.timeout,
        "volumes": [{"name": "shared-memory", "emptyDir": {"medium": "Memory"}}],
    }
    probes = Probes(cluster, host.settings)
    probes.clean_up([claim.name])
    probes.create(pod)


def _start_container(host: Host, found: Trial, test: UserTest, chips: int) -> None:
    """Start the container, and raise Paused."""
    run_container = next(filter(None, (manager.container_runner() for manager in engines.MANAGERS)))
    numbers = [str(entry.chip.physical_id) for entry in found.conditions.values()][:chips]
    options = [
        f"--runtime={host.settings.ascend_runtime_class}",
        f"--env=ASCEND_VISIBLE_DEVICES={','.join(numbers)}",
        f"--tmpfs={SHARED_MEMORY}:exec",
    ]
    long_steps.forget(host)
    host.may_pause = True
    long_steps.run(host, f"the test {test.name}", run_container, options, test.image, test.command, test.timeout)


def start(host: Host, claim: Claim, found: Trial, test: UserTest) -> None:
    if claim.cluster:
        _start_pod(host, claim.cluster, claim, test, _count(found, test))
    else:
        _start_container(host, found, test, _count(found, test))


def _why_stuck(pod: Json, seconds: float) -> str:
    """Return why the Pod will give no result, or the empty string if it yet may."""
    status = pod.get("status", {})
    waiting = dig((status.get("containerStatuses") or [{}])[0], "state", "waiting", "reason", default="")
    if waiting in probe.IMAGE_ERRORS:
        return f"The node cannot get the image {pod['spec']['containers'][0]['image']}."
    if status.get("phase") == "Failed" and status.get("reason"):
        return f"The kubelet has ended its Pod: {status['reason']}. {status.get('message', '')}".strip()
    refusal = next((entry for entry in status.get("conditions", []) if entry.get("reason") == "Unschedulable"), None)
    if refusal and seconds > probe.patience(pod):
        return f"Its Pod cannot be scheduled: {refusal.get('message', '')}"
    return ""


def _await_pod(host: Host, cluster: Cluster, name: str, test: UserTest) -> Ended:
    started = time.monotonic()

    def ended() -> Ended | None:
        pod = cluster.get(POD, probe.pod_name(name), host.settings.npu_verify_probe_namespace)
        if pod is None:
            raise AscendError("Its Pod was deleted before it ended.")
        if reason := _why_stuck(pod, time.monotonic() - started):
            raise AscendError(reason)
        status = dig((dig(pod, "status", "containerStatuses") or [{}])[0], "state", "terminated", "exitCode")
        return None if status is None or not resources.is_finished(pod) else Ended(status, cluster.log_of(pod))

    try:
        result = wait_with_progress(host.say, f"the test {test.name}", ended, test.timeout + START_SECONDS)
    finally:
        Probes(cluster, host.settings).clean_up([name])
    if result is None:
        raise AscendError("Its Pod did not end in time.", code=Code.TIMED_OUT)
    return result


def await_end(host: Host, claim: Claim, test: UserTest) -> Ended:
    if claim.cluster:
        return _await_pod(host, claim.cluster, claim.name, test)
    done = wire.load(CommandResult, long_steps.collect(host))
    return Ended(done.status, done.output)


def figure_in(output: str, pattern: str) -> float | None:
    """Return the number in the pattern's last match."""
    matches = re.findall(pattern, output, re.MULTILINE)
    try:
        number = float(matches[-1]) if matches else math.nan
    except ValueError:
        return None
    # A larger one could not be read back from figures.json.
    return number if 0 <= number < 10**11 else None


def add_result(found: Trial, name: str, test: UserTest, ended: Ended) -> None:
    """Add the test's figure or its failure. One that has failed for the first time gets another job."""
    said = " ".join(process.tail(ended.output, 3).split()) or "nothing"
    if ended.status in NOT_STARTED:
        raise AscendError(f"It could not be started, and said: {said}")
    if ended.status and test.name not in found.failed_once:
        found.failed_once.append(test.name)
        found.jobs.append(Job(user_test=test.name, is_repeat=True))
    elif ended.status:
        found.reject(Finding(test.name, f"It has failed twice, the last time with status {ended.status}: {said}"))
    elif test.figure:
        value = figure_in(ended.output, test.figure)
        if value is None:
            raise AscendError(f"Its output has no figure. It ended with: {said}")
        model = min(found.inspection.models.values()) if found.inspection else ""
        peers = f"{_count(found, test)} x {model}, {test.image}"
        figure = Figure(test.name, peers, value, test.unit, name, None, "", "", int(time.time()))
        found.add_figure(replace(figure, is_lower_better=test.lower_is_better))
