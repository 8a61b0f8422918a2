"""Bring the engines' modules, VFs and QoS to what is wanted. The same code restores them at boot."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass, replace
from typing import Callable

from .._base.errors import AscendError, Impact, Problem, as_ascend_error, short_list
from .._system import files, pci, process
from . import kae_devices, qos
from .kae_devices import KaeFunction
from .kae_record import RECORD, KaeSpec

NO_ENGINE = (
    "Engines are missing from the bus without their licence (load it in the iBMC, then power-cycle), "
    "with old firmware and, for SEC, while TEE is on in the BIOS."
)
NO_SMMU = (
    "uacce_mode=1 needs the SMMU, on in the BIOS and translating. Without it, use KAE's own driver with uacce_mode=2."
)


@dataclass(frozen=True)
class Difference:
    # The check that fails while it lasts.
    check: str
    what: str
    before: str
    after: str


@dataclass(frozen=True)
class PlannedChange:
    difference: Difference
    apply: Callable[[], None]


def _words(parameters: dict[str, str]) -> list[str]:
    return [f"{name}={value}" for name, value in parameters.items()]


def _binding_problem(engine: str, wanted: dict[str, str]) -> str:
    """Return why a loaded module does not serve its engines, or "".

    modprobe succeeds even if the driver binds no device, or cannot create the uacce device that was asked for.
    """
    pfs = [function for function in kae_devices.scan() if function.engine == engine and not function.is_vf]
    unbound = [pf.address for pf in pfs if not pf.driver]
    bare = [pf.address for pf in pfs if pf.driver == engine and not pf.uacce and wanted.get("uacce_mode", "0") != "0"]
    if unbound:
        return f"{unbound[0]} is not bound to it"
    return f"{bare[0]} has no uacce device" if bare else ""


def _load(engine: str, parameters: dict[str, str]) -> str:
    """Unload the module if it is loaded, and load it with these parameters. Return modprobe's error, or ""."""
    if kae_devices.parameters(engine) is not None:
        process.must_run(["modprobe", "-r", engine])
    done = process.run(["modprobe", engine, *_words(parameters)], 120)
    if not done.status:
        return ""
    return process.tail(done.output, 1) or "modprobe failed"


def _reload(engine: str, wanted: dict[str, str], before: dict[str, str] | None, must_bind: bool) -> None:
    """Load the module with the wanted parameters. If that fails, load it as before and raise an error."""
    problem = _load(engine, wanted)
    if not problem and must_bind:
        problem = _binding_problem(engine, wanted)
    if problem:
        # The driver's defaults stand in for a module that was not loaded.
        earlier = {name: value for name, value in (before or {}).items() if name in wanted}
        is_back = not _load(engine, earlier) and not _binding_problem(engine, earlier)
        raise AscendError(
            f"{engine} does not load with {' '.join(_words(wanted)) or 'its defaults'}: {problem}.",
            NO_SMMU if wanted.get("uacce_mode") == "1" else "See dmesg. Only KAE's own driver takes uacce_mode=2.",
            "It was loaded as before." if is_back else Impact.UNKNOWN,
        )


