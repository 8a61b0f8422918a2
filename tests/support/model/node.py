"""A machine with an os_managed driver, which answers the bastion's operations."""

from dataclasses import dataclass

from ansible_collections.npuops.ascend.plugins.module_utils._base import wire
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, UNKNOWN, Check
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Code
from ansible_collections.npuops.ascend.plugins.module_utils._base.operation import Reply
from ansible_collections.npuops.ascend.plugins.module_utils._chips import in_use, usage
from ansible_collections.npuops.ascend.plugins.module_utils._chips.held_sharing import PutBack
from ansible_collections.npuops.ascend.plugins.module_utils._chips.reset import ResetDone, ResetPlan
from ansible_collections.npuops.ascend.plugins.module_utils._chips.sharing import SharingState
from ansible_collections.npuops.ascend.plugins.module_utils._driver import driver_checks
from ansible_collections.npuops.ascend.plugins.module_utils._driver.dkms import DkmsNeeds
from ansible_collections.npuops.ascend.plugins.module_utils._driver.driver_install import ChipWait
from ansible_collections.npuops.ascend.plugins.module_utils._driver.request import DriverResult
from ansible_collections.npuops.ascend.plugins.module_utils._engine.interface import EngineState
from ansible_collections.npuops.ascend.plugins.module_utils._network.ports import Network
from ansible_collections.npuops.ascend.plugins.module_utils._node.standalone import HostState
from ansible_collections.npuops.ascend.plugins.module_utils._system.identity import Identity
from ansible_collections.npuops.ascend.plugins.module_utils._system.kept_packages import PackageRef
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.chip_start import BootProgress
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.reset_command import ResetScope

from support import inspections, sick_chips
from support.inspections import but

from .chip_tests import ChipTests

INSTALL_SECONDS, BOOT_SECONDS = 2, 2
RESETTABLE = "Alarm 40F84E00"
SOUND = inspections.verification()


@dataclass(frozen=True)
class Job:
    """Work on chip 0: a Pod's, a plain container's, or a process of the host."""

    pid: int
    since: float
    pod_uid: str = ""
    container: str = ""
    # A container may have its chip for long before it opens it.
    computes: bool = True


