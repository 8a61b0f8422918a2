"""A machine with an os_managed driver, which answers the bastion's operations."""

from ansible_collections.npuops.ascend.plugins.module_utils._base.check import UNKNOWN, Check
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Activity
from ansible_collections.npuops.ascend.plugins.module_utils._driver import checks
from ansible_collections.npuops.ascend.plugins.module_utils._driver.install import ChipWait
from ansible_collections.npuops.ascend.plugins.module_utils._driver.request import DriverResult
from ansible_collections.npuops.ascend.plugins.module_utils._network.ports import Network
from ansible_collections.npuops.ascend.plugins.module_utils._system.identity import Identity
from ansible_collections.npuops.ascend.plugins.module_utils._system.kept_packages import Parcel
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.chip_start import Progress

from support import inspections
from support.inspections import but

INSTALL_SECONDS, BOOT_SECONDS = 2, 2
SOUND = inspections.verification()


class Node:
    def __init__(self, name, fleet):
        self.name, self.fleet = name, fleet
        self.boots = 1
        self.is_up = True
        self.driver = inspections.DRIVER
        self.kept = ["kept"]
        self.record = None
        # The process that has the node's lock.
        self.installer = None
        self.cannot_reset_chips = False
        self.task_runs = 0

    @property
    def identity(self):
        return Identity(self.name, f"{self.name}-boot-{self.boots}", f"{self.name}-machine")

    def read_network(self, further_names, only_if_configured):
        return Network(self.identity, "910b", [])

    @property
    def is_locked(self):
        return bool(self.installer and self.installer.is_alive)

    def reboot(self):
        def start():
            self.fleet.clock.sleep(BOOT_SECONDS)
            self.is_up, self.boots = True, self.boots + 1
            self.driver = but(self.driver, loaded=self.driver.complete, reboot_pending=False)
            self.fleet.reconcile()

        if self.installer:
            self.fleet.clock.kill(self.installer)
        if self.is_up:
            self.is_up = False
            self.fleet.reconcile()
            self.fleet.clock.spawn(start)

    def _holders(self):
        return [inspections.holder(pod["metadata"]["uid"]) for pod in self.fleet.jobs_on(self.name)]

    # The operations, each under its own name.

    def inspect(self, **_wanted):
        found = {"driver": self.driver, "kept_packages": self.kept, "upgrade": self.record}
        return but(inspections.NODE, found, identity=self.identity, records=["driver"])

    def verify(self, expected):
        found = [check for check in SOUND.checks if check.id != "driver.loaded"]
        found.append(checks.loaded(self.driver, inspections.KERNEL))
        if self.driver.version:
            found.append(checks.version_check(self.driver, None, "auto", expected.driver_version or "", ""))
        if self.record:
            found.append(Check("node.upgrade", UNKNOWN, self.record.standing, self.record.advice(expected.host)))
        return but(
            SOUND,
            checks=found,
            usage={"holders": self._holders()},
            node={"hostname": self.name, "boot_id": self.identity.boot_id, "machine_id": self.identity.machine_id},
            versions={"driver": self.driver.version},
        )

    def activity(self):
        return Activity(self.identity.boot_id, self._holders(), [])

    def save(self, record):
        self.record = record

    def end(self, disown=False):
        self.record = None

    def end_if_untouched(self):
        if self.record and not self.record.touched:
            self.record = None

    def tidy(self):
        if not self.record:
            self.kept = [self.driver.installer.sha256]

    def keep(self, packages):
        self.kept = [*self.kept, *(package.sha256 for package in packages)]

    def await_chips(self, **_wanted):
        return ChipWait(Progress(2, 2), is_settled=True)

    def forget_chips(self):
        pass

    def install(self, wanted, package, os_files):
        """It goes on when the bastion is killed, and not when the node reboots."""

        def build():
            self.fleet.clock.sleep(INSTALL_SECONDS)
            self.driver = but(self.driver, complete=True, loaded=True, reboot_pending=self.cannot_reset_chips)
            self.fleet.reconcile()

        if self.driver.version == wanted.version and self.driver.runs_now_or_after_reboot:
            return DriverResult(self.driver.reboot_pending)
        if self.driver.version not in ("", wanted.version) and self.driver.complete and not wanted.replace:
            raise AscendError(f"Driver {self.driver.version} appeared on the node during this run.", "Run again.")
        self.fleet.disturb(self.name, "an install")
        self.keep([package])
        installer = Parcel(package.name, package.sha256)
        self.driver = but(inspections.DRIVER, version=wanted.version, complete=False, loaded=False, installer=installer)
        self.fleet.reconcile()
        self.installer = self.fleet.clock.spawn(build)
        self.fleet.clock.join(self.installer)
        return DriverResult(self.driver.reboot_pending)

    def remove(self):
        self.fleet.disturb(self.name, "an uninstall")
        self.driver, self.kept = inspections.NO_DRIVER.driver, []
        self.fleet.reconcile()
        return False