class SetupPlanner:
    """Compare the engines with what is wanted, and plan the changes. `pods` has the Pod that holds each VF."""

    def __init__(self, wanted: KaeSpec, pods: dict[str, str]) -> None:
        self.wanted = wanted
        self.pods = pods
        self.problems: list[Problem] = []
        self.functions = kae_devices.scan()
        self.pfs = [function for function in self.functions if not function.is_vf]

    def _refuse(self, detail: str, fix: str) -> None:
        if all(problem.detail != detail for problem in self.problems):
            self.problems.append(Problem(detail, fix))

    def _refuse_if_used(self, functions: list[KaeFunction], action: str) -> None:
        users = {**kae_devices.users(functions), **self.pods}
        used = [
            f"{function.address} by {users[function.address]}" for function in functions if function.address in users
        ]
        if used:
            self._refuse(
                f"{action} would destroy functions that are in use: {short_list(used)}.",
                "Run again when they are free.",
            )

    def modules(self) -> list[PlannedChange]:
        present = sorted({pf.engine for pf in self.pfs})
        absent = sorted(set(self.wanted.engines) - set(present))
        if absent or not present:
            self._refuse(f"No {short_list(absent) or 'KAE'} engine is on the PCI bus.", NO_ENGINE)
        return list(filter(None, map(self._module, present)))

    def _module(self, engine: str) -> PlannedChange | None:
        loaded, wanted = kae_devices.parameters(engine), self.wanted.of(engine).parameters
        has_parameters = loaded is not None and all(loaded.get(name, value) == value for name, value in wanted.items())
        # An engine that the inventory does not list is loaded if need be, and otherwise left as it is.
        is_listed = engine in self.wanted.engines
        binding_problem = _binding_problem(engine, wanted) if has_parameters and is_listed else ""
        if has_parameters and not binding_problem:
            return None
        if loaded is not None:
            self._refuse_if_used(
                [function for function in self.functions if function.engine == engine],
                f"Reloading {engine} for its parameters",
            )
            if files.read_text(f"{kae_devices.MODULES}/{engine}/refcnt").strip() not in ("", "0"):
                self._refuse(f"{engine} has other parameters, and is in use.", "Run again when it is free.")
        if process.run(["modinfo", engine]).status:
            self._refuse(f"This kernel has no {engine} module.", "Install KAE's driver for it.")
        pfs = [pf.address for pf in self.pfs if pf.engine == engine]
        if wanted.get("uacce_mode") == "1" and not all(os.path.exists(f"{pci.DEVICES}/{pf}/iommu_group") for pf in pfs):
            self._refuse(f"The SMMU is off for {engine}.", NO_SMMU)
        if loaded is None:
            was = "not loaded"
        else:
            was = binding_problem or " ".join(f"{name}={loaded.get(name)}" for name in wanted)
        after = " ".join(_words(wanted)) or "loaded"
        return PlannedChange(
            Difference("kae.modules", f"module {engine}", was, after),
            lambda: _reload(engine, wanted, loaded, is_listed),
        )

    def vfs(self) -> list[PlannedChange]:
        return list(filter(None, map(self._vfs_of, self.pfs)))

    def _vfs_of(self, pf: KaeFunction) -> PlannedChange | None:
        wanted = self.wanted.of(pf.engine).vfs
        now = kae_devices.count(pf, "sriov_numvfs")
        most = kae_devices.count(pf, "sriov_totalvfs")
        if wanted is None or wanted == now:
            return None
        if wanted > most:
            self._refuse(f"{pf.address} has at most {most} VFs, not {wanted}.", "Lower vfs.")
        self._refuse_if_used(
            [function for function in self.functions if function.is_vf and function.pf == pf.address],
            f"Changing {pf.address} from {now} to {wanted} VFs",
        )

        def create() -> None:
            try:
                # The kernel changes one count to another only by way of zero.
                if now and wanted:
                    _set_vfs(pf, 0)
                _set_vfs(pf, wanted)
            except OSError as error:
                with contextlib.suppress(OSError):
                    _set_vfs(pf, now)
                impact = f"It has {kae_devices.count(pf, 'sriov_numvfs')}."
                raise AscendError(
                    f"{pf.address} refuses {wanted} VFs: {error.strerror}.",
                    "A VF may be in use, or pf_q_num may leave too few queues; see dmesg.",
                    impact,
                ) from error

        return PlannedChange(Difference("kae.vfs", f"VFs of {pf.engine} {pf.address}", str(now), str(wanted)), create)

    def is_left_to_plugin(self, function: KaeFunction) -> bool:
        """Return True if the device plugin owns this function's QoS.

        With -enable-qos it overwrites that of each VF that it hands out.
        """
        return self.wanted.plugin_owns_vfs and function.is_host_vf

    def values(self) -> dict[KaeFunction, int]:
        """Return the wanted QoS of each function that has one, even if it is left to the plugin."""
        found = {}
        for function in self.functions:
            engine = self.wanted.of(function.engine)
            value = self.wanted.qos.get(function.address) or (engine.vf_qos if function.is_vf else engine.pf_qos)
            if value:
                found[function] = value
        return found

    def own_values(self) -> dict[KaeFunction, int]:
        """Return the wanted QoS of the functions that are not left to the plugin."""
        return {function: value for function, value in self.values().items() if not self.is_left_to_plugin(function)}

    def _future_pf(self, address: str) -> KaeFunction | None:
        """Return the PF that has this function, or will have it once its VFs exist. VFs follow their PF on its bus."""
        index = int(address[-4:-2], 16) * 8 + int(address[-1])
        for pf in self.pfs:
            vfs = self.wanted.of(pf.engine).vfs
            if pf.address[:-4] == address[:-4] and index <= (
                kae_devices.count(pf, "sriov_numvfs") if vfs is None else vfs
            ):
                return pf
        return None

    def check_qos(self, for_plugin: bool) -> None:
        """Add to `problems` each reason why the wanted QoS cannot be set."""
        named = {address: self._future_pf(address) for address in self.wanted.qos}
        for address in (address for address, pf in named.items() if pf is None):
            self._refuse(
                f"{address} is not a KAE function, and will not be one with the wanted VFs.", "Correct kae_qos."
            )
        for pf in self.pfs:
            engine = self.wanted.of(pf.engine)
            if for_plugin or pf in named.values() or engine.vf_qos or engine.pf_qos:
                try:
                    qos.check_support(pf, needs_driver=False)
                except AscendError as error:
                    hang = " With kae_device_plugin_qos, its Pods would hang in Terminating." if for_plugin else ""
                    self._refuse(error.detail + hang, error.fix)


