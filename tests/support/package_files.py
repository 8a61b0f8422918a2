"""The smallest files that the catalog takes for packages. Each is given by its name, and nothing in it can run."""

import hashlib
import io
import json
import tarfile
import zipfile

from .inspections import KERNEL, MOUNTS

BUNDLE_FILES = (
    "driver/version.info",
    "driver/tools/npu-smi",
    "driver/lib64/driver/libdcmi.so",
    "driver/device/image",
    "driver/host/drv_pcie_host.ko",
    "etc/dms_events_conf.lst",
)
RUNTIME_PROGRAMS = ("ascend-docker-runtime", "ascend-docker-hook", "ascend-docker-cli")


def driver(version, family="910b", suffix="run", arch="aarch64"):
    return f"Ascend-hdk-{family}-npu-driver_{version}_linux-{arch}.{suffix}"


def firmware(version, family="910b"):
    return f"Ascend-hdk-{family}-npu-firmware_{version}.run"


def mcu(version, suffix="zip"):
    return f"Ascend-hdk-910b-mcu_{version}.{suffix}"


def runtime(version):
    return f"Ascend-docker-runtime_{version}_linux-aarch64.run"


def bundle(version, kernel=KERNEL):
    return f"ascend-driver-bundle_{version}_910b_{kernel}_aarch64.tar.gz"


def archive(members):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w:gz") as packed:
        for name, text in members.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(text), 0o755
            packed.addfile(entry, io.BytesIO(text.encode()))
    return output.getvalue()


def makeself(members):
    payload = archive(members)
    header = f'#!/bin/sh\nskip="4"\nfilesizes="{len(payload)}"\nSHA="{hashlib.sha256(payload).hexdigest()}"\n'
    return header.encode() + payload


def bundle_with(name, version_info=""):
    _prefix, version, family, kernel, arch = name.removesuffix(".tar.gz").split("_")
    contents = dict.fromkeys(BUNDLE_FILES, "") | {"driver/version.info": version_info}
    checksums = {path: hashlib.sha256(text.encode()).hexdigest() for path, text in contents.items()}
    manifest = {"format": 1, "driver_version": version, "family": family, "kernel": kernel, "arch": arch}
    return archive({"manifest.json": json.dumps(manifest | {"checksums": checksums})} | contents)


def _mcu_archive(name):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as packed:
        for suffix in ("bin", "hpm"):
            packed.writestr(zipfile.ZipInfo(f"{name.removesuffix('.zip')}.{suffix}"), f"{name} as {suffix}")
    return output.getvalue()


def _content(name):
    if "-mcu_" in name and name.endswith(".zip"):
        return _mcu_archive(name)
    if name.startswith("ascend-driver-bundle"):
        return bundle_with(name)
    if name.startswith("Ascend-docker-runtime"):
        return makeself(dict.fromkeys(RUNTIME_PROGRAMS, "") | {"base.list": "\n".join(MOUNTS)})
    return b"!<arch>\n" if name.endswith(".deb") else makeself({"README": name})


def fill(folder, names):
    folder.mkdir(exist_ok=True)
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(_content(name))
    return str(folder)
