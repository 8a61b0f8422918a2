"""Make driver bundles: from each kind of node that has a running driver, or from a tree on the bastion."""

from __future__ import annotations

import lzma
import os
import re
from pathlib import Path

from ....module_utils._base import commands
from ....module_utils._base.errors import AscendError
from ....module_utils._driver import bundle as driver_bundle
from ....module_utils._driver import stage as driver_stage
from ....module_utils._driver.bundle import Manifest
from ....module_utils._system import files
from ..._core.host import Host
from ..._core.store import Lock
from ..._data import Json
from ..._packages import delivery
from ..._results import outcome
from ..._roles.shared import npu_inspection
from . import bundle_tree

# By tree or by bundle, so that only one host packs each.
PACKING = Lock("bundle")


def _built_for(module: Path) -> tuple[str, str]:
    """Return the kernel that a module was built for and, if the module says, the architecture."""
    image = module.read_bytes()
    image = lzma.decompress(image) if module.suffix == ".xz" else image
    kernel = re.search(rb"vermagic=([\w.+~-]+)", image)
    if not kernel:
        raise AscendError(
            f"{module} does not say which kernel it was built for.", "Use plain or xz-compressed modules."
        )
    return kernel[1].decode(), driver_bundle.elf_architecture(image)


def _from_tree(host: Host, given: str, folder: str) -> Json:
    tree = bundle_tree.root_of(given)
    modules = bundle_tree.modules_of(tree, host.settings.npu_driver_vnpu_guest)
    version, family = bundle_tree.version_of(tree), host.settings.ascend_bundle_family
    if not version or not modules:
        raise AscendError(
            f"{tree} is no driver tree: it needs version.info, and built modules in host/.",
            "Correct ascend_bundle_tree.",
        )
    if not family:
        raise AscendError("A driver tree does not say which chips it is for.", "Set ascend_bundle_family.")
    targets = {_built_for(module) for module in modules}
    if len(targets) > 1:
        raise AscendError(
            f"The modules in {tree}/host are for several kernels: {sorted(targets)}.", "Keep one kernel's."
        )
    kernel, arch = targets.pop()
    arch = files.key_values(files.read_text(f"{tree}/scene.info")).get("arch", arch).replace("-", "_")
    manifest, sources = Manifest(version, family, kernel, arch, {}), bundle_tree.contents(tree, modules)
    path = os.path.join(folder, manifest.file_name)
    if driver_bundle.SEVERITY_TABLE not in sources:
        host.warn(
            f"{tree} has no {bundle_tree.TABLE_NAME}, so the driver would rate every fault as a Warning. Copy it there from a node's /etc."
        )
    if _should_write(host, path):
        driver_bundle.pack(sources, manifest, folder)
    return {"path": path}


def _should_write(host: Host, path: str) -> bool:
    """Show the new bundle as a change, and return whether to write it.

    One that exists is kept, since nodes may have been given it.
    """
    if os.path.exists(path):
        return False
    host.show_change(os.path.dirname(path), "", os.path.basename(path))
    return not host.check_mode


def _fetch(host: Host, family: str, path: str) -> None:
    packed = host.run(driver_stage.pack, family=family, folder=host.upload_folder())
    scratch = files.scratch_name(path)
    try:
        host.fetch(packed, scratch)
        driver_bundle.verify(scratch)
        os.replace(scratch, path)
    finally:
        files.remove(scratch)


def bundle(host: Host) -> Json:
    result = _bundle(host)
    if "path" not in result:
        state = "skipped"
    elif host.check_mode and host.changed:
        state = "to pack"
    else:
        state = "packed"
    outcome.set_state(host, state, result.get("path", ""))
    return result


def _bundle(host: Host) -> Json:
    host.refuse_misspellings()
    catalog = delivery.catalog(host)
    catalog.files()
    if tree := host.settings.ascend_bundle_tree:
        with PACKING.held(host.store, tree):
            return _from_tree(host, tree, catalog.folder)
    chosen = host.settings.ascend_node
    if chosen and chosen not in host.play_hosts():
        raise AscendError(
            f"ascend_node is {chosen}, which is not among this run's hosts.", "Give a name from the inventory."
        )
    if chosen not in ("", host.name):
        return {"skipped": True, "msg": "Another node was chosen."}
    node = npu_inspection.inspect(host)
    if not (node.driver.loaded and node.driver.version and node.pci):
        build_here = commands.on(host.name, "upgrade", npu_driver_mode="os_managed")
        raise AscendError(
            "This node has no running driver to pack.",
            f"Name one that has in ascend_node. Or build one here: {build_here}.",
        )
    path = os.path.join(
        catalog.folder, Manifest(node.driver.version, node.family, node.kernel, node.arch, {}).file_name
    )
    with PACKING.held(host.store, path):
        if _should_write(host, path):
            _fetch(host, node.family, path)
    return {"path": path}
