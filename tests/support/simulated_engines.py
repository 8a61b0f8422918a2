"""The simulator's KAE engines in a temporary folder, for the node's code to work on with no FUSE and no root."""

import errno
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

from ansible_collections.npuops.ascend.plugins.module_utils._engine import running, sockets
from ansible_collections.npuops.ascend.plugins.module_utils._engine.cri import Sandbox
from ansible_collections.npuops.ascend.plugins.module_utils._engine.kubelet import Grant
from ansible_collections.npuops.ascend.plugins.module_utils._kae import kae_devices, kae_operations, qos, setup
from ansible_collections.npuops.ascend.plugins.module_utils._system import kept_packages, pci, process, records, systemd
from lab.vendor import hardware, kae_model, kae_modules

PF, VF, SECOND_VF = "0000:79:00.0", "0000:79:00.1", "0000:79:00.2"
OTHER_PF, OTHER_VF, EIGHTH_VF = "0000:b9:00.0", "0000:b9:00.1", "0000:b9:01.0"
SEC_PF, ZIP_PF = "0000:76:00.0", "0000:75:00.0"
HPRE = "kae.kunpeng.com/hisi_hpre"


class SystemCalls:
    """Stands in for `os`. A descriptor is its file's path, and the model answers each read and write."""

    def __init__(self, engines):
        self._engines = engines

    def __getattr__(self, name):
        return getattr(os, name)

    def open(self, path, _flags):
        os.stat(path)
        if path.endswith("alg_qos") and hardware.fault("kae-lockdown") is not None:
            raise kae_model.fail(errno.EPERM)
        return Path(path)

    def close(self, _path):
        pass

    def read(self, path, _size):
        model = self._engines.model
        return model.read_qos(model.functions[path.parent.name])

    def write(self, path, data):
        engines = self._engines
        function = engines.model.functions[path.parent.name]
        if path.name == "alg_qos":
            engines.writes.append((function.address, data.decode().strip()))
            return engines.model.write_qos(function, data, 0)
        engines.model.set_vfs(function, data.decode())
        engines.show()
        return len(data)


