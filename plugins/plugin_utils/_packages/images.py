"""Container images that come as archives in the packages folder, for sites with no registry."""

from __future__ import annotations

import hashlib
import json
import os
import tarfile
import zlib
from dataclasses import dataclass

from ...module_utils._base.errors import AscendError
from ...module_utils._engine.interface import PRESENT
from ...module_utils._engine.pins import Pins
from ...module_utils._system.archive import COPY_AGAIN
from .._core.store import Slot
from .._data import dig
from .catalog import IMAGE_SUFFIXES, Catalog, Package, cache_key

ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}
MAX_DESCRIPTION = 4 << 20


@dataclass(frozen=True)
class Image:
    name: str
    path: str
    # Empty where the archive does not tell.
    id: str = ""
    arch: str = ""


@dataclass(frozen=True)
class ImageArchive:
    images: list[Image]


# Lasts until the archive's file changes.
ARCHIVE = Slot("image-archive", ImageArchive)


def full_name(image: str) -> str:
    """Spell an image's name as containerd does."""
    first, slash, _rest = image.partition("/")
    if not slash or not ("." in first or ":" in first or first == "localhost"):
        image = f"docker.io/{image}"
    if image.startswith("docker.io/") and image.count("/") == 1:
        image = image.replace("/", "/library/")
    return image if ":" in image.rpartition("/")[2] else f"{image}:latest"


def full_names(*images: str) -> list[str]:
    """Return the full name of each image that is set, once."""
    return list(dict.fromkeys(full_name(image) for image in images if image))


def _describe(path: str) -> list[Image]:
    """Return the images in an archive of Docker's or of the OCI's format."""
    try:
        with tarfile.open(path) as archive:
            members = {os.path.normpath(member.name): member for member in archive if member.isfile()}

            def read(name: str) -> bytes:
                source = archive.extractfile(members[os.path.normpath(name)])
                return source.read(MAX_DESCRIPTION) if source else b""

            if "manifest.json" not in members:
                entries = json.loads(read("index.json"))["manifests"]
                names = [
                    dig(entry, "annotations", "io.containerd.image.name")
                    or dig(entry, "annotations", "org.opencontainers.image.ref.name")
                    for entry in entries
                ]
                return [Image(full_name(name), path) for name in names if name]
            configs = [(entry["RepoTags"] or [], read(entry["Config"])) for entry in json.loads(read("manifest.json"))]
            return [
                Image(
                    full_name(tag),
                    path,
                    f"sha256:{hashlib.sha256(config).hexdigest()}",
                    ARCHITECTURES.get(json.loads(config)["architecture"], "other"),
                )
                for tags, config in configs
                for tag in tags
            ]
    except (tarfile.TarError, EOFError, zlib.error, ValueError, KeyError, TypeError) as error:
        raise AscendError(
            f"{path} is not an image archive that can be read ({type(error).__name__}).", COPY_AGAIN
        ) from error


def _archive(catalog: Catalog, path: str) -> ImageArchive:
    return ARCHIVE.once(catalog.store, cache_key(path), lambda: ImageArchive(_describe(path)))


def archived(catalog: Catalog) -> list[Image]:
    """Return the images in all archives of the packages folder."""
    folder = os.path.join(catalog.folder, "images", "")
    if not catalog.folder or not os.path.isdir(folder):
        return []
    paths = [path for path in catalog.files() if path.startswith(folder) and path.endswith(IMAGE_SUFFIXES)]
    return [image for path in paths for image in _archive(catalog, path).images]


def _needs_import(image: Image, id_on_node: str) -> bool:
    if not id_on_node:
        return True
    # Where either side does not tell the id, the name must do.
    return id_on_node != PRESENT and image.id not in ("", id_on_node)


def to_import(catalog: Catalog, on_node: dict[str, str], arch: str) -> dict[str, Package]:
    """Return the archive of each image that the node lacks, or has in another build.

    `on_node` has each wanted image's id there, or the empty string.
    """
    if not on_node:
        return {}
    usable = {image.name: image for image in archived(catalog) if image.arch in ("", arch)}
    lacking = [name for name, found in on_node.items() if name in usable and _needs_import(usable[name], found)]
    return {name: catalog.plain_file(usable[name].path) for name in lacking}


def pins_due(catalog: Catalog, found: Pins, arch: str) -> Pins | None:
    """Return the pins to change, or None.

    Only an image that comes as an archive is pinned, since the kubelet can pull any other again.
    """
    usable = {image.name for image in archived(catalog) if image.arch in ("", arch)} if found.unpinned else set()
    unpinned = [name for name in found.unpinned if name in usable]
    return Pins(unpinned, found.replaced) if unpinned or found.replaced else None
