"""The machines with their cluster, its controllers, and the rules that no run may break."""

import contextlib
import functools
import json

from support import kube_objects

from .api import Api
from .clock import Clock
from .node import RESETTABLE, Job, Node

PHASE, READY = "npuops.ascend/upgrade", "npuops.ascend/runtime"
SERVICE = "npuops.ascend/service"
SERVER = "vllm"
LIMITED = ("upgrade", "maintain", "accept")
# The closed nodes that do not count against the limit.
LEFT_OUT = {"new", "quarantined"}
ROUND_TRIP_SECONDS = 1
PLUGIN_LABELS = {"name": "ascend-device-plugin"}
PLUGIN_SPEC = {"containers": [{"name": "plugin", "image": "ascend-device-plugin:7"}]}


@functools.lru_cache
def _parsed(record):
    """The rules read each record many times, and never change it."""
    with contextlib.suppress(ValueError):
        return json.loads(record)
    return {}


def _record_of(found):
    return _parsed(found["metadata"]["annotations"].get(PHASE, "{}"))


def _claim_of(found):
    """The purpose for which the Node is claimed, or the empty string."""
    if found["metadata"]["labels"].get(PHASE, "done") in ("done", "rolled-back"):
        return ""
    return _record_of(found).get("purpose", "unknown")


def held_off_by(pod):
    """The labels of the Pods that this one keeps off its node."""
    rules = pod["spec"].get("affinity", {}).get("podAntiAffinity", {})
    return [
        term["labelSelector"]["matchLabels"] for term in rules.get("requiredDuringSchedulingIgnoredDuringExecution", [])
    ]


def _is_ready(found):
    return found["status"]["conditions"][0]["status"] == "True"


