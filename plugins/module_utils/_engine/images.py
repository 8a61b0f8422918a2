"""Import image archives into the node's container engine and pin their images, for sites with no registry."""

from __future__ import annotations

import time

from .._base.errors import AscendError, Impact, short_list
from .._base.operation import changes
from .._system import kept_packages, records
from .._system.kept_packages import PackageRef
from .choice import ENGINES, EnginePreference, choose
from .interface import Engine
from .pins import Owner, Pins

ATTEMPTS = 100


def ids(engine: Engine | None, names: list[str]) -> dict[str, str]:
    """Return each image's id, or the empty string if the node does not have it."""
    return engine.image_ids(names) if engine and names else {}


def pins(engine: Engine | None, owner: Owner, names: list[str]) -> Pins:
    """Find the pins that are missing or outdated."""
    return engine.pins(owner, names) if engine and names else Pins()


def _chosen_engine(preference: EnginePreference) -> Engine:
    choice = choose(preference)
    if choice.engine is None:
        raise AscendError(f"The node has no engine for its images, since {choice.why}.", "Run again.")
    return choice.engine


def _require_present(engine: Engine, names: list[str]) -> None:
    """Wait until the engine has these images. containerd's CRI learns of an import a moment after ctr has ended."""
    for _attempt in range(ATTEMPTS):
        lacking = [name for name, found in ids(engine, names).items() if not found]
        if not lacking:
            return
        time.sleep(0.3)
    raise AscendError(
        f"The import succeeded, but {engine.name} does not have {short_list(lacking)}.",
        "See the engine's log, and whether the archive is for this node's architecture.",
        Impact.UNKNOWN,
    )


@changes()
def import_images(archives: list[PackageRef], preference: EnginePreference, owner: Owner, names: list[str]) -> None:
    """Import the archives and pin the images of these `names`. An archive may hold others, which are not ours to keep."""
    engine = _chosen_engine(preference)
    for archive in archives:
        engine.import_archive(kept_packages.keep(archive), owner, names)
        kept_packages.drop(archive.sha256)
    _require_present(engine, names)


@changes()
def repin(preference: EnginePreference, owner: Owner, due: Pins) -> None:
    _chosen_engine(preference).repin(owner, due)


@changes()
def unpin_all(chosen: str, owner: Owner) -> None:
    """Take our pins off, and leave the images. Every engine is asked, since the node may have had another one before."""
    for engine in ENGINES:
        engine.unpin_all(owner, is_chosen=engine.name == chosen)
    records.remove_empty_folders()
