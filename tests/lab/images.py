"""Container images as archives, since the lab has no registry."""

from __future__ import annotations

import hashlib
import json
import shutil
from pathlib import Path

from . import cache
from .host import run, write

BUSYBOX = "lab.invalid/busybox:1"


def archive(root: Path, tag: str, command: list[str], output: Path) -> None:
    """Pack a folder as a one-layer image in the `docker save` format."""
    parts = root.with_name(root.name + ".parts")
    parts.mkdir()
    run("tar", "-C", root, "-cf", parts / "layer.tar", ".")
    with open(parts / "layer.tar", "rb") as layer:
        digest = hashlib.file_digest(layer, "sha256").hexdigest()
    config = {
        "architecture": run("dpkg", "--print-architecture").strip(),
        "os": "linux",
        "config": {"Env": ["PATH=/usr/local/bin:/usr/bin:/bin"], "Cmd": command},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
    }
    write(parts / "config.json", json.dumps(config))
    write(parts / "manifest.json", json.dumps([{"Config": "config.json", "RepoTags": [tag], "Layers": ["layer.tar"]}]))
    run("tar", "-C", parts, "-cf", output, "manifest.json", "config.json", "layer.tar")
    shutil.rmtree(parts)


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
        archive(target / "root", BUSYBOX, ["sleep", "9999999"], target / "image.tar")
        shutil.rmtree(target / "root")

    return cache.cached("busybox-image", BUSYBOX, build) / "image.tar"