def _set_vfs(pf: KaeFunction, number: int) -> None:
    descriptor = os.open(f"{pci.DEVICES}/{pf.address}/sriov_numvfs", os.O_WRONLY)
    try:
        os.write(descriptor, str(number).encode())
    finally:
        os.close(descriptor)


def apply(wanted: KaeSpec, pods: dict[str, str]) -> None:
    """Set the modules, then the VFs, then the QoS.

    Each step is planned anew, since the one before creates and destroys functions.
    """
    for stage in (SetupPlanner.modules, SetupPlanner.vfs):
        setup = SetupPlanner(wanted, pods)
        changes = stage(setup)
        if changes and setup.problems:
            raise AscendError(setup.problems[0].detail, setup.problems[0].fix, Impact.UNKNOWN)
        for change in changes:
            change.apply()
        remaining = stage(SetupPlanner(wanted, pods)) if changes else []
        if remaining:
            difference = remaining[0].difference
            raise AscendError(
                f"The change reported no error, but had no effect: {difference.what} has {difference.before}, not {difference.after}.",
                "See dmesg.",
                Impact.UNKNOWN,
            )
    values = SetupPlanner(wanted, pods).own_values()
    qos.converge(qos.resolve([(function.address, value) for function, value in values.items()]))


def restore() -> str | None:
    """Restore the recorded set-up at boot.

    Return the errors, or None. An error in one engine does not stop the others.
    """
    record, errors = RECORD.find(), []
    if record is None:
        return f"{RECORD.path} is gone."
    # Each engine is restored by itself. With none listed, one pass still loads the modules and sets the QoS.
    passes = [{name: spec} for name, spec in record.wanted.engines.items()] or [{}]
    for engines in passes:
        with_defaults = {name: replace(spec, parameters={}) for name, spec in engines.items()}
        for attempt in (engines, with_defaults):
            try:
                apply(replace(record.wanted, engines=attempt), {})
                break
            except (AscendError, OSError) as error:
                errors.append(str(as_ascend_error(error)))
    return "\n".join(dict.fromkeys(errors)) or None
