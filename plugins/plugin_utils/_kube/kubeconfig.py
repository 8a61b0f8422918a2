"""Read a list of kubeconfig files by kubectl's rules. The client library's own rules choose another context."""

from __future__ import annotations

import os
from dataclasses import dataclass

from .._data import Json, library

SECTIONS = ("clusters", "contexts", "users")


@dataclass(frozen=True)
class NamedEntry:
    """A cluster, context or user, and the file that defines it."""

    value: Json
    # A relative path in the entry starts at this file's folder. None if the entry comes from no file.
    path: str | None


@dataclass(frozen=True)
class MergedConfig:
    current_context: str
    # By section, then by name.
    entries: dict[str, dict[str, NamedEntry]]


def read(path: str) -> Json:
    with open(path, "rb") as source:
        document: Json = library("yaml").safe_load(source) or {}
    return document


def merge(documents: dict[str | None, Json]) -> MergedConfig:
    """Merge documents, given by path. The first that sets the current context, or defines a name, wins."""
    current = ""
    entries: dict[str, dict[str, NamedEntry]] = {section: {} for section in SECTIONS}
    for path, document in documents.items():
        current = current or document.get("current-context") or ""
        for section in SECTIONS:
            for value in document.get(section) or []:
                entries[section].setdefault(value["name"], NamedEntry(value, path))
    return MergedConfig(current, entries)


def merge_files(paths: list[str]) -> MergedConfig:
    """Merge the files that exist."""
    return merge({path: read(path) for path in paths if os.path.exists(path)})
