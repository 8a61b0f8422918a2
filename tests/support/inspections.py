"""What a sound node answers, as plain data. A test names only what differs from it."""

from dataclasses import is_dataclass, replace

from ansible_collections.npuops.ascend.plugins.module_utils._base import wire
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import PASS, Check, overall
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage
from ansible_collections.npuops.ascend.plugins.module_utils._driver.copies import Copies
from ansible_collections.npuops.ascend.plugins.module_utils._driver.driver_state import DriverState, Mode
from ansible_collections.npuops.ascend.plugins.module_utils._driver.readiness import Readiness
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd.config import Handlers
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd.state import ContainerdState
from ansible_collections.npuops.ascend.plugins.module_utils._engine.interface import EngineState
from ansible_collections.npuops.ascend.plugins.module_utils._kae.kae_devices import KaeFunction
from ansible_collections.npuops.ascend.plugins.module_utils._kae.kae_operations import KaeInspection
from ansible_collections.npuops.ascend.plugins.module_utils._node.inspection import Inspection
from ansible_collections.npuops.ascend.plugins.module_utils._node.verification import NodeFacts, Verification, Versions
from ansible_collections.npuops.ascend.plugins.module_utils._runtime.runtime_state import RuntimeState
from ansible_collections.npuops.ascend.plugins.module_utils._system.holders import Holder
from ansible_collections.npuops.ascend.plugins.module_utils._system.identity import Identity
from ansible_collections.npuops.ascend.plugins.module_utils._system.kept_packages import PackageRef
from ansible_collections.npuops.ascend.plugins.module_utils._system.pci import PciFunction
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.smi_table import Chip
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.driver.driver_plan import STAGE_PROGRAM

KERNEL, NEW_KERNEL = "5.10.0-1", "5.10.0-2"
IDENTITY = Identity("npu-1", "boot-1", "machine-1")
RUNTIME_FOLDER = "/usr/local/Ascend/Ascend-Docker-Runtime"
BINARY = f"{RUNTIME_FOLDER}/ascend-docker-runtime"
MOUNTS = [
    "/usr/local/Ascend/driver/lib64",
    "/usr/local/Ascend/driver/include",
    "/usr/local/dcmi",
    "/usr/local/bin/npu-smi",
]


def but(value, *changes, **more):
    """A copy with other fields. A dict that is given for a nested dataclass changes only the fields that it names."""
    for change in (*changes, more):
        for name, new in change.items():
            old = getattr(value, name)
            value = replace(value, **{name: but(old, new) if is_dataclass(old) and isinstance(new, dict) else new})
    return value


def functions(family="910b", count=2, chips=1):
    return [PciFunction(f"0000:c{number}:00.0", family, chips) for number in range(count)]


def chip(number, health="OK", **changes):
    return but(Chip(number, 0, number, number, "910B3", health, f"0000:C{number}:00.0"), changes)


def holder(pod_uid="", chips=(0,), **more):
    return Holder(4242, "python", list(chips), pod_uid, "", **more)


def handlers(default="runc", binary=BINARY, systemd_cgroup=True):
    """With no binary, there is only runc."""
    runc = {"runtime_type": "io.containerd.runc.v2", "options": {"SystemdCgroup": systemd_cgroup}}
    ours = runc | {"options": runc["options"] | {"BinaryName": binary}}
    return Handlers(default, {"runc": runc} | ({"ascend": ours} if binary else {}))


