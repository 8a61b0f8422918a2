"""What a vendor's file is, by its name."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ...module_utils._base import versions

PRODUCTS = {
    **{f"ascend-hdk-{chip}": chip for chip in ("310", "310b", "310p", "910", "910b")},
    "atlas-a3-hdk": "a3",
    "ascend-hdk-a3": "a3",
    "ascend-hdk-910_93": "a3",
    "atlas-a5-hdk": "950",
    "ascend-hdk-950": "950",
    "a300-3000": "310",
    "a300-3010": "310",
    "a300-3000-3010": "310",
    **{f"atlas-{card}": "310p" for card in ("300i-pro", "300v-pro", "300v", "300i-duo")},
    "atlas-300t-pro": "910",
    "a300t-9000": "910",
    "a800-9000": "910",
    "a800-9010": "910",
}
_PRODUCT = rf"(?P<product>{'|'.join(PRODUCTS)})(?:-npu)?"
_VERSION = r"v?(?P<version>\d[a-z0-9.]*?(?:-rc\d+(?:\.\d+)?)?)"
_ARCH = r"(?P<arch>aarch64|x86[-_]64)"
_CANN_END = rf"_(?P<version>\d[a-z0-9.-]*?)_linux-{_ARCH}\.(?P<format>run)"
_CHIP = r"(?P<family>310b|310p|910b?|a3|950)"
_FORMS = (
    ("driver", rf"{_PRODUCT}-driver[_-]{_VERSION}_[a-z0-9.]+-{_ARCH}(?:-custom)*\.(?P<format>run|deb)"),
    ("driver", rf"{_PRODUCT}-driver-{_VERSION}-[a-z0-9.]+?\.{_ARCH}\.(?P<format>rpm)"),
    ("driver", rf"{_PRODUCT}_{_VERSION}_linux-{_ARCH}\.(?P<format>zip)"),
    ("firmware", rf"{_PRODUCT}-firmware_{_VERSION}\.(?P<format>run|deb)"),
    ("firmware", rf"{_PRODUCT}-firmware-{_VERSION}-[a-z0-9.]+?\.noarch\.(?P<format>rpm)"),
    ("mcu", rf"{_PRODUCT}-mcu_{_VERSION}\.(?P<format>zip|hpm|bin)"),
    ("runtime", rf"ascend-docker-runtime_{_VERSION}_linux-{_ARCH}\.(?P<format>run)"),
    ("toolkit", rf"ascend-cann-toolkit{_CANN_END}"),
    # The ops were called kernels before CANN 8.5.
    ("ops", rf"ascend-cann-{_CHIP}-ops{_CANN_END}"),
    ("ops", rf"ascend-cann-kernels-{_CHIP}{_CANN_END}"),
    ("ops", rf"ascend-cann-kernels-{_CHIP}_{_VERSION}_linux\.(?P<format>run)"),
    ("ops", rf"atlas-(?P<family>a3)-cann-kernels{_CANN_END}"),
    ("toolbox", rf"ascend-mindx-toolbox{_CANN_END}"),
)


@dataclass(frozen=True)
class PackageLabel:
    """What a package is, and which nodes it is for."""

    kind: str
    version: str
    format: str
    # Empty where any will do.
    family: str = ""
    arch: str = ""
    kernel: str = ""


def without_query(name: str) -> str:
    """Drop the query of the vendor's link, which wget keeps in the file's name."""
    return name.partition("?")[0]


def why_unused(name: str) -> str:
    """Return why `parse` does not take this name, or the empty string if nobody would expect us to use the file."""
    if re.search(r"(?i)cann|mindie|mindx|mindcluster|mcu|\.(cms|crl|asc|pem|sha\d+\w*|md5|txt|md|pdf)$", name):
        return ""
    if re.search(r"(?i)-(driver|firmware)-soc_", name):
        return "it is for a board that runs its own OS, and we install only a host's driver"
    if re.search(r"(?i)_sph\d+", name):
        return "it is a live patch, which we do not install"
    looks_like_one = re.search(r"(?i)ascend|atlas|npu|\.(run|zip|deb|rpm)\b", name)
    return "the name is not understood" if looks_like_one else ""


def parse(name: str) -> PackageLabel | None:
    for kind, form in _FORMS:
        match = re.fullmatch(form, without_query(name), re.IGNORECASE | re.ASCII) if len(name) < 256 else None
        if match and versions.is_version(match["version"]):
            parts = {key: text.lower() for key, text in match.groupdict().items()}
            family = parts.get("family") or PRODUCTS.get(parts.get("product", ""), "")
            return PackageLabel(
                kind, match["version"], parts["format"], family, parts.get("arch", "").replace("-", "_")
            )
    return None
