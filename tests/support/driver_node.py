"""A node with two 910B chips in a temporary root, on which the npu_driver role runs with the product's own node code.

The stand-ins leave the files that the vendor's programs, systemd and the kernel leave. Nothing is mounted or loaded.
"""

import grp
import hashlib
import json
import os
import pwd
import shutil
import sys
from pathlib import Path

from ansible_collections.npuops.ascend.plugins.module_utils._base.operation import TRAITS
from ansible_collections.npuops.ascend.plugins.module_utils._chips import in_use
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage
from ansible_collections.npuops.ascend.plugins.module_utils._driver import driver_state, stage_boot
from ansible_collections.npuops.ascend.plugins.module_utils._node import observed, verification
from ansible_collections.npuops.ascend.plugins.module_utils._system import os_packages, process
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import chip_start
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.all_roles import plan
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.driver import tasks
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.npu_verification import expected
from lab.vendor.hardware import MODELS
from lab.vendor.tables import Layout, fields

from support import package_files
from support.inspections import KERNEL
from support.memory_host import MemoryHost
from support.temporary_root import Killed, TemporaryRoot, failure, write

VERSION, FACTORY_FIRMWARE = "24.1.0", "7.1.0"
CHIPS = MODELS["910b"].chips[:2]
INFO, HCCN_CONF, LISTS = "/etc/ascend_install.info", "/etc/hccn.conf", "/root/ascend_check"
UNIT_LINK = f"/etc/systemd/system/multi-user.target.wants/{driver_state.STAGE_UNIT}"
TREE = {
    "tools/npu-smi": "#!/bin/sh",
    "tools/device_boot_init.sh": "#!/bin/sh",
    "lib64/driver/libdcmi.so": "library",
    "device/image": "what the chips boot",
}
# Each module with those that it says it needs. ts_agent also needs drv_pcie_host, and does not say so.
MODULES = {"ts_agent": "vfio", "drv_pcie_host": "drv_base", "drv_base": "", "tc_pcidev": ""}


def bundle_of(version=VERSION, kernel=KERNEL, has_table=True, more=()):
    members = {f"driver/{name}": text for name, text in TREE.items()} | {"driver/version.info": f"Version={version}"}
    members |= {f"driver/host/{name}.ko": f"vermagic={kernel}" for name in (*MODULES, *more)}
    if has_table:
        members["etc/dms_events_conf.lst"] = "severities"
    checksums = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in members.items()}
    manifest = {"format": 1, "driver_version": version, "family": "910b", "kernel": kernel, "arch": "aarch64"}
    return package_files.archive({"manifest.json": json.dumps(manifest | {"checksums": checksums})} | members)


class NodesHost(MemoryHost):
    """Each round trip is a new process on the node."""

    def exchange(self, calls):
        for reading in (observed.driver, observed.next_kernel, observed.engine, observed.runtime):
            reading.cache_clear()
        return super().exchange(calls)

    def upload(self, local, remote):
        super().upload(local, remote)
        shutil.copyfile(local, remote)

    def fetch(self, remote, local):
        shutil.copyfile(remote, local)