class Node(ChipTests):
    def __init__(self, name, fleet):
        self.name, self.fleet = name, fleet
        super().__init__()
        self.boots = 1
        self.is_up = True
        self.driver = inspections.DRIVER
        self.kept = ["kept"]
        self.record = self.due = None
        # The processes that may have the node's lock: the vendor's installer, and a change that was only started.
        self.installer = self.started = None
        # By ticket, what such changes have answered since the boot.
        self.replies = {}
        self.install_seconds, self.boot_seconds, self.installs = INSTALL_SECONDS, BOOT_SECONDS, []
        # The versions whose build fails.
        self.does_not_build = ()
        # The running kernel, the one that boots next, and the driver versions that do not build for a new one.
        self.kernel = self.next_kernel = inspections.KERNEL
        self.too_old_for_new_kernel = ()
        # By NPU id, each MCU's version. And each flash of one, with the driver that ran then.
        self.mcu, self.mcu_flashes, self.mcu_that_fails = {"0": "23.3.6", "1": "23.3.6"}, [], None
        self.has_dkms = self.is_registered = False
        self.cannot_reset_chips = False
        self.task_runs = 0
        # Each start of the user's before and after tasks. And whether the service that they handle starts at boot.
        self.service_tasks, self.starts_service_at_boot = [], False
        self.has_kubelet = not fleet.is_standalone
        self.outside_jobs = []
        self.sick, self.attempts, self.resets = {}, [], 0
        self.smi_hangs = self.engine_hangs = False
        # The code of the error with which each reset ends. It then cures nothing.
        self.reset_error = None
        # When npu-smi was asked for the chips' health.
        self.queries = []
        self.has_functions = True
        # Until then chip 1 is still booting, and does not answer.
        self.chips_boot_until = 0
        # How many chips the device plugin withholds from the kubelet.
        self.withheld = 0
        # The process of the user's task, and the one that waits for the reboot which that has scheduled.
        self.task = self.scheduled_reboot = None
        # A host with no cluster keeps its claim itself.
        self.claim, self.heartbeat, self.service = None, 0, None
        # By run, when it last read who uses the node. And what happens right after each coming look.
        self.last_looks, self.after_looks = {}, []

    @property
    def identity(self):
        return Identity(self.name, f"{self.name}-boot-{self.boots}", f"{self.name}-machine")

    def read_network(self, further_names, only_if_configured):
        return Network(self.identity, "910b", [])

    @property
    def lock_holder(self):
        return next((process for process in (self.installer, self.started) if process and process.is_alive), None)

    @property
    def is_locked(self):
        return self.lock_holder is not None

    def answer(self, call):
        try:
            return Reply(wire.dump(getattr(self, call.function.__name__)(**call.arguments)))
        except AscendError as error:
            return Reply(problem=error.as_problem())

    def start(self, call):
        self.started = self.fleet.clock.spawn(lambda: self.replies.update({call.ticket: self.answer(call)}))
        self.started.machine, self.started.run = self, self.fleet.clock.current.run
        return Reply()

    def reboot(self):
        def start():
            self.fleet.clock.sleep(self.boot_seconds)
            self.is_up, self.boots = True, self.boots + 1
            self.kernel = self.next_kernel
            loads = self.driver.complete and self.kernel in self.driver.kernels
            self.driver = but(self.driver, loaded=loads, reboot_pending=False)
            self.fleet.reconcile()
            if self.starts_service_at_boot:
                self.fleet.start_service(self.name)

        for process in filter(None, (self.installer, self.started, self.task, self.scheduled_reboot)):
            self.fleet.clock.kill(process)
        self.stop_tests()
        self.replies = {}
        self.outside_jobs, self.sick, self.smi_hangs, self.engine_hangs = [], {}, False, False
        if self.is_up:
            self.is_up = False
            self.fleet.reconcile()
            self.fleet.clock.spawn(start)

    def jobs(self):
        pods = self.fleet.jobs_on(self.name)
        return [Job(1000, 0, pod["metadata"]["uid"]) for pod in pods] + self.outside_jobs

    def lose_driver(self):
        self.driver, self.kept = inspections.NO_DRIVER.driver, []
        self.fleet.reconcile()

    def chips(self):
        booting = {1: "Missing"} if self.fleet.clock.now < self.chips_boot_until else {}
        return sick_chips.facts(self.sick | booting).usage.chips

    def looked_at(self, answer):
        self.last_looks[self.fleet.clock.current.run] = self.fleet.clock.now
        if self.after_looks and (event := self.after_looks.pop(0)):
            self.fleet.clock.spawn(event)
        return answer

    @property
    def has_pending_work(self):
        return any(process and process.is_alive for process in (self.task, self.scheduled_reboot, self.tester))

    @property
    def _engine(self):
        return "none" if self.fleet.is_standalone else "containerd"

    def _usage(self):
        return usage.current_usage(timeout=1)

    # The operations, each under its own name.

    def collect(self, ticket):
        if ticket not in self.replies:
            raise AscendError("The node has restarted.", code=Code.INTERRUPTED)
        if self.replies[ticket].problem:
            raise self.replies[ticket].problem.as_error()
        return self.replies[ticket].value

    def inspect(self, with_mcu=False, **_wanted):
        found = {"driver": self.driver, "kept_packages": self.kept, "upgrade": self.record}
        found |= {"kernel": self.kernel, "next_kernel": self.next_kernel}
        found |= {"installed_kernels": sorted({inspections.KERNEL, self.next_kernel})}
        found |= {"mcu": dict(self.mcu) if with_mcu and self.driver.loaded else {}}
        if self.fleet.is_standalone:
            found |= {"engine": EngineState("none")}
        return but(
            inspections.NODE,
            found,
            identity=self.identity,
            records=["driver", "upgrade-due"] if self.due else ["driver"],
        )

    def verify(self, expected):
        found = [check for check in SOUND.checks if check.id != "driver.loaded"]
        found.append(driver_checks.loaded(self.driver, inspections.KERNEL))
        if self.driver.version:
            found.append(driver_checks.version_check(self.driver, None, "auto", expected.driver_version or "", ""))
        if any(chip.health == "Missing" for chip in self.chips()):
            found.append(Check("chips.visible", FAIL, "A chip does not answer."))
        if expected.mcu_version:
            found.append(driver_checks.mcu_version(self.mcu, expected.mcu_version, is_virtual=False))
        if self.sick:
            found.append(Check("chips.health", FAIL, "A chip is unwell."))
        if self.record:
            found.append(Check("node.upgrade", UNKNOWN, self.record.description, self.record.advice(expected.host)))
        return but(
            SOUND,
            checks=found,
            usage=self._usage(),
            node={
                "engine": self._engine,
                "hostname": self.name,
                "boot_id": self.identity.boot_id,
                "machine_id": self.identity.machine_id,
            },
            versions={"driver": self.driver.version},
        )

    def current_usage(self, timeout):
        return self._usage()

    def boot_id(self):
        return self.identity.boot_id

    def running_tasks(self, marks):
        return ["sh (pid 7)"] if self.task and self.task.is_alive and self.task.digest in marks else []

    def coming_shutdown(self):
        return "a reboot is scheduled" if self.scheduled_reboot and self.scheduled_reboot.is_alive else ""

    def host_state(self):
        return HostState(self.claim, self.heartbeat, service=self.service)

    def swap_claim(self, expected, new, forgets_probe):
        if self.claim != expected:
            return False
        with self.fleet.watching():
            self.claim, self.heartbeat = new, self.heartbeat + 1
        return True

    def swap_service(self, expected, new):
        if self.service != expected:
            return False
        self.service = new
        return True

    def keep_probe(self, passed):
        pass

    def await_boot(self, seconds):
        pass

    def is_booting(self, seconds):
        return self.fleet.clock.now < self.chips_boot_until

    def device_facts(self, timeout=10, boot_seconds=600):
        self.queries.append(self.fleet.clock.now)
        found = but(sick_chips.facts(self.sick, identity=self.identity), usage=self._usage())
        if self.is_booting(boot_seconds):
            return but(found, is_booting=True, smi_error="The chips are still booting.")
        if self.smi_hangs or not self.driver.loaded:
            return but(found, faults=[], smi_error="npu-smi gives no answer.", is_stuck=self.smi_hangs)
        return found

    def recent_attempts(self, days):
        return self.attempts

    def pci_inodes(self):
        return {f"0000:c{number}:00.0": self.boots + self.resets for number in range(2) if self.has_functions}

    def record_attempts(self, attempts):
        self.attempts = [*self.attempts, *(but(attempt, boot_id=self.identity.boot_id) for attempt in attempts)]

    def record_cures(self, still_bad):
        self.attempts = [but(attempt, has_cured=attempt.chip not in still_bad) for attempt in self.attempts]

    def remember_chips(self):
        pass

    def plan_reset(self, chip):
        return ResetPlan(chip, [0, 1], ResetScope.NODE, "the server resets as a whole")

    def reset_and_record(self, planned, attempts, seconds, question):
        in_use.require_idle(but(question, chips=planned.chips))
        self.fleet.disturb(self.name, "a reset")
        if self.reset_error:
            is_unconfirmed = self.reset_error == Code.RESET_UNCONFIRMED
            self.record_attempts(
                [but(attempts[0], is_unconfirmed=is_unconfirmed, error="" if is_unconfirmed else "Refused.")]
            )
            raise AscendError("The reset has not been seen.", code=self.reset_error)
        self.record_attempts(attempts)
        self.sick, self.resets = {}, self.resets + 1
        return ResetDone(planned.chips, [])

    def mark_due(self, previous, target):
        self.due = target

    def forget_due(self):
        self.due = None

    def save(self, record):
        if record.touched and (not record.maintenance or record.maintenance.job.upgrades):
            self.due = None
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
        return ChipWait(BootProgress(2, 2), is_settled=True)

    def needs(self, kernel):
        return DkmsNeeds(self.is_registered, [] if self.has_dkms else ["dkms"], [])

    def prepare(self, names, os_files, kernel=""):
        self.has_dkms |= "dkms" in names

    def build(self, kernel):
        self.fleet.clock.sleep(self.install_seconds)
        if not self.is_registered or self.driver.version in self.too_old_for_new_kernel:
            raise AscendError(f"DKMS cannot build driver {self.driver.version}.")
        self.driver = but(self.driver, kernels=[*self.driver.kernels, kernel])

    def flash(self, package, version, question, card=None, quiet_seconds=0):
        """The chips' firmware or, with a card, that of its MCU."""
        in_use.require_idle(question)
        self.fleet.disturb(self.name, "a flash")
        if card is None:
            self.driver = but(self.driver, firmware=version, reboot_pending=True)
            return
        if card == self.mcu_that_fails:
            raise AscendError(f"The MCU of card {card} takes nothing.")
        self.mcu[str(card)] = version
        self.mcu_flashes.append((card, version, self.driver.version))
        self.fleet.clock.sleep(quiet_seconds)

    def read_sharing(self, **_wanted):
        return SharingState(self.identity)

    def drop_unused_hold(self):
        return None

    def hold_sharing(self):
        return []

    def take_slices_off(self, question):
        return False

    def put_sharing_back(self, question):
        return PutBack()

    def forget_chips(self):
        pass

    def install(self, wanted, package, os_files, question):
        """It goes on when the bastion is killed, and not when the node reboots."""

        def build():
            self.fleet.clock.sleep(self.install_seconds)
            if wanted.version in self.does_not_build:
                return
            self.driver = but(
                self.driver,
                complete=True,
                loaded=True,
                reboot_pending=self.driver.reboot_pending or self.cannot_reset_chips,
            )
            self.fleet.reconcile()

        if self.driver.version == wanted.version and self.driver.runs_now_or_after_reboot and not wanted.again:
            return DriverResult(self.driver.reboot_pending)
        if self.driver.version not in ("", wanted.version) and self.driver.complete and not wanted.replace:
            raise AscendError(f"Driver {self.driver.version} appeared on the node during this run.", "Run again.")
        in_use.require_idle(question)
        self.fleet.disturb(self.name, "an install", needs_claim=wanted.replace)
        self.keep([package])
        self.installs.append(wanted.version)
        installer = PackageRef(package.name, package.sha256)
        kept = {
            "firmware": self.driver.firmware or inspections.DRIVER.firmware,
            "reboot_pending": self.driver.reboot_pending,
        }
        new = {"version": wanted.version, "complete": False, "loaded": False, "kernels": [self.kernel]}
        self.driver, self.is_registered = but(inspections.DRIVER, kept | new, installer=installer), self.has_dkms
        self.fleet.reconcile()
        self.installer = self.fleet.clock.spawn(build)
        self.fleet.clock.join(self.installer)
        if wanted.version in self.does_not_build:
            raise AscendError(f"Driver {wanted.version} does not build.")
        return DriverResult(self.driver.reboot_pending)

    def remove(self, question):
        in_use.require_idle(question)
        self.fleet.disturb(self.name, "an uninstall")
        self.lose_driver()
        return False
