"""Import image archives into the node's container engine, for sites with no registry."""

from __future__ import annotations

import gzip
import shutil
import time

from .._base.errors import AscendError, Impact, short_list
from .._base.operation import changes
from .._system import kept_packages, process
from .._system.kept_packages import PackageRef
from . import cri
from .choice import Engine, EnginePreference, choose
from .containerd import daemon as containerd_daemon
from .containerd import pins as containerd_pins
from .containerd.pins import Owner, Pins
from .docker import daemon as docker_daemon

# In place of an id that cannot be compared with an archive's.
PRESENT = "present"
IMPORT_SECONDS = 1800
LOOKS = 100


def ids(engine: Engine, names: list[str]) -> dict[str, str]:
    """Each image's id, or the empty string if the node does not have it."""
    if engine == Engine.NONE or not names:
        return {}
    if engine == Engine.CONTAINERD:
        socket = containerd_daemon.find().socket
        return {name: cri.image_id(socket, name) for name in names}
    daemon = docker_daemon.find()
    found = {name: daemon.ask("image", "inspect", "--format", "{{.Id}}", name).stdout.strip() for name in names}
    # With containerd's image store, Docker's id is that of the manifest.
    is_other_kind = "io.containerd.snapshotter" in str(daemon.info().get("DriverStatus"))
    return {name: PRESENT if key and is_other_kind else key for name, key in found.items()}


def pins(engine: Engine, owner: Owner, names: list[str]) -> Pins:
    """Docker cannot pin an image, so nothing is ever due there."""
    if engine != Engine.CONTAINERD or not names:
        return Pins()
    return containerd_pins.read(containerd_daemon.find(), owner, names)


def _into_containerd(daemon: containerd_daemon.Daemon, path: str) -> None:
    if not path.endswith(".tar"):
        # Older releases of ctr read only plain archives.
        with gzip.open(path) as packed, open(f"{path}.tar", "wb") as plain:
            shutil.copyfileobj(packed, plain)
        path += ".tar"
    process.must_run([*daemon.ctr, "images", "import", path], IMPORT_SECONDS)


def _require_present(engine: Engine, names: list[str]) -> None:
    """containerd's CRI learns of an import a moment after ctr has ended."""
    for _attempt in range(LOOKS):
        lacking = [name for name, found in ids(engine, names).items() if not found]
        if not lacking:
            return
        time.sleep(0.3)
    raise AscendError(
        f"The import ended well, but {engine} does not have {short_list(lacking)}.",
        "See the engine's log, and whether the archive is for this node's architecture.",
        Impact.UNKNOWN,
    )


@changes()
def import_images(archives: list[PackageRef], preference: EnginePreference, owner: Owner, names: list[str]) -> None:
    """Import the archives and pin the images of these `names`. An archive may hold others, which are not ours to keep."""
    engine = choose(preference).engine
    for archive in archives:
        path = kept_packages.keep(archive)
        if engine == Engine.DOCKER:
            docker_daemon.find().must("load", "--input", path, timeout=IMPORT_SECONDS)
        else:
            daemon = containerd_daemon.find()
            _into_containerd(daemon, path)
            containerd_pins.restore(daemon)
            containerd_pins.pin(daemon, owner, names)
        kept_packages.drop(archive.sha256)
    _require_present(engine, names)
