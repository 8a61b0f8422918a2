"""What goes into a bundle from a tree on the bastion: an installed driver, or an extracted package."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ....module_utils._base.errors import AscendError, short_list
from ....module_utils._driver import bundle
from ....module_utils._system import files
from ....module_utils._vendor import driver_tree

# The package's own table of its modules and of its boot images' names.
TABLE = "script/specific_func.inc"
TABLE_NAME = os.path.basename(driver_tree.SEVERITY_TABLE)


def root_of(given: str) -> str:
    """Return the driver tree's folder. An extracted package has it in driver/."""
    return f"{given}/driver" if os.path.isdir(f"{given}/driver/host") else given


def _version_file(tree: str) -> str:
    """Find version.info, which an extracted package has one folder above the tree."""
    own = f"{tree}/version.info"
    return own if os.path.isfile(own) else os.path.join(os.path.dirname(os.path.abspath(tree)), "version.info")


def version_of(tree: str) -> str:
    return driver_tree.version_in(os.path.dirname(_version_file(tree)))


def _listed(tree: str, name: str) -> list[str]:
    """Return the values of one variable in the package's table."""
    found = re.search(rf"""(?m)^{name}=["'(]([^"')]*)""", files.read_text(f"{tree}/{TABLE}"))
    return found[1].replace("|", " ").split() if found else []


def modules_of(tree: str, for_guest: bool) -> list[Path]:
    """Return the kernel modules for a host or for a guest. A package has both, and the installer keeps one kind."""
    kind = _listed(tree, "mode_vnpu_guest" if for_guest else "mode_normal")
    others = set(_listed(tree, "mode_normal" if for_guest else "mode_vnpu_guest")) - set(kind)
    return [path for path in sorted(Path(tree).glob("host/*.ko*")) if driver_tree.module_name(path.name) not in others]


def contents(tree: str, modules: list[Path]) -> dict[str, str]:
    """Return the path of each file to pack, by its name in the bundle."""
    table = next((str(path) for path in sorted(Path(tree).rglob(TABLE_NAME))), "")
    sources = bundle.contents_of(tree, [str(module) for module in modules], severity_table=table)
    sources["driver/version.info"] = _version_file(tree)
    installed_names = dict(zip(_listed(tree, "src_names"), _listed(tree, "dst_names"), strict=False))
    for packed, installed in installed_names.items():
        if f"driver/device/{packed}" in sources:
            sources.setdefault(f"driver/device/{installed}", sources.pop(f"driver/device/{packed}"))
    # The vendor's installer insists on the first image alone.
    lacking = [name for name in list(installed_names.values())[:1] if f"driver/device/{name}" not in sources]
    if lacking:
        raise AscendError(
            f"{tree}/device lacks {short_list(lacking)}, so no chip would start.", "Use the whole driver."
        )
    return sources
