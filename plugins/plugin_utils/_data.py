"""Turn what comes from Ansible or from a node into plain values. Private, like all of plugin_utils."""

from __future__ import annotations

import importlib
import re
import sys
from collections.abc import Mapping
from typing import Any

from ..module_utils._base.errors import AscendError

Json = dict[str, Any]


def plain(value: Any) -> Any:
    """Without Ansible's subclasses of str, list and dict, which differ between its releases."""
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, (int, float)):
        return int(value) if isinstance(value, int) else float(value)
    return "".join([str(value), ""])


def dig(data: Any, *path: str, default: Any = None) -> Any:
    for key in path:
        data = data.get(key) if isinstance(data, dict) else None
    return default if data is None else data


def library(name: str) -> Any:
    """Import one of the bastion's libraries when it is first needed."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        package = name.partition(".")[0]
        raise AscendError(
            f"The Python library {package} is missing on the bastion.",
            f"Install it: {sys.executable} -m pip install {package}",
        ) from error


def printable(text: str) -> str:
    """Text from nodes and Pods must not drive the user's terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)
