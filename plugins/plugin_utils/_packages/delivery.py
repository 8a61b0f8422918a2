"""Get packages from the bastion's folder to a node."""

from __future__ import annotations

from ...module_utils._engine.choice import EnginePreference
from ...module_utils._engine.images import import_images
from ...module_utils._engine.pins import Owner
from ...module_utils._system.kept_packages import PackageRef
from .._core import change_plan
from .._core.host import Host
from .catalog import Catalog, Package


def catalog(host: Host) -> Catalog:
    return Catalog(host.store, host.settings.ascend_packages_dir, host.settings.npu_driver_ca_file)


def send(host: Host, package: Package, kept: list[str]) -> PackageRef:
    """Upload a package, unless its checksum is among those that the node has `kept`."""
    if package.sha256 in kept:
        return PackageRef(package.name, package.sha256)
    # The node deletes every upload of a package once it has one, so a killed run leaves nothing for long.
    remote = f"{host.upload_folder()}/npuops-{package.sha256[:16]}-{host.store.run_id}"
    host.upload(package.path, remote)
    return PackageRef(package.name, package.sha256, remote)


def engine_preference(host: Host, owner: Owner) -> EnginePreference:
    """Say which engine holds this role's images. KAE's are in the kubelet's, whatever npu_runtime_engine says."""
    return host.settings.engine_preference if owner is Owner.RUNTIME else EnginePreference()


def send_images(host: Host, archives: dict[str, Package], kept: list[str], owner: Owner = Owner.RUNTIME) -> None:
    """Import images into the node's engine. `archives` has each image's archive, which several may share."""
    if archives and not host.check_mode:
        distinct = {package.path: package for package in archives.values()}
        references = [send(host, package, kept) for package in distinct.values()]
        host.run(import_images, references, engine_preference(host, owner), owner, list(archives))
    if archives:
        host.show_change("the engine's images", "", "\n".join(archives))
        for image in archives:
            change_plan.change(host, f"Import the image {image}")
