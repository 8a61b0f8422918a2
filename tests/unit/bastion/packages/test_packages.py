"""Versions, package names, makeself archives and bundles."""

import errno
import hashlib
import io
import itertools
import json
import os
import tarfile

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base import versions
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._driver import bundle
from ansible_collections.npuops.ascend.plugins.module_utils._system import archive as system_archive
from ansible_collections.npuops.ascend.plugins.module_utils._system import files as system_files
from ansible_collections.npuops.ascend.plugins.module_utils._system import makeself as system_makeself
from ansible_collections.npuops.ascend.plugins.plugin_utils._core.store import RunStore
from ansible_collections.npuops.ascend.plugins.plugin_utils._packages import package_names
from ansible_collections.npuops.ascend.plugins.plugin_utils._packages.catalog import Catalog
from ansible_collections.npuops.ascend.plugins.plugin_utils._packages.package_names import PackageLabel
from hypothesis import given
from hypothesis import strategies as st

NAMES = {
    "Ascend-hdk-910b-npu-driver_24.1.rc3_linux-aarch64.run": PackageLabel(
        "driver", "24.1.rc3", "run", "910b", "aarch64"
    ),
    "Ascend-hdk-310p-npu-driver_25.2.0_linux-x86-64.deb": PackageLabel("driver", "25.2.0", "deb", "310p", "x86_64"),
    "Ascend-hdk-910-npu-driver-23.0.3-1.aarch64.rpm": PackageLabel("driver", "23.0.3", "rpm", "910", "aarch64"),
    "Atlas-A3-hdk-npu_25.2.0_linux-aarch64.zip": PackageLabel("driver", "25.2.0", "zip", "a3", "aarch64"),
    "Ascend-hdk-910b-npu-firmware_7.5.0.1.129.run": PackageLabel("firmware", "7.5.0.1.129", "run", "910b"),
    "Ascend-docker-runtime_6.0.0-RC3_linux-x86_64.run": PackageLabel("runtime", "6.0.0-RC3", "run", "", "x86_64"),
    "Ascend-hdk-310p-npu-driver_25.2.0_linux-aarch64-custom-custom.run": PackageLabel(
        "driver", "25.2.0", "run", "310p", "aarch64"
    ),
    "Atlas-300i-pro-npu_21.0.4_linux-aarch64.zip": PackageLabel("driver", "21.0.4", "zip", "310p", "aarch64"),
    "Atlas-A3-hdk-npu_25.2.0_linux-aarch64.zip?response-content-type=x": PackageLabel(
        "driver", "25.2.0", "zip", "a3", "aarch64"
    ),
    "Ascend-cann-nnal_8.0.0_linux-aarch64.run": None,
    "Ascend-hdk-910b-npu-driver_24.1.0_linux-aarch64.run.part": None,
}
MANIFEST = {
    "format": 1,
    "driver_version": "25.2.0",
    "family": "910b",
    "kernel": "5.10.0",
    "arch": "aarch64",
    "checksums": {},
}


def test_versions_order_as_the_vendors_do():
    ordered = [
        "23.0.rc1",
        "23.0.0",
        "23.0.10",
        "24.1.RC2",
        "24.1.rc3",
        "24.1.rc3.1",
        "24.1.0",
        "24.1.0.1",
        "25.2.0",
        "25.10.0",
    ]
    assert all(versions.key(low) < versions.key(high) for low, high in itertools.combinations(ordered, 2))
    assert versions.same("24.1.RC2", "24.1.rc2")
    assert versions.at_least("23.0.rc1", "23.0")
    assert not versions.at_least("6.0.0-RC3", "6.0.0")


@pytest.mark.parametrize(("name", "label"), NAMES.items())
def test_a_package_is_known_by_its_name(name, label):
    assert package_names.parse(name) == label


@given(st.sampled_from(list(NAMES)), st.integers(0, 60), st.integers(0, 5), st.text(max_size=6))
def test_any_name_is_a_package_with_a_version_or_none(name, at, length, text):
    label = package_names.parse(name[:at] + text + name[at + length :])
    assert label is None or (versions.is_version(label.version) and label.version.isascii())


