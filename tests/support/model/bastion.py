"""Our playbooks, task for task, on hosts in memory. Each task runs for as many hosts at once as there are forks."""

import functools
import json
from pathlib import Path
from types import SimpleNamespace

from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, Check
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import (
    AscendError,
    NodeUnreachable,
    NodeUnusable,
)
from ansible_collections.npuops.ascend.plugins.module_utils._base.operation import TRAITS
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims import heartbeat
from ansible_collections.npuops.ascend.plugins.plugin_utils._core.long_steps import Paused
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.node_list import Nodes
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.objects import connect
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks import removal
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.accept import plan as accept_plan
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.accept import ports, verdict
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.accept import summary as accept_summary
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.accept import turn as accept_turn
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.maintain import maintain_plan, maintain_turn
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.repair import quarantine, repair, target_node
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.upgrade import upgrade_plan, upgrade_turn
from ansible_collections.npuops.ascend.plugins.plugin_utils._report import report
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import outcome
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles import all_roles, preflight
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster import tasks as cluster_tasks
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.driver import tasks as driver_tasks
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.cluster_view import ClusterView
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.verify.role import ROLE as VERIFY
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout import order, rounds, user_tasks
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout.versions import preparation
from ansible_collections.npuops.ascend.plugins.plugin_utils._settings.settings import Settings

from support.inspections import NEW_KERNEL
from support.memory_host import MemoryHost

SSH_SECONDS, API_SECONDS, TASK_SECONDS, LONG_SECONDS = 0.1, 0.02, 1, 40


def those_with(results, key):
    return [name for name, result in sorted(results.items()) if isinstance(result, dict) and result.get(key)]


class ModelHost(MemoryHost):
    def __init__(self, run, name):
        self.run_, self.name, self.target = run, name, name
        self.clock, self.machine = run.fleet.clock, run.fleet.nodes[name]
        self.store, self.settings, self.variables, self.tags = run.store, run.settings, run.variables, run.tags
        self.run_pid, self.hosts, self.warnings = run.process.pid, run.hosts, run.warnings
        self.groups, self.others, self.play_name = ("ascend_nodes",), {name: {} for name in run.fleet.nodes}, "play"
        self.check_mode = self.changed = False
        self.diffs, self.uploads = [], []

    def inventory_values(self, host, names):
        return {name: self.variables.get(name) for name in names}

    def batch(self):
        return self.run_.batch

    def _reach(self, boots):
        if not self.machine.is_up or self.machine.boots != boots:
            raise NodeUnreachable("No route to host")

    def exchange(self, calls):
        """A request that has left the bastion is carried out, also if that is then suspended."""
        process = self.clock.current
        process.machine, process.is_on_node = self.machine, True
        try:
            return self._exchange(calls)
        finally:
            process.is_on_node = False
            self.clock.sleep(0)

    def _exchange(self, calls):
        self.clock.sleep(SSH_SECONDS)
        boots, replies = self.machine.boots, []
        for entry in calls:
            self._reach(boots)
            traits = TRAITS[entry.function]
            while (traits.changes_node or traits.waits_for_changes) and self.machine.is_locked:
                self.clock.join(self.machine.lock_holder)
                self._reach(boots)
            replies.append(self.machine.start(entry) if entry.ticket else self.machine.answer(entry))
        self._reach(boots)
        if self.run_.loses_answer():
            raise NodeUnreachable("Connection reset")
        return replies

    def touch(self, path, if_it_has):
        self.clock.sleep(API_SECONDS)
        self._reach(self.machine.boots)
        is_ours = bool(self.machine.claim) and if_it_has in self.machine.claim.record
        self.machine.heartbeat += is_ours
        return is_ours

    def reboot(self, waits=True):
        self._reach(self.machine.boots)
        self.run_.fleet.disturb(self.name, "a reboot", is_sent_by_bastion=True)
        self.machine.reboot()
        while waits and not self.machine.is_up:
            self.clock.sleep(0.5)

    def in_background(self, work):
        self.clock.spawn(work, self.clock.current.bastion).run = self.run_


