"""The kae role's operations on the node: one inspection for the plan and the report, and the unit that restores the set-up at boot."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from dataclasses import dataclass, field, replace

from .._base.errors import AscendError, Problem
from .._base.operation import changes, reads, require_root
from .._engine import images as engine_images
from .._engine import pod_resources, running
from .._engine.choice import EnginePreference, choose
from .._engine.kubelet import Grant, checkpoint
from .._engine.pins import Owner, Pins
from .._system import files, kept_packages, older_formats, procfs, records, systemd
from .._system.identity import Identity, identity
from . import qos, setup
from .kae_devices import KaeFunction
from .kae_record import RECORD, KaeRecord, KaeSpec
from .qos import QosReading
from .setup import Difference, SetupPlanner

UNIT_NAME = "npuops-kae.service"
PROGRAM = f"{records.FOLDER}/restore_kae"
# Read last, so that a module which udev loads needs no reload, which its users could prevent.
MODULE_OPTIONS = "/etc/modprobe.d/zz-npuops-kae.conf"
UNIT = f"""\
# Written by npuops.ascend.
[Unit]
Description=Restore the KAE engines' modules, VFs and QoS
RequiresMountsFor={records.FOLDER}
After=systemd-modules-load.service sys-kernel-debug.mount
Before={systemd.KUBELETS}

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart="{sys.executable}" -I -B {PROGRAM}
TimeoutStartSec=900

