"""What /proc, npu-smi and the engines would say of a model's machine. The product's own code weighs it."""

from types import SimpleNamespace

from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Code
from ansible_collections.npuops.ascend.plugins.module_utils._chips import usage
from ansible_collections.npuops.ascend.plugins.module_utils._engine.cri import Sandbox
from ansible_collections.npuops.ascend.plugins.module_utils._engine.running import Running
from ansible_collections.npuops.ascend.plugins.module_utils._engine.workloads import Container
from ansible_collections.npuops.ascend.plugins.module_utils._system.holders import Holder
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.smi_table import Process, SmiReading

from support import inspections

CHIPS = [0, 1]
OWN_QUERY = Holder(99, "npu-smi", [], "", "")


def _holders(machine):
    """As on real hardware, a job has only the manager device open."""
    found = [Holder(job.pid, "python", [], job.pod_uid, job.container) for job in machine.jobs() if job.computes]
    return [*found, OWN_QUERY] if machine.smi_hangs else found


def _reading(machine):
    if machine.smi_hangs:
        raise AscendError("npu-smi timed out.", code=Code.TIMED_OUT)
    processes = [Process(0, 0, job.pid, "python", 1) for job in machine.jobs() if job.computes]
    return SmiReading(machine.driver.version, machine.chips(), processes)


def _running(machine):
    jobs, is_silent, has_kubelet = machine.jobs(), machine.engine_hangs, machine.has_kubelet
    pods = [job for job in jobs if job.pod_uid]
    return Running(
        sandboxes=[Sandbox("vision", job.pod_uid, job.pod_uid, "ascend", "") for job in pods],
        containers=[
            Container(job.container, job.container, [0], runtime="" if is_silent else "runc", is_unidentified=is_silent)
            for job in jobs
            if job.container
        ],
        pod_chips={job.pod_uid: [0] for job in pods},
        has_kubelet=has_kubelet,
        is_cri_silent=has_kubelet and is_silent,
    )


def replacements(clock):
    """The sources of `_chips/usage.py`, for the machine on which the current process has an operation running."""

    def machine():
        return clock.current.machine

    def smi(timeout):
        return SimpleNamespace(read=lambda: _reading(machine()))

    sources = {
        "require_root": lambda _doing: None,
        "NpuSmi": smi,
        "checkpoint": list,
        "confirmed_chips": lambda reading, _smi: (reading.chips if reading else [], True),
        "buses": SimpleNamespace(scan=inspections.functions),
        "procfs": SimpleNamespace(boot_id=lambda: machine().identity.boot_id),
        "running": SimpleNamespace(find=lambda: machine().looked_at(_running(machine()))),
        "driver_tree": SimpleNamespace(is_loaded=lambda: machine().driver.loaded, chip_nodes=lambda: CHIPS),
        "device_holders": SimpleNamespace(
            find=lambda: _holders(machine()),
            holder=lambda pid, chips: Holder(pid, "python", chips, "", ""),
            split_chips=list,
            is_our_query=lambda holder: holder.pid == OWN_QUERY.pid,
            chips_given=lambda _pid: [0],
        ),
    }
    return {(usage, name): source for name, source in sources.items()}
