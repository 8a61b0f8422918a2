"""Container images as archives, since the lab has no registry."""

from __future__ import annotations

import hashlib
import json
import re
import shutil
from pathlib import Path

from . import cache
from .host import SOURCES, run, write
from .vendor import launcher

BUSYBOX = "lab.invalid/busybox:1"
PYTHON = "lab.invalid/python:3"
PLUGIN = "lab.invalid/ascend-k8sdeviceplugin:v7.3.0"
NEW_PLUGIN = "lab.invalid/ascend-k8sdeviceplugin:v26.1.0-openeuler24.03"
EXPORTER = "lab.invalid/npu-exporter:v7.3.0"
OLD_EXPORTER = "lab.invalid/npu-exporter:v6.0.0"
KAE_PLUGIN = "lab.invalid/kae-device-plugin:1"


def archive(root: Path, tags: dict[str, str], output: Path) -> None:
    """Pack a folder, in the `docker save` format, as images that share one layer and differ in $VERSION."""
    parts = root.with_name("parts")
    parts.mkdir()
    run("tar", "-C", root, "-cf", parts / "layer.tar", ".")
    with open(parts / "layer.tar", "rb") as layer:
        digest = hashlib.file_digest(layer, "sha256").hexdigest()
    manifest = []
    for number, (tag, version) in enumerate(tags.items()):
        config = {
            "architecture": run("dpkg", "--print-architecture").strip(),
            "os": "linux",
            "config": {"Env": ["PATH=/usr/local/bin:/usr/bin:/bin", f"VERSION={version}"], "Cmd": ["sleep", "9999999"]},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
        }
        write(parts / f"{number}.json", json.dumps(config))
        manifest.append({"Config": f"{number}.json", "RepoTags": [tag], "Layers": ["layer.tar"]})
    write(parts / "manifest.json", json.dumps(manifest))
    run("tar", "-C", parts, "-cf", output, *sorted(path.name for path in parts.iterdir()))
    shutil.rmtree(parts)
    shutil.rmtree(root)


def add_busybox(root: Path) -> None:
    (root / "bin").mkdir(parents=True, exist_ok=True)
    shutil.copy("/bin/busybox", root / "bin")
    for applet in run("/bin/busybox", "--list").split():
        if not (root / "bin" / applet).exists():
            (root / "bin" / applet).symlink_to("busybox")


def busybox() -> Path:
    """The sandbox image, which is also the probe's and the test workloads'."""

    def build(target: Path) -> None:
        add_busybox(target / "root")
        archive(target / "root", {BUSYBOX: "1"}, target / "image.tar")

    return cache.cached("busybox-image", BUSYBOX, build) / "image.tar"


def _add_python(root: Path) -> None:
    """The nodes' own Python and grpcio, and bash as in Huawei's images, with the libraries that they load."""
    source = cache.node_root()
    wanted = ["usr/bin/python3", "usr/bin/python3.11", "usr/lib/python3.11"]
    wanted.append("usr/lib/python3/dist-packages/grpc")
    programs = [source / wanted[1], *(path for folder in wanted[2:4] for path in (source / folder).rglob("*.so"))]
    programs.append(source / "usr/bin/bash")
    linked = run("chroot", source, "ldd", *(f"/{path.relative_to(source)}" for path in programs))
    root.mkdir()
    run("cp", "--archive", "--parents", *wanted, root, cwd=source)
    (root / "bin").mkdir()
    shutil.copy(source / "usr/bin/bash", root / "bin")
    for library in set(re.findall(r"/(lib\S+) \(0x", linked)):
        (root / library).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source / run("chroot", source, "realpath", f"/{library}").strip()[1:], root / library)


def python() -> Path:
    """An archive with a plain Python image, for the webhook, and the simulated device plugins."""

    def build(target: Path) -> None:
        root = target / "root"
        _add_python(root)
        add_busybox(root)
        shutil.copytree(SOURCES / "vendor", root / "opt/lab/vendor")
        write(root / "usr/local/bin/device-plugin", launcher("device_plugin"), 0o755)
        write(root / "usr/local/bin/kae-device-plugin", launcher("kae_plugin"), 0o755)
        write(root / "usr/local/bin/npu-exporter", launcher("exporter"), 0o755)
        tags = {
            PYTHON: "3",
            PLUGIN: "7.3.0",
            NEW_PLUGIN: "26.1.0",
            KAE_PLUGIN: "1",
            EXPORTER: "7.3.0",
            OLD_EXPORTER: "6.0.0",
        }
        archive(root, tags, target / "image.tar")

    return cache.cached("python-image", cache.simulator_sources(), build) / "image.tar"