class DriverNode(TemporaryRoot):
    def __init__(self, monkeypatch, folder):
        super().__init__(monkeypatch, folder)
        self.folder, self.packages = folder, folder / "packages"
        self.packages.mkdir()
        self.usage = Usage()
        self.runs = self.boots = 0
        # What goes wrong: the installer's error or its wish for a reboot, modules that do not load, chips that stay silent.
        self.installer_error, self.installer_wants_reboot = "", False
        self.bad_modules, self.silent_chips = set(), set()
        self.running_version, self.running_firmware = "", FACTORY_FIRMWARE
        self.ids, self.owners, self.journal = {"uid": {"ops": 2000}, "gid": {"ops": 2000}}, {}, ""
        self._stand_in(monkeypatch)
        for chip in CHIPS:
            for name, value in {"vendor": "0x19e5", "device": "0xd802"}.items():
                write(f"/sys/bus/pci/devices/{chip.bus.lower()}/{name}", value)
        write("/etc/os-release", "ID=debian\nVERSION_ID=12\n")
        os.mkdir("/uploads")
        self.add_kernel(KERNEL)
        self.boot(KERNEL)

    def _stand_in(self, monkeypatch):
        self.programs |= dict.fromkeys((*os_packages.TOOLS, "ps", "chkconfig", "ldconfig"), lambda *_words: "")
        self.programs |= {
            # The inspection asks Python which libdcmi.so the loader finds.
            os.path.basename(sys.executable): lambda *_words: failure("cannot open shared object file"),
            "bash": self._run_file,
            "uninstall.sh": self._uninstall,
            "npu-smi": self._npu_smi,
            "hccn_tool": lambda *_words: "",
            "systemctl": self._systemctl,
            "journalctl": lambda *_words: self.journal,
            "mount": self._mount,
            "umount": self._umount,
            "modinfo": self._modinfo,
            "modprobe": lambda name: os.makedirs(f"/sys/module/{name}"),
            "insmod": self._insmod,
            "groupadd": lambda *words: self._add_id("gid", words),
            "useradd": lambda *words: self._add_id("uid", words),
        }
        for module, kind, by_name, by_id in (
            (pwd, "uid", "getpwnam", "getpwuid"),
            (grp, "gid", "getgrnam", "getgrgid"),
        ):
            monkeypatch.setattr(module, by_name, lambda name, ids=self.ids[kind]: (name, "x", ids[name]))
            monkeypatch.setattr(
                module, by_id, lambda number, ids=self.ids[kind]: ({n: k for k, n in ids.items()}[number],)
            )
        monkeypatch.setattr(shutil, "chown", lambda path, *account: self.owners.update({path: account}))
        monkeypatch.setattr(os, "uname", lambda: os.uname_result(("Linux", "npu-1", KERNEL, "", "aarch64")))
        monkeypatch.setattr(os, "umask", lambda _mask: 0o022)
        monkeypatch.setattr(in_use, "current_usage", lambda _timeout: self.usage)
        monkeypatch.setattr(verification, "survey", lambda _reading: self.usage)

    # The machine.

    def add_kernel(self, kernel):
        write(f"/boot/vmlinuz-{kernel}")
        os.makedirs(f"/lib/modules/{kernel}/build")

    def boot(self, kernel=KERNEL):
        self.boots, self.kernel, self.running_version = self.boots + 1, kernel, ""
        self.binds.clear()
        self._list_mounts()
        for folder in ("/run", "/dev", "/sys/module"):
            shutil.rmtree(folder, ignore_errors=True)
            os.makedirs(folder)
        write("/proc/sys/kernel/osrelease", kernel)
        write("/proc/sys/kernel/random/boot_id", f"boot-{self.boots}")
        write("/proc/sys/net/unix/max_dgram_qlen", "512")
        write("/proc/sys/net/core/wmem_max", "9999999")
        for name in ("enabled", "shmem_enabled"):
            write(f"/sys/kernel/mm/transparent_hugepage/{name}", "always [never]")
        self.running_firmware = driver_state.read().firmware or FACTORY_FIRMWARE
        if os.path.exists(UNIT_LINK):
            self._systemctl("restart")
        elif os.path.exists(module := f"/lib/modules/{kernel}/updates/drv_pcie_host.ko"):
            self._load(Path(module).read_text())

    def _load(self, version):
        os.makedirs("/sys/module/drv_pcie_host", exist_ok=True)
        self.running_version = version
        for name in ("davinci_manager", "devmm_svm", "hisi_hdc"):
            write(f"/dev/{name}", mode=0o600)
        self.start_chips()

    def start_chips(self):
        for number in set(range(len(CHIPS))) - self.silent_chips:
            if not os.path.exists(f"/dev/davinci{number}"):
                write(f"/dev/davinci{number}", mode=0o600)

    def loaded_modules(self):
        return set(os.listdir("/sys/module"))

    # The vendor's programs.

    def install_by_hand(self, version=VERSION, base="/usr/local/Ascend"):
        for name, text in (TREE | {"version.info": f"Version={version}", "script/uninstall.sh": ""}).items():
            write(f"{base}/driver/{name}", text, 0o755)
        for name in MODULES:
            write(f"/lib/modules/{self.kernel}/updates/{name}.ko", version)
        write("/etc/dms_events_conf.lst", "severities")
        write(INFO, f"Driver_Install_Type=full\nDriver_Install_Path_Param={base}\nDriver_Install_Status=complete\n")
        if not self.installer_wants_reboot:
            self._load(version)

    def _run_file(self, path, *flags):
        version = os.path.basename(path).removesuffix(".run").split("_")[1]
        if "firmware" in os.path.basename(path):
            return write("/usr/local/Ascend/firmware/version.info", f"Version={version}")
        if any(version in text or "\0" in text for text in map(Path.read_text, Path(LISTS).glob("*.crl"))):
            return failure("[ERROR]Device_images_crl_check failed")
        if "occupied" in self.installer_error:
            return failure(self.installer_error)
        write(HCCN_CONF)
        write(INFO, "Driver_Install_Type=full\n")
        write("/var/lib/dkms/davinci_ascend/1.0/build/make.log", self.installer_error)
        self.programs.get("the build", lambda: None)()
        self.steps += 1
        if self.installer_error:
            return failure("[ERROR]Dkms install failed")
        self.install_by_hand(version)
        return process.CommandResult(2 if self.installer_wants_reboot else 0, "", "")

    def _uninstall(self, *flags):
        for folder in ("/usr/local/Ascend/driver", f"/lib/modules/{self.kernel}/updates"):
            shutil.rmtree(folder)
        os.unlink(INFO)
        write(HCCN_CONF)
        if "--force" not in flags:
            shutil.rmtree("/sys/module/drv_pcie_host")

    def _npu_smi(self, *words):
        if not self.running_version:
            return failure("dcmi module initialize failed. ret is -8005")
        if "board" in words:
            return fields({"Firmware Version": self.running_firmware})
        layout = Layout(MODELS["910b"])
        rows = [layout.chip(chip, "OK") for number, chip in enumerate(CHIPS) if number not in self.silent_chips]
        return layout.head(self.running_version) + "".join(rows) if words == ("info",) else ""

    def installs(self):
        """The kind of package and the flags of each run of one."""
        return [
            ("firmware" if "firmware" in Path(path).name else "driver", *flags) for path, *flags in self.calls("bash")
        ]

    # The system's programs.

    def _systemctl(self, verb, *_words):
        if verb == "enable":
            write(UNIT_LINK)
        if verb == "restart":
            self.journal = stage_boot.main() or ""
            return process.CommandResult(1 if self.journal else 0, "", "")
        return "ActiveState=inactive"

    def _list_mounts(self):
        write("/proc/self/mountinfo", "".join(f"1 1 0:1 / {target} ro - ext4 disk ro\n" for target in self.binds))

    def _mount(self, *words):
        if words[0] == "--bind":
            self.binds[words[2]] = words[1]
            self._list_mounts()

    def _umount(self, _lazily, target):
        del self.binds[target]
        self._list_mounts()

    def _modinfo(self, *paths):
        return "".join(f"filename: {path}\ndepends: {MODULES.get(Path(path).stem, '')}\n" for path in paths)

    def _insmod(self, path):
        name = Path(path).stem
        needs = {*MODULES.get(name, "").split(), *(["drv_pcie_host"] if name == "ts_agent" else [])}
        if name == "drv_pcie_host":
            self.steps += 1
        if name in self.bad_modules:
            return failure("insmod: ERROR: could not insert module: Cannot allocate memory")
        if needs - self.loaded_modules():
            return failure("insmod: ERROR: could not insert module: Unknown symbol in module")
        os.makedirs(f"/sys/module/{name}")
        if name == "drv_pcie_host":
            self._load(Path(path).parent.with_name("version.info").read_text().partition("=")[2].strip())
        return ""

    def _add_id(self, kind, words):
        self.ids[kind][words[-1]] = int(words[words.index(f"--{kind}") + 1]) if f"--{kind}" in words else 1000

    # The bastion.

    def offer(self, *names):
        package_files.fill(self.packages, names)

    def offer_bundle(self, version=VERSION, kernel=KERNEL, **contents):
        (self.packages / package_files.bundle(version, kernel)).write_bytes(bundle_of(version, kernel, **contents))

    def host(self, **variables):
        """The node as a new run sees it."""
        self.runs += 1
        (self.folder / f"run-{self.runs}").mkdir()
        operations = {function: function for function in TRAITS if function is not chip_start.is_booting}
        usual = {
            "ascend_packages_dir": str(self.packages),
            "ascend_kubernetes": False,
            "npu_runtime_engine": "none",
            "npu_verify_network": False,
            "npu_driver_chip_wait": 2,
        }
        return NodesHost(self.folder / f"run-{self.runs}", operations, **usual | variables)

    def converge(self, **variables):
        """Run the role's tasks up to the reboot. Return the host, which knows what the run changed and sent."""
        host = self.host(**variables)
        if todo := plan(host, ["npu_driver"]).get("driver"):
            for is_due, task in (
                (todo.deploy, tasks.install_driver),
                (todo.repair_copies, tasks.repair_copies),
                (todo.flash, tasks.flash),
            ):
                if is_due:
                    task(host)
        return host

    def is_killed_in(self, work, after_steps):
        """Return False if the work has fewer steps, and so has ended."""
        self.killed_at = self.steps + after_steps
        try:
            work()
        except Killed:
            return True
        finally:
            self.killed_at = None
        return False

    def checks(self, **variables):
        host = self.host(**variables)
        return {check.id: check for check in host.run(verification.verify, expected(host)).checks}

    def troubles(self, **variables):
        """The status of each check of the driver and the chips that does not pass."""
        return {
            name: check.status
            for name, check in self.checks(**variables).items()
            if check.status not in ("pass", "skipped") and not name.startswith("runtime.")
        }