[Install]
WantedBy=multi-user.target
"""


@dataclass(frozen=True)
class KaeInspection:
    identity: Identity
    arch: str
    functions: list[KaeFunction]
    problems: list[Problem]
    differences: list[Difference]
    is_program_outdated: bool
    # These have PCI addresses: the QoS that was read, the functions whose QoS we set, and those that we cannot read.
    values: dict[str, QosReading]
    managed: list[str]
    unreadable: list[str]
    left_to_plugin: list[str]
    plugin_sets_qos: bool
    grants: list[Grant]
    images: dict[str, str]
    kept_packages: list[str]
    # Only a plugin that sets QoS needs it.
    unlinked_pod_resources: str = ""
    pins: Pins = field(default_factory=Pins)


def _plugin_sets_qos() -> bool:
    """Return True if a device plugin runs with -enable-qos, whoever deployed it."""
    commands = (procfs.arguments(pid) for pid in procfs.pids() if procfs.is_started_by_root(pid))
    return any(
        any("kae-device-plugin" in word for word in argv)
        and any(re.fullmatch(r"--?enable-qos(=(1|t|T|true|TRUE|True))?", word) for word in argv)
        for argv in commands
    )


def _grants() -> tuple[list[Grant], dict[str, str]]:
    """Return what the kubelet has given to the running Pods, and the Pod that holds each VF."""
    now, granted = running.find(), checkpoint()
    titles = {box.uid: f"{box.namespace}/{box.name}" for box in now.sandboxes}
    if any(container.is_unidentified for container in now.containers):
        # Any Pod in the checkpoint may be among those containers.
        titles = {**{grant.uid: "a Pod whose engine does not answer" for grant in granted}, **titles}
    grants = [grant for grant in granted if grant.uid in titles and grant.resource.startswith("kae.")]
    return grants, {address: titles[grant.uid] for grant in grants for address in grant.ids}


def _with_running_plugin(wanted: KaeSpec) -> KaeSpec:
    """Leave the VFs' QoS to the device plugin also if someone else's plugin sets it."""
    return replace(wanted, plugin_owns_vfs=wanted.plugin_owns_vfs or _plugin_sets_qos())


def _images(names: list[str]) -> dict[str, str]:
    with contextlib.suppress(AscendError):
        return engine_images.ids(choose(EnginePreference()).engine, names)
    return {}


def _pins(names: list[str]) -> Pins:
    with contextlib.suppress(AscendError):
        return engine_images.pins(choose(EnginePreference()).engine, Owner.KAE, names)
    return Pins()


def _boot_problem(wanted: KaeSpec) -> str:
    """Return why the next boot would not restore this set-up, or "".

    A program from an earlier release is good enough.
    """
    record = RECORD.find()
    command = re.search(r'(?m)^ExecStart="([^"]+)"', files.read_text(f"{systemd.UNITS}/{UNIT_NAME}"))
    if not (record and command and systemd.is_installed(UNIT_NAME)):
        return "not installed"
    if not os.access(command.group(1), os.X_OK):
        return f"needs {command.group(1)}, which is gone"
    is_intact = os.path.isfile(PROGRAM) and files.sha256(PROGRAM) == record.program
    if not is_intact and not older_formats.is_kae_program_folder(PROGRAM):
        return "has a damaged program"
    return "" if record.wanted == wanted else "restores another set-up"


@reads()
def inspect(wanted: KaeSpec, program_digest: str, images: list[str]) -> KaeInspection:
    require_root("Inspecting a node")
    grants, pods = _grants()
    planner = SetupPlanner(_with_running_plugin(wanted), pods)
    differences = [change.difference for change in (*planner.modules(), *planner.vfs())]
    planner.check_qos(for_plugin=wanted.plugin_owns_vfs)
    values = planner.own_values()
    readings = qos.read_all(
        [function for function in planner.functions if function in values or function.address in pods]
    )
    unreadable = [function.address for function in values if not qos.is_readable(function)]
    for function, value in values.items():
        found = readings[function.address]
        if found.value != value and function.address not in unreadable:
            differences.append(
                Difference("kae.qos", f"QoS of {function.address}", str(found.value or found.error), str(value))
            )
    problem, record = _boot_problem(wanted), RECORD.find()
    if problem:
        differences.append(Difference("kae.boot", UNIT_NAME, problem, "restores this set-up at boot"))
    is_current = record and record.program == program_digest and systemd.is_installed(UNIT_NAME, UNIT)
    return KaeInspection(
        identity=identity(),
        arch=os.uname().machine,
        functions=planner.functions,
        problems=planner.problems,
        differences=differences,
        is_program_outdated=not problem and not is_current,
        values=readings,
        managed=[function.address for function in values],
        unreadable=unreadable,
        left_to_plugin=[function.address for function in planner.values() if function not in values],
        plugin_sets_qos=planner.wanted.plugin_owns_vfs,
        unlinked_pod_resources=pod_resources.folder_to_link() if wanted.plugin_owns_vfs else "",
        grants=grants,
        images=_images(images),
        pins=_pins(images),
        kept_packages=kept_packages.intact_checksums(),
    )


def _put_program(content: bytes) -> None:
    if os.path.isdir(PROGRAM):
        older_formats.replace_kae_program_folder(PROGRAM, content)
    else:
        files.write(PROGRAM, content)


@changes()
def apply(wanted: KaeSpec, program: bytes) -> None:
    """Apply the set-up and, only once that has worked, store it for the next boot."""
    _granted, pods = _grants()
    setup.apply(_with_running_plugin(wanted), pods)
    _put_program(program)
    options = [
        f"options {engine} {name}={value}\n"
        for engine, spec in wanted.engines.items()
        for name, value in spec.parameters.items()
    ]
    files.write_if_different(MODULE_OPTIONS, "# Written by npuops.ascend.\n" + "".join(options))
    RECORD.save(KaeRecord(wanted, files.digest_of(program)))
    systemd.install(UNIT_NAME, UNIT)


@changes()
def remove() -> None:
    """Remove the boot unit and our files. VFs and QoS values stay until the next boot, since they may be in use."""
    systemd.uninstall(UNIT_NAME)
    files.remove(PROGRAM)
    files.remove(f"{PROGRAM}.new")
    files.remove(MODULE_OPTIONS)
    RECORD.save(None)
    records.remove_empty_folders()