class Run:
    """One ansible-playbook."""

    def __init__(self, fleet, bastion, command, inventory, loses_answer=bool):
        self.fleet, self.loses_answer = fleet, loses_answer
        self.hosts = self.batch = list(command.limit or fleet.nodes)
        self.variables = (
            inventory
            | {"ascend_kubernetes": not fleet.is_standalone}
            | command.variables
            | {"ansible_limit": ",".join(command.limit)}
        )
        self.tags = command.tags or None
        self.settings = Settings(self.variables.get)
        self.store = SimpleNamespace(
            folder=Path(self.variables["ascend_packages_dir"]).parent,
            run_id=f"run-{len(fleet.clock.processes)}",
            values={},
            locks={},
        )
        self.warnings, self.errors = [], {}
        # Each host's state and what is said of it, as the playbook would print them.
        self.states, self.said = {}, {}
        # The whole result of a repair or a quarantine, and the plan of a rollout.
        self.result = self.planned = None
        # The hosts that a rollout fails at its end.
        self.failed = []
        # By host, the result of its last round.
        self.turns = {}
        # By host, the checks of which verify warns.
        self.warned = {}
        self.process = fleet.clock.spawn(getattr(self, command.playbook), bastion)
        self.process.run = self

    def request(self, method, url, body, content_type):
        self.fleet.clock.sleep(API_SECONDS)
        status, data = self.fleet.answer(self.variables, method, url, body, content_type)
        return (0, {}, 0) if self.loses_answer() else (status, json.loads(json.dumps(data)), 0)

    def _task(self, names, work, throttle=None):
        results, waiting = {}, [name for name in names if name not in self.errors]
        clock, forks = self.fleet.clock, self.variables.get("ansible_forks", len(waiting))

        def worker(name):
            try:
                results[name] = work(ModelHost(self, name))
            except Paused as paused:
                results[name] = paused.task_result()
            except (AscendError, NodeUnusable) as error:
                self.said[name] = self.errors[name] = str(error)

        def start(work):
            process = clock.spawn(work, self.process.bastion, self.process)
            process.run = self
            return process

        def fork():
            while waiting:
                clock.join(start(functools.partial(worker, waiting.pop(0))))

        for process in [start(fork) for _ in range(min(forks, throttle or forks))]:
            clock.join(process)
        return results

    def _rounds(self, names, work, throttle=None):
        while names:
            names = those_with(self._task(names, work, throttle), "goes_on")

    def _once(self, work):
        """A failure of a run_once task ends the play."""
        for result in self._task([name for name in self.hosts if name not in self.errors][:1], work).values():
            return result
        self.errors = self.said = dict.fromkeys(self.hosts, " ".join(self.errors.values()))
        return {}

    def _roll(self, plan, prepare, put_in_order, turn):
        self._task(self.hosts, plan.survey)
        self.planned = self._once(plan.plan)
        self._task(self.hosts, prepare)
        waves = self._once(put_in_order)
        waiting = [name for name in waves.get("hosts", []) if name != "!all"]
        for size in waves.get("sizes", []):
            self.batch, waiting = waiting[:size], waiting[size:]
            self._turns(self.batch, turn.take_round)
        self.batch = self.hosts
        for name, entry in self._once(turn.summary).get("nodes", {}).items():
            self.states[name], self.said[name] = entry["state"], entry["detail"]
            if "claim is given up" in entry["detail"] and user_tasks.NOT_RUN in entry["detail"]:
                self.fleet.told_of_stopped_service.add(name)
        self.failed = [name for name in self.states if outcome.of(ModelHost(self, name), name).failure]

    def _turns(self, names, take_round):
        """The file playbooks/tasks/upgrade_node.yml, and those like it."""
        turns = self._task(names, take_round)
        self.turns |= turns
        self._run_users_tasks(those_with(turns, "tasks"))
        self.batch = [name for name in self.batch if name not in self.errors]
        for key in ("goes_on", "put_off"):
            if again := those_with(turns, key):
                self._turns(again, take_round)

    def _run_users_tasks(self, names):
        """The file playbooks/tasks/user_tasks.yml."""
        ready = those_with(self._task(names, rounds.confirm_drained), "goes_on")
        files = {
            self.variables.get("ascend_maintain_tasks"): (self._users_first_task, self._users_second_task),
            self.variables.get("ascend_before_tasks"): (self._stop_service,),
            self.variables.get("ascend_after_tasks"): (self._start_service,),
        }
        for path, tasks in files.items():
            hosts = [name for name in ready if self.turns[name]["tasks"] == path]
            for task in tasks:
                self._task(hosts, task)
            if "ansible_failed_result" in self.variables and self.variables.get("failing_file", path) == path:
                self._task(hosts, lambda host: user_tasks.record_failure(host, "Install"))

    def _service_task(self, host, what, work):
        """A before or an after task. It goes on when the bastion is killed."""
        clock, machine = self.fleet.clock, host.machine
        if heartbeat.is_claim_held(self.store, host.name):
            host._reach(boots := machine.boots)
            self.fleet.require_claim(host.name, f"the {what} tasks")
            machine.service_tasks.append(what)
            seconds = self.variables.get(f"{what}_seconds", TASK_SECONDS)
            task = clock.spawn(lambda: (clock.sleep(seconds), machine.boots == boots and work()))
            if what == "before":
                machine.task, task.digest = task, self.turns[host.name]["mark"]
            clock.join(task)
            host._reach(boots)

    def _stop_service(self, host):
        self._service_task(host, "before", lambda: self.fleet.stop_service(host.name))

    def _start_service(self, host):
        self._service_task(host, "after", lambda: self.fleet.start_service(host.name))

    def upgrade(self):
        self._roll(upgrade_plan, preparation.stage, order.playbook_batches, upgrade_turn)

    def _users_first_task(self, host):
        """It goes on when the bastion is killed. With `task_leaves`, it takes long, installs a kernel or schedules a reboot."""
        clock, machine, leaves = self.fleet.clock, host.machine, self.variables.get("task_leaves")

        def reboot_later():
            clock.sleep(LONG_SECONDS)
            clock.spawn(lambda: self.fleet.power_cut(host.name))

        def work():
            clock.sleep(LONG_SECONDS if leaves == "process" else TASK_SECONDS)
            if leaves == "kernel":
                machine.next_kernel = NEW_KERNEL
            if leaves == "reboot":
                machine.scheduled_reboot = clock.spawn(reboot_later)

        if heartbeat.is_claim_held(self.store, host.name):
            host._reach(boots := machine.boots)
            self.fleet.disturb(host.name, "the user's tasks", is_sent_by_bastion=True)
            machine.task = clock.spawn(work)
            machine.task.digest = self.turns[host.name]["mark"]
            clock.join(machine.task)
            host._reach(boots)

    def _users_second_task(self, host):
        if heartbeat.is_claim_held(self.store, host.name):
            host._reach(host.machine.boots)
            self.fleet.require_claim(host.name, "the user's second task")
            host.machine.task_runs += 1

    def maintain(self):
        self._roll(maintain_plan, maintain_plan.prepare, maintain_plan.record_and_order, maintain_turn)

    def _accept_batches(self, waves):
        """The file playbooks/tasks/accept_batch.yml. The model has no ports."""
        waiting = [name for name in waves.get("hosts", []) if name != "!all"]
        for size in waves.get("sizes", []) if waiting else []:
            self.batch, waiting = waiting[:size], waiting[size:]
            first = self.batch[:1]
            self._task(first, accept_turn.begin_batch)
            self._rounds(those_with(self._task(self.batch, accept_turn.start), "goes_on"), accept_turn.advance)
            self._task(first, verdict.plan_repeats)
            self._rounds(self.batch, accept_turn.advance)
            self._task(first, ports.plan_bandwidth)
            self._task(self.batch, accept_turn.verify)
            self._task(first, verdict.judge)
            self._task(self.batch, accept_turn.finish)
        self.batch = self.hosts

    def accept(self):
        self._task(self.hosts, accept_plan.survey)
        if self.errors:
            return
        self.planned = self._once(accept_plan.plan)
        self._accept_batches(self._once(verdict.order))
        self._accept_batches(self._once(verdict.order_again))
        self.result = self._once(accept_summary.conclude)
        for name, entry in self.result.get("nodes", {}).items():
            self.states[name], self.said[name] = entry["state"], " ".join(self.result["summary"])
        self.failed = [name for name in self.states if outcome.of(ModelHost(self, name), name).failure]

    def remove(self):
        self._task(self.hosts, removal.remove)

    def repair(self):
        self._once(lambda host: target_node.locate(host, "repair"))
        while those_with(results := self._task(self.hosts, repair.run), "goes_on"):
            self.turns |= results
            self._run_users_tasks(those_with(results, "tasks"))
        for name, result in results.items():
            self.states[name], self.said[name] = result["state"], result["detail"]
            self.result = result

    def quarantine(self):
        self._once(lambda host: target_node.locate(host, "quarantine"))
        for name, result in self._task(self.hosts, quarantine.run).items():
            self.result, self.said[name] = result, " ".join(result["summary"])

    def driver_role(self):
        self._converge_nodes(["npu_driver"])

    def site(self):
        self.variables["__ascend_playbook"] = "site"
        self._converge_nodes([])
        # The playbook rescues each error, and leaves it to the report.
        stopped, self.errors = self.errors, {}
        for name, text in stopped.items():
            with outcome.edited(ModelHost(self, name), name) as found:
                found.errors = found.errors or [Check("node.run", FAIL, text)]
        if not self.fleet.is_standalone:
            self._once(lambda host: cluster_tasks.apply(host, "labels"))
        if not self.errors and (self.tags is None or "verify" in self.tags):
            self.result = self._once(lambda host: report.write(host, kubeconfig_optional=False))
            self.failed = [name for name in self.hosts if outcome.of(ModelHost(self, name), name).failure]
        self.errors |= stopped

    def _converge_nodes(self, roles):
        def change(step):
            return lambda host: (preflight.before_change(host), step(host))

        plans = self._task(self.hosts, lambda host: all_roles.plan(host, roles))
        todo = {name: plan["driver"] for name, plan in plans.items() if "driver" in plan}
        self._rounds([name for name in todo if todo[name].deploy], change(driver_tasks.install_driver))
        self._rounds(list(todo), change(driver_tasks.reboot), throttle=self.settings.npu_driver_reboot_batch)
        self._task(todo, lambda host: all_roles.check(host, roles, after_changes=True))

    def verify(self):
        def in_cluster(host):
            if not self.fleet.is_standalone:
                cluster, machines = connect(host), [outcome.of(host, name).machine for name in self.hosts]
                VERIFY.check_in_cluster(host, ClusterView(cluster, Nodes(cluster), machines))
            for name in self.hosts:
                part = outcome.of(host, name).parts["verify"]
                self.said[name] = {check.id: check.fix for check in part.checks + part.cluster_checks if check.is_bad}
                self.warned[name] = [check.id for check in part.checks + part.cluster_checks if check.status == "warn"]

        self._task(self.hosts, lambda host: all_roles.check(host, [], after_changes=False))
        self._task(self.hosts[:1], in_cluster)