class Fleet:
    def __init__(self, names, is_standalone=False):
        """Hosts with no cluster have Nodes here too, which only the rules read."""
        self.clock, self.api, self.is_standalone = Clock(), Api(), is_standalone
        self.api_fails_until, self.is_another_cluster = 0, False
        # By node, the run that took its claim last, while that claim lasts or once another run has taken it.
        self.takers = {}
        self.nodes = {name: Node(name, self) for name in names}
        self.broken_rules = []
        self.cordoned_by_hand, self.opened_by_hand = set(), set()
        self.told_of_stopped_service, self.has_plugin_without_label = set(), set()
        template = {"metadata": {"labels": PLUGIN_LABELS}, "spec": PLUGIN_SPEC}
        spec = {"selector": {"matchLabels": PLUGIN_LABELS}, "template": template}
        metadata = {"name": "ascend-device-plugin", "namespace": "kube-system", "uid": "plugin"}
        self.api.put("daemonsets", {"metadata": metadata, "spec": spec})
        self.api.put("runtimeclasses", {"metadata": {"name": "ascend"}, "handler": "ascend"})
        for name in names:
            self.api.put("nodes", kube_objects.node(name))
        self.reconcile()

    def member(self, name):
        found = self.api.of("nodes")[name]
        if self.is_standalone:
            claim = self.nodes[name].claim
            found["metadata"]["labels"] = {PHASE: claim.phase} if claim else {}
            found["metadata"]["annotations"] = {PHASE: claim.record} if claim else {}
        return found

    def standing(self, name):
        found = self.member(name)
        return _claim_of(found), found["spec"].get("unschedulable", False)

    def service(self, name):
        """The node's service record, as JSON."""
        if self.is_standalone:
            stored = self.nodes[name].service
            return _parsed(stored.record if stored else "{}")
        return _parsed(self.member(name)["metadata"]["annotations"].get(SERVICE, "{}"))

    def closed(self, name):
        """Why the node is closed, or the empty string."""
        return (self.service(name).get("closed") or {}).get("state", "")

    def pods_on(self, name):
        return [pod for pod in self.api.of("pods").values() if pod["spec"]["nodeName"] == name]

    def jobs_on(self, name):
        return [pod for pod in self.pods_on(name) if pod["metadata"]["namespace"] == "vision"]

    def end_pods(self, pods):
        for pod in pods:
            del self.api.of("pods")[pod["metadata"]["name"]]

    def reconcile(self):
        """Do what the kubelets and the plugin's DaemonSet would."""
        for name, node in self.nodes.items():
            found, pods, plugin = self.member(name), self.api.of("pods"), f"ascend-device-plugin-{name}"
            is_held = any(PLUGIN_LABELS in held_off_by(pod) for pod in self.pods_on(name))
            if READY not in found["metadata"]["labels"] and name not in self.has_plugin_without_label:
                pods.pop(plugin, None)
            elif plugin not in pods and not is_held:
                owner = {"kind": "DaemonSet", "name": "ascend-device-plugin", "uid": "plugin", "controller": True}
                metadata = {"name": plugin, "namespace": "kube-system", "labels": {}, "ownerReferences": [owner]}
                spec = PLUGIN_SPEC | {"nodeName": name}
                self.api.put("pods", {"metadata": metadata, "spec": spec, "status": {"phase": "Running"}})
            offers = {kube_objects.NPU: 2 * (plugin in pods and node.driver.loaded)}
            me = node.identity
            status = kube_objects.node(
                name, offers, ready=node.is_up, boot=me.boot_id, machine=me.machine_id, withheld=node.withheld
            )["status"]
            if status != found["status"]:
                self.api.put("nodes", found | {"status": status})

    # What befalls a node.

    def run_plugin_without_label(self, name):
        """As someone else's DaemonSet would, which does not wait for our label."""
        self.has_plugin_without_label.add(name)
        self.reconcile()

    def _takes_pods(self, name):
        found = self.member(name)
        offered = found["status"]["allocatable"][kube_objects.NPU] != "0"
        return offered and _is_ready(found) and not found["spec"].get("unschedulable")

    def start_job(self, name, **spec):
        if self.is_standalone:
            self.start_container(name)
        elif self._takes_pods(name):
            self.api.put("pods", kube_objects.pod(f"job-{name}", 1, owner="Job", nodeName=name, **spec))

    def start_gang(self, *names, job="gang", owner="Job", **more):
        """Start one job on all these nodes, or on none if one of them cannot take it. Return whether it has started."""
        if self.is_standalone or not all(self._takes_pods(name) and not self.jobs_on(name) for name in names):
            return False
        for name in names:
            member = kube_objects.pod(f"{job}-{name}", 1, nodeName=name, **more)
            member["metadata"]["ownerReferences"] = [{"kind": owner, "name": job, "uid": job, "controller": True}]
            self.api.put("pods", member)
        return True

    def start_gang_with(self, name):
        self.start_gang(name, next(other for other in self.nodes if other != name), job=f"gang-of-{name}")

    def _start_outside(self, name, **kind):
        """No cordon stops these."""
        node = self.nodes[name]
        if node.is_up and node.driver.loaded:
            node.outside_jobs.append(Job(2000 + len(node.outside_jobs), self.clock.now, **kind))

    def start_process(self, name):
        self._start_outside(name)

    def start_container(self, name):
        self._start_outside(name, container="serving", computes=False)

    def serves(self, name):
        return any(job.container == SERVER for job in self.nodes[name].outside_jobs)

    def start_service(self, name):
        """An inference server, which the user's before tasks stop and the after tasks start."""
        if not self.serves(name):
            self._start_outside(name, container=SERVER)

    def stop_service(self, name):
        node = self.nodes[name]
        node.outside_jobs = [job for job in node.outside_jobs if job.container != SERVER]

    def is_service_forgotten(self, name):
        """Whether before tasks have run, with no after tasks since, and no run has said so."""
        return self.nodes[name].service_tasks[-1:] == ["before"] and name not in self.told_of_stopped_service

    def start_job_with_data(self, name):
        self.start_job(name, volumes=[{"name": "checkpoints", "emptyDir": {}}])

    def job_after_a_look(self, name, looks=None):
        """A job starts just after a run has seen that there is none."""
        start = self.start_container if self.is_standalone else self.start_process
        spared = int(self.clock.now * 1000) % 6 if looks is None else looks
        self.nodes[name].after_looks = [*[None] * spared, lambda: start(name)]

    def end_job(self, name):
        self.end_pods(self.jobs_on(name))
        self.nodes[name].outside_jobs = []

    def cordon(self, name):
        if not self.standing(name)[1] and not self.is_standalone:
            self.cordoned_by_hand.add(name)
            self.api.patch("nodes", name, {"spec": {"unschedulable": True}}, "kubectl")

    def uncordon(self, name):
        self.opened_by_hand.add(name)
        self.cordoned_by_hand.discard(name)
        self.api.patch("nodes", name, {"spec": {"unschedulable": None}}, "kubectl")

    def delete_node(self, name):
        """Its kubelet registers it again, with nothing of ours."""
        if self.is_standalone:
            return
        self.takers.pop(name, None)
        # Whoever deletes a Node deletes its claim, and with it what that owes.
        self.told_of_stopped_service.add(name)
        self.end_pods(self.pods_on(name))
        self.cordoned_by_hand.discard(name)
        self.api.put("nodes", kube_objects.node(name, labels={}))
        self.reconcile()

    def power_cut(self, name):
        self.end_job(name)
        self.nodes[name].reboot()

    def switch_off(self, name):
        self.end_job(name)
        self.nodes[name].is_up = False
        self.reconcile()

    def switch_on(self, name):
        self.nodes[name].is_up = True
        self.nodes[name].reboot()
        while not self.nodes[name].is_up:
            self.clock.sleep(1)

    def chips_stick(self, name):
        self.nodes[name].cannot_reset_chips = True

    def chip_fails(self, name):
        self.nodes[name].sick = {1: RESETTABLE}

    def card_dies(self, name):
        self.nodes[name].sick = {1: "Critical 80E18402"}

    def chip_slows(self, name):
        self.nodes[name].speeds = {1: 0.8}

    def smi_hangs(self, name):
        self.nodes[name].smi_hangs = self.nodes[name].driver.loaded

    def engine_hangs(self, name):
        self.nodes[name].engine_hangs = True

    def api_stumbles(self, _name):
        self.api_fails_until = self.clock.now + 5

    def api_fails(self, _name):
        self.api_fails_until = self.clock.now + 70

    def first_bastion_sleeps(self, _name):
        self.clock.suspend("first", 60)

    def heal(self, name):
        node = self.nodes[name]
        node.sick, node.smi_hangs, node.engine_hangs, node.after_looks = {}, False, False, []
        node.speeds = {}
        self.end_job(name)

    # The rules.

    def _break(self, rule):
        self.broken_rules.append(f"{self.clock.now:.2f}: {rule}")

    def require_claim(self, name, what):
        run = self.clock.current.run
        if self.takers.get(name, run) is not run:
            self._break(f"{what} on {name}, by a run that has lost its claim")

    def disturb(self, name, what, needs_claim=True, is_sent_by_bastion=False):
        """A step that the bastion sends follows its last look by a round trip, in which a job may start unseen."""
        node = self.nodes[name]
        looked = node.last_looks.get(self.clock.current.run, -1000)
        is_just_after = is_sent_by_bastion and self.clock.awake_since(looked) < ROUND_TRIP_SECONDS
        if any(not (is_just_after and job.since >= looked) for job in node.jobs()):
            self._break(f"{what} on {name}, under a job")
        if needs_claim:
            self.require_claim(name, what)

    @contextlib.contextmanager
    def watching(self):
        """Note who takes a claim, and see that no node is given back too early."""
        before = {name: _record_of(self.member(name)) for name in self.nodes}
        yield
        for name, node in self.nodes.items():
            record, earlier = _record_of(self.member(name)), before[name]
            if record.get("active") and (record["run"], True) != (earlier.get("run"), earlier.get("active")):
                self.takers[name] = self.clock.current.run
            was_changed = earlier.get("active") and earlier.get("touched") and earlier["purpose"] != "remove"
            if was_changed and not any(self.standing(name)) and node.has_pending_work:
                self._break(f"{name} was given back while a task or a test ran, or a reboot was scheduled")

    def _unavailable(self):
        return {
            name
            for name, found in self.api.of("nodes").items()
            if (any(self.standing(name)) or not _is_ready(found)) and self.closed(name) not in LEFT_OUT
        }

    def answer(self, variables, method, url, body, content_type):
        """One request by a run that has these variables."""
        process = self.clock.current
        assert not self.is_standalone, "A host with no cluster needs no API server."
        if self.clock.now < self.api_fails_until:
            return 503, {"message": "The server is unavailable."}
        if self.is_another_cluster:
            return Api().answer(method, url, body, content_type)
        if method == "GET":
            if url.startswith("/api/v1/nodes?") and "Selector" not in url:
                process.saw_unavailable = self._unavailable()
            return self.api.answer(method, url, body, content_type)
        jobs = {name: self.jobs_on(name) for name in self.nodes}
        unavailable, was_closed = self._unavailable(), {name: self.closed(name) for name in self.nodes}
        # No run can know of a Node that fails, or is cordoned by hand, between its last look and its write.
        counted = {name for name in unavailable if name in process.saw_unavailable or self.standing(name)[0] in LIMITED}
        with self.watching():
            answer = self.api.answer(method, url, body, content_type)
        may_evict = "eviction" in url and (
            variables.get("ascend_upgrade_evict") or variables.get("ascend_allow_eviction")
        )
        for name in self.nodes:
            purpose, is_cordoned = self.standing(name)
            closed = self.closed(name)
            is_limited = purpose in LIMITED and not variables.get("ascend_upgrade_abandon")
            is_limited = (is_limited or closed == "reserved") and not LEFT_OUT & {closed, was_closed[name]}
            may_open = variables.get("ascend_quarantine_open") or purpose in ("repair", "remove", "accept")
            most = int(variables.get("ascend_upgrade_max_unavailable", 1))
            stopped = [pod for pod in jobs[name] if pod not in self.jobs_on(name)]
            has_data = any(pod["spec"].get("volumes") for pod in stopped)
            if stopped:
                self.require_claim(name, "an eviction")
            broken = {
                "a job was stopped unasked": stopped and not may_evict,
                "data was lost unasked": has_data and not variables.get("ascend_allow_data_loss"),
                "the limit was passed": is_limited and name not in unavailable and len(counted) >= most,
                "a closed node has no cordon": closed and not is_cordoned and name not in self.opened_by_hand,
                "a quarantine was ended unasked": was_closed[name] == "quarantined" != closed and not may_open,
                "a person's cordon was lifted": name in self.cordoned_by_hand and not is_cordoned,
            }
            self.broken_rules += [f"{self.clock.now:.2f}: {rule} on {name}" for rule, is_so in broken.items() if is_so]
        self.reconcile()
        return answer