DRIVER = DriverState(
    mode=Mode.OS_MANAGED,
    version="24.1.0",
    root="/usr/local/Ascend/driver",
    complete=True,
    loaded=True,
    has_chips=True,
    kernels=[KERNEL],
    reboot_pending=False,
    owned_by_operator=False,
    recorded_account="HwHiAiUser:HwHiAiUser",
    firmware="7.5.0",
    firmware_owed="",
    stage_program="",
    chip_wait=None,
    removed_version="",
    installer=PackageRef("driver.run", "kept"),
)
RUNTIME = RuntimeState(
    folder=RUNTIME_FOLDER,
    version="7.0.0",
    intact=True,
    needs_sealing=False,
    has_checksums=True,
    mount_list="\n".join(MOUNTS),
    package_mounts=MOUNTS,
    extra_mounts=[],
    existing_mounts=MOUNTS,
    violations=[],
    has_driver_at_usual_path=True,
    has_outdated_driver_mount=False,
)
CONTAINERD = ContainerdState(
    version="1.7.27",
    config="/etc/containerd/config.toml",
    on_disk=handlers(),
    served=handlers(),
    kubelet_cgroup_driver="systemd",
    legacy_systemd_cgroup=False,
    taken_over=[],
    made_default=False,
)
READINESS = Readiness(
    package_manager="apt",
    missing_packages=[],
    secure_boot=False,
    virtual_machine=False,
    usr_read_only=False,
    free_mb={"/usr/local": 9000, "/var/lib/npuops/ascend": 9000},
    folders_for_files=[],
    leftovers=[],
    account_conflicts=[],
)
NODE = Inspection(
    identity=IDENTITY,
    arch="aarch64",
    platform="ubuntu-22.04-aarch64",
    kernel=KERNEL,
    installed_kernels=[KERNEL],
    next_kernel=KERNEL,
    pci=functions(),
    on_unified_bus=False,
    known_addresses=[function.address for function in functions()],
    knows_chip_ids=True,
    driver=DRIVER,
    copies=Copies(),
    readiness=READINESS,
    runtime=RUNTIME,
    engine=EngineState("containerd", wire.dump(CONTAINERD)),
    images={},
    kept_packages=["kept"],
    records=["chips", "driver", "runtime"],
    upgrade=None,
)


def containerd_with(**changes):
    """The engine's state in an inspection, where containerd's own has other fields."""
    return EngineState("containerd", wire.dump(but(CONTAINERD, changes)))


PREINSTALLED = but(NODE, driver={"mode": Mode.PREINSTALLED, "installer": PackageRef()}, kept_packages=[])
STAGED = but(
    PREINSTALLED,
    driver={
        "mode": Mode.PRECOMPILED,
        "root": "/run/ascend/driver",
        "stage_program": STAGE_PROGRAM.digest,
        "chip_wait": 600,
    },
    copies={"program_checksum": STAGE_PROGRAM.digest},
)
NO_DRIVER = but(
    PREINSTALLED,
    driver={
        "mode": Mode.NONE,
        "version": "",
        "root": "",
        "complete": False,
        "loaded": False,
        "has_chips": False,
        "kernels": [],
        "recorded_account": "",
        "firmware": "",
    },
)
NO_RUNTIME = but(
    NODE, runtime={"version": "", "intact": False, "has_checksums": False, "mount_list": None, "package_mounts": []}
)

PF = KaeFunction("0000:3a:00.0", "hisi_hpre", "0000:3a:00.0", 0x30, "hisi_hpre", "hisi_hpre-0")
VF = but(PF, address="0000:3a:00.1", uacce="hisi_hpre-1")
KAE = KaeInspection(
    identity=IDENTITY,
    arch="aarch64",
    functions=[PF, VF],
    problems=[],
    differences=[],
    is_program_outdated=False,
    values={},
    managed=[],
    unreadable=[],
    left_to_plugin=[],
    plugin_sets_qos=False,
    grants=[],
    images={},
    kept_packages=[],
)


def verification(statuses=None, family="910b", chips=2):
    """`statuses` has the checks that do not pass, by id."""
    passing = ("chips.bus", "driver.loaded", "runtime.paths", "runtime.mounts", "containerd.handler")
    checks = [
        Check(name, status, f"It is {status}.")
        for name, status in (dict.fromkeys(passing, PASS) | (statuses or {})).items()
    ]
    found = [chip(number) for number in range(chips)]
    return Verification(
        overall(checks),
        checks,
        found,
        Usage("boot-1", chips=found, ids_certain=True),
        NodeFacts(
            "npu-1",
            "boot-1",
            "machine-1",
            family,
            "ascend",
            list(range(chips)),
            "mounts-1",
            "files-1",
            "handler-1",
            "containerd",
        ),
        Versions("24.1.0", Mode.OS_MANAGED, "7.5.0", "7.0.0", "1.7.27", KERNEL),
    )
