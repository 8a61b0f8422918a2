"""Put the model under the product: its clock, its processes, the run's store and the wire to the API server."""

import contextlib
import functools
import hashlib
import inspect
import os
import pickle
import time

from ansible_collections.npuops.ascend.plugins.module_utils._base.check import PASS, Check
from ansible_collections.npuops.ascend.plugins.module_utils._system import files
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims import heartbeat
from ansible_collections.npuops.ascend.plugins.plugin_utils._core.store import Lock, Slot
from ansible_collections.npuops.ascend.plugins.plugin_utils._engine.containerd import handler
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import credentials, lease
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.client import Cluster
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.repair import evidence as repair_evidence
from ansible_collections.npuops.ascend.plugins.plugin_utils._report import page
from ansible_collections.npuops.ascend.plugins.plugin_utils._report_folder import file_access
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster.admission import guard as admission_guard
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster.admission import pod_admission
from ansible_collections.npuops.ascend.plugins.plugin_utils._settings import variables

from . import evidence

_slow_hash = functools.cache(hashlib.pbkdf2_hmac)
_signature = functools.cache(inspect.signature)
_check, _check_once = variables.checked, functools.cache(variables.checked)


def _checked(name, given):
    return (_check if isinstance(given, (list, dict)) else _check_once)(name, given)


def install(monkeypatch, clock):
    def identity(pid):
        process = clock.current if pid == os.getpid() else clock.processes[pid]
        return [clock.current.bastion, "boot", "namespace", str(process.pid), "1" if process.is_alive else "-"]

    @contextlib.contextmanager
    def held(lock, store, key=""):
        while store.locks.get((lock.name, key)):
            clock.sleep(0.2)
        store.locks[lock.name, key] = True
        try:
            yield
        finally:
            store.locks[lock.name, key] = False

    @contextlib.contextmanager
    def in_thread(claim):
        def beat():
            while True:
                clock.sleep(heartbeat.SECONDS)
                heartbeat._beat(claim)

        thread = clock.spawn(beat, clock.current.bastion, clock.current)
        thread.run = clock.current.run
        try:
            yield
        finally:
            clock.kill(thread)

    def get(slot, store, key=""):
        return pickle.loads(store.values[slot.name, key]) if (slot.name, key) in store.values else None

    replacements = {
        (time, "sleep"): clock.sleep,
        (time, "monotonic"): lambda: clock.now,
        (hashlib, "pbkdf2_hmac"): _slow_hash,
        (inspect, "signature"): _signature,
        (variables, "checked"): _checked,
        (files, "write"): lambda *_report: None,
        (file_access, "write"): lambda *_report: None,
        (lease, "_identity"): identity,
        (lease, "has_ended"): lambda holder: not clock.processes[int(holder.split()[3])].is_alive,
        (heartbeat, "in_thread"): in_thread,
        (time, "time"): lambda: clock.now,
        (repair_evidence, "take"): lambda *_node: {"path": None, "trouble": "", "files": [], "missing": {}},
        (Lock, "held"): held,
        (Slot, "get"): get,
        (Slot, "put"): lambda slot, store, value, key="": store.values.update({(slot.name, key): pickle.dumps(value)}),
        (Slot, "forget"): lambda slot, store, key="": store.values.pop((slot.name, key), None),
        (Cluster, "__init__"): lambda cluster, *_kubeconfig: setattr(cluster, "server", ""),
        (credentials, "find"): lambda *_given: None,
        (Cluster, "version"): (1, 34),
        (Cluster, "_send"): lambda _cluster, *request: clock.current.run.request(*request),
        # containerd and admission are tested only against the real ones.
        (handler, "dry_run"): lambda *_wanted: None,
        (handler, "converge"): lambda *_wanted: None,
        (pod_admission, "check"): lambda *_cluster: Check("cluster.admission", PASS, ""),
        (admission_guard, "check"): lambda *_cluster: Check("cluster.guard", PASS, ""),
        (page, "render"): lambda *_fleet: "",
    }
    for (owner, name), replacement in (replacements | evidence.replacements(clock)).items():
        monkeypatch.setattr(owner, name, replacement)
