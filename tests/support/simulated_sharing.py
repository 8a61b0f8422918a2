"""A node whose sharing is set by the product's own operations, against the simulator's npu-smi in this process."""

import contextlib
import io
import os
import sys
import threading

from ansible_collections.npuops.ascend.plugins.module_utils._chips import held_sharing, in_use, sharing, sharing_boot
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage, current_usage
from ansible_collections.npuops.ascend.plugins.module_utils._node.standalone import HostState, host_state
from ansible_collections.npuops.ascend.plugins.module_utils._system import holders, process, procfs, systemd
from ansible_collections.npuops.ascend.plugins.module_utils._system.holders import Holder
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import chip_start, driver_tree, smi_sharing
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.smi import NpuSmi
from lab.vendor import hardware, kernel_driver, sharing_state
from lab.vendor import sharing as simulator

from support.memory_host import MemoryHost
from support.simulated_chips import SimulatedChips

OPERATIONS = (
    *(sharing.read_sharing, sharing.set_sharing, sharing.set_container_mode, sharing.forget_held),
    *(sharing.install_boot_unit, sharing.remove_boot_unit, held_sharing.hold_sharing, held_sharing.put_sharing_back),
    held_sharing.drop_unused_hold,
)


class SharingNode(SimulatedChips):
    def __init__(self, monkeypatch, folder, model="310p"):
        super().__init__(monkeypatch, folder, model)
        self.folder, self.boots, self.units, self.hangs = folder, 1, {}, False
        # The chips that a job is on, and the slices that a container has.
        self.busy, self.held_slices = [], []
        # The number of further `npu-smi set` commands after which the node's process dies.
        self.dies_after = None
        self.one_at_a_time = threading.Lock()
        (folder / "dev").mkdir()
        (folder / "calls").touch()
        (folder / "vnpu.cfg").write_text("vnpu_config_recover:enable\n[vnpu-config start]\n[vnpu-config end]\n")
        stand_ins = {
            (sharing_state, "STATE"): folder / "state",
            (simulator, "CONFIG"): folder / "vnpu.cfg",
            (simulator, "CALLS"): folder / "calls",
            (simulator, "is_in_a_container"): lambda vnpu: vnpu.id in self.held_slices,
            (kernel_driver, "chips_in"): lambda _state: hardware.answering(),
            (kernel_driver, "refresh"): self._make_nodes,
            (smi_sharing, "CONFIG"): str(folder / "vnpu.cfg"),
            (holders, "DEVICES"): str(folder / "dev"),
            (sharing, "PROGRAM"): str(folder / "records/restore_sharing"),
            (NpuSmi, "run"): lambda _smi, *words, answers="", **_limits: self.npu_smi(*words, answers=answers),
            (driver_tree, "is_loaded"): lambda: True,
            (driver_tree, "find"): lambda: str(folder),
            (chip_start, "wait"): lambda _seconds: None,
            (procfs, "boot_id"): lambda: f"boot-{self.boots}",
            (in_use, "current_usage"): self._usage,
            (systemd, "install"): self.units.__setitem__,
            (systemd, "uninstall"): lambda unit: self.units.pop(unit, None),
            (systemd, "is_installed"): lambda unit, text=None: unit in self.units and text in (None, self.units[unit]),
            (os, "geteuid"): lambda: 0,
            (sys, "argv"): [],
        }
        for (owner, name), stand_in in stand_ins.items():
            monkeypatch.setattr(owner, name, stand_in)

    def _usage(self, timeout):
        return Usage(holders=[Holder(70 + chip, "python", [chip], "", "") for chip in self.busy])

    def _make_nodes(self):
        wanted = {self.folder / f"dev/vdavinci{vnpu.id}" for vnpu in sharing_state.vnpus()}
        for path in set(self.folder.glob("dev/vdavinci*")) - wanted:
            path.unlink()
        for path in wanted:
            path.touch()

    def npu_smi(self, *words, answers=""):
        if self.hangs:
            raise process.TimedOut("npu-smi gives no answer.")
        if f"{words[0]} {''.join(words[2:3])}" not in simulator.COMMANDS:
            return self._npu_smi(words)
        if words[0] == "set" and self.dies_after is not None:
            self.dies_after -= 1
            if self.dies_after < 0:
                self.dies_after = None
                raise KeyboardInterrupt
        with self.one_at_a_time, contextlib.redirect_stdout(io.StringIO()) as said:
            sys.argv[:], stdin, sys.stdin = ["npu-smi", *words], sys.stdin, io.StringIO(answers)
            status, sys.stdin = simulator.main(), stdin
        return process.CommandResult(status, said.getvalue(), "")

    def by_hand(self, command):
        assert self.npu_smi("set", "-t", *command.split(), answers="y\n").status == 0

    def host(self, **variables):
        operations = {operation: operation for operation in OPERATIONS} | {current_usage: self._usage}
        operations[host_state] = HostState(None)
        return MemoryHost(self.folder, operations, **{"ascend_kubernetes": False} | variables)

    def lose_all(self):
        for chip in self.model.chips:
            sharing_state.forget(chip)
        self._make_nodes()

    def reboot(self):
        self.boots += 1
        self.lose_all()
        sys.argv[:] = ["program", "0"]
        return sharing_boot.main() if self.units else None

    @property
    def slices(self):
        return {vnpu.id: vnpu.template for vnpu in sharing_state.vnpus()}

    @property
    def shared(self):
        return [chip.physical for chip in self.model.chips if sharing_state.setting(f"shared-{chip.physical}")]

    @property
    def calls(self):
        return [line.split()[0] for line in (self.folder / "calls").read_text().splitlines()]
