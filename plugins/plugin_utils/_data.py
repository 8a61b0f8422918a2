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
    """Return a value without Ansible's subclasses of str, list and dict, which differ between its releases."""
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, (int, float)):
        return int(value) if isinstance(value, int) else float(value)
    # str() alone may return the subclass again.
    return "".join([str(value), ""])


def dig(data: Any, *path: str, default: Any = None) -> Any:
    """Return the value at a path of keys in nested dicts, or `default` if it is missing or None."""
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
    """Replace control characters other than line breaks, so that text from nodes and Pods cannot drive a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)