class SimulatedEngines:
    """A node that has just booted: two HPRE cards, one SEC and one ZIP, each with its module and no VF."""

    def __init__(self, monkeypatch, root, proc):
        self.root, self.proc = root, proc
        # Each line that was written to an alg_qos, with the function whose file that is.
        self.writes = []
        self.unloads, self.grants, self.lacks_modules, self.seconds = [], [], False, 0
        self._shown = {}
        for folder in ("faults", "devices", "debug", "units/multi-user.target.wants"):
            (root / folder).mkdir(parents=True)
        calls, clock = SystemCalls(self), SimpleNamespace(monotonic=lambda: self.seconds, sleep=self._sleep)
        patches = {
            hardware: {"FAULTS": root / "faults"},
            kae_model: {
                "FAULTS": root / "faults",
                "PCI": root / "devices",
                "_open_files": list,
                "time": SimpleNamespace(sleep=lambda _seconds: None),
            },
            kae_modules: {"Path": lambda _sys, *below: root.joinpath("module", *below), "_tell": self._tell},
            pci: {"DEVICES": f"{root}/devices"},
            pci.attribute: {"__defaults__": (f"{root}/devices",)},
            kae_devices: {"MODULES": f"{root}/module"},
            qos: {"DEBUGFS": f"{root}/debug", "LOCKDOWN_FILE": f"{root}/lockdown", "os": calls, "time": clock},
            setup: {"os": calls},
            kae_operations: {
                "PROGRAM": f"{root}/state/records/restore_kae",
                "MODULE_OPTIONS": f"{root}/modprobe.conf",
                "require_root": lambda _doing: None,
                "checkpoint": lambda: self.grants,
            },
            records: {"FOLDER": f"{root}/state/records", "PACKAGES": f"{root}/state/records/packages"},
            kept_packages: {"PACKAGES": f"{root}/state/records/packages"},
            systemd: {"UNITS": f"{root}/units"},
            process: {"run": self._run},
            running: {"find": self._running},
            sockets: {"listener": lambda _path: None},
        }
        for target, values in patches.items():
            for name, value in values.items():
                monkeypatch.setattr(target, name, value)
        self.boot()

    def boot(self):
        """As udev does, load each module with the options that modprobe's files give."""
        self.model = kae_model.Engines()
        shutil.rmtree(self.root / "module", ignore_errors=True)
        for engine in kae_model.DEVICE_IDS:
            self._modprobe(engine)
        self.show()

    def fault(self, name, value=""):
        (self.root / f"faults/kae-{name}").write_text(value)
        self.show()

    def reload(self, engine, *parameters):
        kae_modules.unload(engine)
        kae_modules.load(engine, list(parameters))
        self.show()

    def set_vfs(self, pf, number):
        self.model.set_vfs(self.model.functions[pf], str(number))
        self.show()

    def bind(self, address, driver):
        self.model.bind(self.model.functions[address], driver)
        self.show()

    def give_to_pod(self, address):
        self.grants.append(Grant("train", HPRE, [address], None))

    def open_in_process(self, address):
        (self.proc.add(4242, "nginx") / "fd/3").symlink_to(f"/dev/{self.model.functions[address].uacce}")

    def vfs(self, pf):
        return len(self.model.vfs(self.model.functions[pf]))

    def values(self, *addresses):
        functions = (self.model.functions[address] for address in addresses)
        return [self.model.values.get((function.bus, function.index), 1000) for function in functions]

    def _sleep(self, seconds):
        self.seconds += seconds

    def _running(self):
        return running.Running([Sandbox("vision", grant.uid, grant.uid, "", "") for grant in self.grants])

    def _tell(self, engine, parameters):
        if parameters is None:
            self.model.unload(engine)
        else:
            self.model.load(engine, parameters)

    def _modprobe(self, engine, *words):
        options = self.root / "modprobe.conf"
        lines = [line.split() for line in options.read_text().splitlines()] if options.exists() else []
        kae_modules.load(engine, [*(line[2] for line in lines if line[:2] == ["options", engine]), *words])

    def _run(self, argv, *_limits):
        if argv[0] == "modinfo":
            return process.CommandResult(int(self.lacks_modules), "", "")
        if argv[0] == "systemctl":
            if argv[1] == "enable":
                (self.root / "units/multi-user.target.wants" / argv[-1]).symlink_to(f"../{argv[-1]}")
            return process.CommandResult(0, "ActiveState=inactive", "")
        if argv[:2] == ["modprobe", "-r"]:
            self.unloads.append(argv[2])
            kae_modules.unload(argv[2])
        else:
            try:
                self._modprobe(*argv[1:])
            except OSError as error:
                return process.CommandResult(1, "", f"modprobe: ERROR: {error}")
        self.show()
        return process.CommandResult(0, "", "")

    def _entries(self, function):
        """Its files in sysfs and debugfs. A Path stands for a link."""
        revision = hardware.fault("kae-revision") or "0x30"
        own = {
            "vendor": "0x19e5",
            "device": f"0x{kae_model.DEVICE_IDS[function.engine][bool(function.index)]}",
            "revision": revision,
        }
        if function.index:
            own["physfn"] = Path(f"../0000:{function.bus}:00.0")
        else:
            own |= {"sriov_totalvfs": kae_model.TOTAL_VFS, "sriov_numvfs": len(self.model.vfs(function))}
        if function.driver:
            own["driver"] = Path(f"../../drivers/{function.driver}")
        if function.uacce:
            own[f"uacce/{function.uacce}"] = ""
        if hardware.fault("kae-smmu") != "off":
            own["iommu_group"] = ""
        if self.model.is_suspended(function):
            own["power/runtime_status"] = "suspended"
        found = {f"devices/{function.address}/{name}": value for name, value in own.items()}
        if function.driver == function.engine:
            name = "alg_qos" if int(revision, 16) >= 0x30 else "regs"
            found[f"debug/{function.engine}/{function.address}/{name}"] = ""
        return found

    def show(self):
        """Bring the folder up to date with the model."""
        entries = (self._entries(function) for function in self.model.functions.values())
        wanted = {name: value for own in entries for name, value in own.items()}
        for name, _value in self._shown.items() - wanted.items():
            path = self.root / name
            path.unlink()
            while len(path.parent.relative_to(self.root).parts) > 1 and not os.listdir(path.parent):
                path = path.parent
                path.rmdir()
        for name, value in wanted.items() - self._shown.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(value, Path):
                path.symlink_to(value)
            else:
                path.write_text(f"{value}\n")
        self._shown = wanted
