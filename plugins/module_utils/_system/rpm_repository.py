"""Offer a list of .rpm files to dnf as a repository. Nodes have no createrepo, and dnf installs every file it is given."""

from __future__ import annotations

import hashlib
import os
import re
import time
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from . import files, process

NAMESPACES = {"xmlns": "http://linux.duke.edu/metadata/common", "xmlns:rpm": "http://linux.duke.edu/metadata/rpm"}
RELATIONS = {"provides": "PROVIDE", "requires": "REQUIRE", "conflicts": "CONFLICT", "obsoletes": "OBSOLETE"}
COMPARISONS = {"=": "EQ", "<": "LT", "<=": "LE", ">": "GT", ">=": "GE"}
# One line for the package, then one for each relation and each file.
QUERY = (
    "%{NAME}\t%{ARCH}\t%{EPOCHNUM}:%{VERSION}-%{RELEASE}\n"
    + "".join(
        f"[{kind}\t%{{{tag}NAME}}\t%{{{tag}FLAGS:depflags}}\t%{{{tag}VERSION}}\n]" for kind, tag in RELATIONS.items()
    )
    + "[file\t%{FILENAMES}\n]"
)


def _version(text: str) -> dict[str, str]:
    epoch, _colon, rest = text.rpartition(":")
    version, _dash, release = rest.partition("-")
    return {"epoch": epoch or "0", "ver": version, **({"rel": release} if release else {})}


def _package(path: str, link: str) -> Element:
    head, *rows = (line.split("\t") for line in process.must_run(["rpm", "-qp", "--qf", QUERY, path]).splitlines())
    package = Element("package", type="rpm")
    SubElement(package, "name").text, SubElement(package, "arch").text = head[:2]
    SubElement(package, "version", _version(head[2]))
    SubElement(package, "checksum", type="sha256", pkgid="YES").text = files.sha256(path)
    SubElement(package, "size", package=str(os.path.getsize(path)))
    SubElement(package, "location", href=link)
    details = SubElement(package, "format")
    for kind in RELATIONS:
        relation = SubElement(details, f"rpm:{kind}")
        for _kind, name, comparison, version in (row for row in rows if row[0] == kind):
            if not name.startswith("rpmlib("):
                bound = {"flags": COMPARISONS[comparison], **_version(version)} if comparison in COMPARISONS else {}
                SubElement(relation, "rpm:entry", {"name": name, **bound})
    # Packages may require these by their paths.
    for row in rows:
        if row[0] == "file" and re.match(r"/etc/|.*/(s?bin|libexec)/", row[1]):
            SubElement(details, "file").text = row[1]
    return package


def write(folder: str, paths: list[str]) -> None:
    """Make `folder` a dnf repository of these .rpm files."""
    primary = Element("metadata", NAMESPACES, packages=str(len(paths)))
    for number, path in enumerate(paths):
        os.symlink(path, f"{folder}/{number}.rpm")
        primary.append(_package(path, f"{number}.rpm"))
    content = ElementTree.tostring(primary)
    index = Element("repomd", xmlns="http://linux.duke.edu/metadata/repo")
    entry = SubElement(index, "data", type="primary")
    SubElement(entry, "checksum", type="sha256").text = hashlib.sha256(content).hexdigest()
    SubElement(entry, "location", href="repodata/primary.xml")
    SubElement(entry, "timestamp").text = str(int(time.time()))
    files.write(f"{folder}/repodata/primary.xml", content)
    files.write(f"{folder}/repodata/repomd.xml", ElementTree.tostring(index))