def tar(*members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        for name, kind, content in members:
            entry = tarfile.TarInfo(name)
            entry.type = kind
            if kind == tarfile.REGTYPE:
                entry.size = len(content)
            else:
                entry.linkname = content
            archive.addfile(entry, io.BytesIO(content.encode()))
    return stream.getvalue()


def makeself(payload):
    header = f'#!/bin/sh\nSHA="{hashlib.sha256(payload).hexdigest()}"\nfilesizes="{len(payload)}"\nskip="4"\n'
    return header.encode() + payload


@given(st.data())
def test_a_damaged_makeself_file_is_refused_or_has_the_same_payload(tmp_path_factory, data):
    payload = b"the payload\n" * 5
    whole = makeself(payload)
    at = data.draw(st.integers(0, len(whole)))
    path = tmp_path_factory.getbasetemp() / "damaged.run"
    path.write_bytes(whole[:at] + data.draw(st.binary(max_size=3)) + whole[at + data.draw(st.integers(0, 200)) :])
    try:
        system_makeself.verify(str(path))
    except AscendError:
        assert path.read_bytes() != whole
        return
    with system_makeself.payload(str(path)) as stream:
        assert stream.read(len(payload)) == payload


def is_loop(path):
    """The kernel follows such a link nowhere, though realpath makes up an answer."""
    try:
        path.stat()
    except OSError as error:
        return error.errno == errno.ELOOP
    return False


PATHS = st.lists(st.sampled_from(["a", "b", "..", ".", ""]), min_size=1, max_size=3).map("/".join)


@given(
    st.lists(st.tuples(PATHS, st.sampled_from([tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE]), PATHS), max_size=4)
)
def test_no_member_of_an_archive_reaches_outside(tmp_path_factory, members):
    root = tmp_path_factory.mktemp("archive")
    target = root / "1/2/3/target"
    target.mkdir(parents=True)
    try:
        system_archive.unpack(io.BytesIO(tar(*members)), "test", str(target))
    except (AscendError, OSError):
        assert members
    made = [os.path.realpath(path) for path in root.rglob("*") if path not in target.parents and not is_loop(path)]
    assert all(path.startswith(str(target)) for path in made)


JSON = st.recursive(st.none() | st.integers() | st.text(max_size=8) | st.just("../x"), st.lists)


@given(st.sampled_from(list(MANIFEST)), JSON)
def test_a_manifest_is_refused_or_gives_a_plain_file_name(key, value):
    try:
        manifest = bundle.parse_manifest(json.dumps(MANIFEST | {key: value}).encode(), "test")
    except AscendError:
        return
    assert "/" not in manifest.file_name


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": 2}, r"format 2\b.* 1\b"),
        ({"checksums": {"driver/version.info": "0"}}, "does not match its manifest"),
    ],
)
def test_a_bundle_is_checked(changes, cause, tmp_path):
    members = [
        ("manifest.json", tarfile.REGTYPE, json.dumps(MANIFEST | changes)),
        ("driver/version.info", tarfile.REGTYPE, "x"),
    ]
    (tmp_path / "bundle.tar.gz").write_bytes(tar(*members))
    with pytest.raises(AscendError, match=cause):
        bundle.verify(str(tmp_path / "bundle.tar.gz"))


def test_a_package_is_read_once_for_a_whole_run_unless_it_changes(tmp_path, monkeypatch):
    def checksum():
        return Catalog(RunStore(tmp_path / "run"), str(tmp_path)).plain_file(str(path)).sha256

    path = tmp_path / "image.tar"
    path.write_bytes(b"content")
    assert checksum() == hashlib.sha256(b"content").hexdigest()
    with monkeypatch.context() as patch:
        patch.delattr(system_files, "sha256")
        assert checksum() == hashlib.sha256(b"content").hexdigest()
    path.write_bytes(b"other content")
    assert checksum() == hashlib.sha256(b"other content").hexdigest()


def test_a_package_that_is_added_during_a_run_is_seen_by_the_next_plan(tmp_path):
    def found():
        return Catalog(RunStore(tmp_path / "run"), str(tmp_path)).all("firmware")

    assert found() == []
    (tmp_path / "Ascend-hdk-910b-npu-firmware_7.5.0.1.129.run").touch()
    assert len(found()) == 1


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("Ascend-hdk-910b-npu-driver_25.2.0_linux-aarch64 (1).run", "the name is not understood"),
        ("Ascend-hdk-910b-npu-driver_25.2.0_linux-aarch64.run.1", "the name is not understood"),
        ("Ascend-hdk-910b-npu_25.2.0_linux-aarch64.zip.part", "the name is not understood"),
        ("Ascend-hdk-310b-npu-firmware-soc_7.7.0.1.231.run", "it is for a board that runs its own OS"),
        ("Ascend-hdk-910b-npu-driver_25.0.rc1_sph001_linux.run", "it is a live patch"),
        ("images/probe.tar.xz", "an image archive is a .tar"),
        ("os/gcc.rpm", "OS packages go in"),
        ("Ascend-cann-nnal_8.0.0_linux-aarch64.run", ""),
        ("Ascend-hdk-910b-npu_25.2.0_linux-aarch64.zip.cms", ""),
        ("os/debian-12-aarch64/gcc.deb", ""),
        ("notes", ""),
    ],
)
def test_a_file_that_looks_meant_for_us_is_never_passed_over_in_silence(tmp_path, name, why):
    (tmp_path / "packages" / name).parent.mkdir(parents=True)
    (tmp_path / "packages" / name).touch()
    refusal = (
        Catalog(RunStore(tmp_path / "run"), str(tmp_path / "packages")).no_match_error("driver", "", "910b").detail
    )
    assert f"{name} ({why}" in refusal if why else name not in refusal


def test_a_linked_folder_is_searched_and_a_link_back_is_not(tmp_path):
    for folder in ("packages", "disk"):
        (tmp_path / folder).mkdir()
    (tmp_path / "packages/disk").symlink_to(tmp_path / "disk")
    (tmp_path / "disk/back").symlink_to(tmp_path / "packages")
    (tmp_path / "disk/Ascend-hdk-910b-npu-firmware_7.5.0.1.129.run?x=1").touch()
    (found,) = Catalog(RunStore(tmp_path / "run"), str(tmp_path / "packages")).all("firmware")
    assert found.name == "Ascend-hdk-910b-npu-firmware_7.5.0.1.129.run"
