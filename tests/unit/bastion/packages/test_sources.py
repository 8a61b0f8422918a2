"""Which driver packages are trusted: by their contents, their signature and their checksum. It runs openssl."""

import hashlib
import io
import urllib.error
import zipfile

import pytest
from ansible.module_utils import urls
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.plugin_utils._core.problems import Problems
from ansible_collections.npuops.ascend.plugins.plugin_utils._packages import delivery
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.driver.driver_plan import DriverPlanner
from lab.vendor import archives, system_packages
from support.inspections import NO_DRIVER
from support.package_files import driver, fill, firmware, makeself

DRIVER, FIRMWARE, ZIP = driver("25.2.0"), firmware("7.7.0"), "Ascend-hdk-910b-npu_25.2.0_linux-aarch64.zip"
CONTENT = makeself({"version.info": "Version=25.2.0", "driver/scene.info": "arch=aarch64"})
CHECKSUM = f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"
MIRROR = "https://ops:secret@mirror.invalid"


@pytest.fixture
def planned(make_host, tmp_path):
    def plan(files=(), **variables):
        host = make_host(**variables)
        for name, content in dict(files).items():
            (tmp_path / "packages" / name).write_bytes(content)
        found = DriverPlanner(NO_DRIVER, host.settings, delivery.catalog(host), Problems()).for_site()
        return [package.name for package in (found.installer, found.firmware) if package]

    return plan


@pytest.fixture(scope="module")
def authorities(tmp_path_factory):
    return {name: system_packages.authority(tmp_path_factory.mktemp("keys") / name) for name in ("vendor", "stranger")}


@pytest.fixture
def signed(authorities, monkeypatch, tmp_path):
    for kind, name in (("driver", DRIVER), ("firmware", FIRMWARE)):
        fill(tmp_path / "inner", [name])
        monkeypatch.setattr(archives, kind, lambda *_which, name=name: tmp_path / "inner" / name)
    return lambda revoked=False: system_packages.signed_zip(
        tmp_path, "910b", "25.2.0", "7.7.0", authorities["vendor"], revoked
    ).read_bytes()


def zipped(members, base=b""):
    output = io.BytesIO(base)
    with zipfile.ZipFile(output, "a") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return output.getvalue()


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    """No request is sent. It lists those that would have been."""
    asked = []

    def open_url(url, timeout):
        asked.append(url)
        if "absent" in url:
            raise urllib.error.URLError("Not Found")
        return io.BytesIO(CONTENT)

    monkeypatch.setattr(urls, "open_url", open_url)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return asked


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        (DRIVER, CONTENT[:-20] + bytes(20), "SHA-256"),
        (DRIVER, makeself({"version.info": "Version=24.1.0"}), "24.1.0"),
        (DRIVER, makeself({"driver/scene.info": "arch=x86-64"}), "x86_64"),
        (driver("25.2.0", suffix="deb"), b"<html>", ".deb"),
        (ZIP, b"<html>", ZIP),
        (ZIP, zipped({driver("25.2.0", "310p"): CONTENT}), "310p"),
    ],
    ids=["damaged", "another version", "another CPU", "no deb", "no zip", "another chip"],
)
def test_a_package_that_is_not_what_its_name_says_is_refused(planned, name, content, named):
    with pytest.raises(AscendError, match=named):
        planned({name: content})


def test_a_signed_zip_gives_driver_and_firmware(planned, signed, authorities):
    wanted = {"npu_driver_ca_file": str(authorities["vendor"]), "npu_driver_firmware_version": "7.7.0"}
    assert planned({ZIP: signed()}, **wanted) == [DRIVER, FIRMWARE]


@pytest.mark.parametrize(("root", "revoked", "cause"), [("stranger", False, "not verify"), ("vendor", True, "revoked")])
def test_another_or_a_revoked_signer_is_refused(planned, signed, authorities, root, revoked, cause):
    with pytest.raises(AscendError, match=cause):
        planned({ZIP: signed(revoked)}, npu_driver_ca_file=str(authorities[root]))


def test_with_a_ca_file_only_what_the_signature_covers_is_used(planned, signed, authorities):
    content = zipped({firmware("7.8.0"): CONTENT}, base=signed())
    assert planned({ZIP: content}, npu_driver_firmware_version="7.8.0") == [DRIVER, firmware("7.8.0")]
    for unsigned in (content, zipped({DRIVER: CONTENT, firmware("7.8.0"): CONTENT})):
        with pytest.raises(AscendError):
            planned({ZIP: unsigned}, npu_driver_firmware_version="7.8.0", npu_driver_ca_file=str(authorities["vendor"]))


def test_a_download_is_kept_for_later_runs(planned, mirror):
    # The checksum's other spelling passes by what this run has stored.
    for checksum in (CHECKSUM, CHECKSUM.removeprefix("sha256:")):
        assert planned(npu_driver_url=f"{MIRROR}/{DRIVER}", npu_driver_checksum=checksum) == [DRIVER]
    assert len(mirror) == 1


@pytest.mark.parametrize(
    ("path", "checksum", "variable"),
    [
        (DRIVER, "0" * 64, "npu_driver_checksum"),
        (DRIVER, None, "npu_driver_checksum"),
        (f"absent/{DRIVER}", CHECKSUM, "npu_driver_url"),
    ],
    # The checksum differs from one process to the next, so it must not be in the id.
    ids=["another checksum", "no checksum", "no such file"],
)
def test_a_bad_download_is_not_kept_and_its_error_has_no_password(planned, mirror, tmp_path, path, checksum, variable):
    with pytest.raises(AscendError, match=variable) as refusal:
        planned(npu_driver_url=f"{MIRROR}/{path}", npu_driver_checksum=checksum)
    assert "secret" not in str(refusal.value)
    assert [path for path in tmp_path.glob("cache/**/*") if path.is_file()] == []
