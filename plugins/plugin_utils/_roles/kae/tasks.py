"""Inspect a node's KAE engines, and set them up."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ....module_utils._engine.pins import Owner
from ....module_utils._kae import kae_operations
from ....module_utils._kae.kae_operations import KaeInspection
from ..._core import change_plan
from ..._core.calls import Answers, Call, call
from ..._core.host import Host
from ..._core.store import Slot
from ..._engine import kubelet, pins
from ..._kube.node_list import Machine
from ..._packages import delivery
from ..._packages.delivery import send_images
from ..._packages.images import full_names, pins_due, to_import
from ..shared import boot_programs, duplicate_hosts
from . import spec
from .settings import KaeSettings

# What a node keeps, to restore its set-up at boot with no bastion.
RESTORE = boot_programs.build("_kae.setup", "restore")


@dataclass
class KaeHost:
    """A KAE node's last inspection, with its settings for the device plugin."""

    machine: Machine
    inspection: KaeInspection
    plugin_image: str
    plugin_sets_qos: bool
    # This run has changed the engines or, in check mode, would.
    is_changed: bool = False


# By host. Lasts until the node's next inspection.
KAE_HOST = Slot("kae", KaeHost)


def request(host: Host) -> Call:
    settings = KaeSettings(host.variable)
    return call(
        kae_operations.inspect, spec.wanted(settings), RESTORE.digest, full_names(settings.kae_device_plugin_image)
    )


def store_inspection(host: Host, answers: Answers) -> KaeHost:
    """Take the inspection from the node's answers, and store it for the later tasks."""
    settings, found = KaeSettings(host.variable), answers.of(kae_operations.inspect)
    duplicate_hosts.register(host, found.identity, ["kae_nodes"])
    earlier = KAE_HOST.get(host.store, host.name)
    entry = KaeHost(
        Machine.of(host, found.identity), found, settings.kae_device_plugin_image, settings.kae_device_plugin_qos
    )
    entry.is_changed = bool(earlier and earlier.is_changed)
    KAE_HOST.put(host.store, entry, host.name)
    return entry


def needs_set_up(found: KaeInspection) -> bool:
    # A value that cannot be read may have been lost, and writing it again harms nothing.
    return bool(found.differences or found.unreadable or found.is_program_outdated)


def converge(host: Host) -> None:
    """Import the plugin's image, and set up the engines."""
    entry = KAE_HOST.require(host.store, host.name)
    found = entry.inspection
    catalog = delivery.catalog(host)
    send_images(host, to_import(catalog, found.images, found.arch), found.kept_packages, Owner.KAE)
    pins.converge(host, Owner.KAE, pins_due(catalog, found.pins, found.arch))
    kubelet.link(host, found.unlinked_pod_resources)
    for difference in found.differences:
        host.show_change(difference.what, difference.before, difference.after)
        change_plan.change(
            host, f"Set KAE's {difference.what}: {change_plan.from_to(difference.before, difference.after)}"
        )
    if found.is_program_outdated:
        host.show_change("the program that restores KAE at boot", "of another release", "of this release")
        change_plan.change(host, "Update the program that restores KAE at boot")
    if found.unreadable:
        change_plan.change(host, "Write again KAE's QoS values that cannot be read back")
    if needs_set_up(found) and not host.check_mode:
        host.run(kae_operations.apply, spec.wanted(KaeSettings(host.variable)), RESTORE.content)
    KAE_HOST.put(host.store, replace(entry, is_changed=host.changed), host.name)
