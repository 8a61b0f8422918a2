"""The node's own mark of being in mid-upgrade, which keeps `site` away even without a kubeconfig."""

from __future__ import annotations

from typing import Any

from . import _driver_state, _files, _records
from ._inspection import UPGRADE


def begin(previous: dict[str, Any]) -> dict[str, Any]:
    _records.save(UPGRADE, {"previous": previous})
    return {}


def end(tidy: bool, disown: bool) -> dict[str, Any]:
    """`tidy` drops what was staged and is not in use. `disown` gives an adopted driver back to whoever had it."""
    if disown:
        _records.forget(_driver_state.RECORD)
    driver = _driver_state.read()
    if tidy:
        for sha256 in set(_records.kept_packages()) - {driver.installer.get("sha256", "")}:
            _records.drop_package(sha256)
        in_use = {driver.version.lower()} if driver.mode == _driver_state.PRECOMPILED else set()
        for version in set(_files.list_folder(_driver_state.BUNDLES)) - in_use:
            _files.remove(f"{_driver_state.BUNDLES}/{version}")
    _records.forget(UPGRADE)
    return {}
