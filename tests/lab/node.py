"""One lab node: a systemd-nspawn machine on an overlay, with its own network namespace."""

from __future__ import annotations

import contextlib
import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import cache, cgroups, fabric, images, network, packages, processes
from .furnish import furnish
from .host import SOURCES, LabError, run, wait_for, write
from .spec import NodeSpec

if TYPE_CHECKING:
    from .fleet import Lab


class Node:
    boot_seconds = 120

    def __init__(self, lab: Lab, spec: NodeSpec, number: int) -> None:
        self.lab = lab
        self.spec = spec
        self.number = number
        self.name = spec.name
        self.address = network.node_address(number)
        self.folder = lab.folder / "nodes" / spec.name
        self.machine = f"{lab.namespace}-{number}"

    def _record(self) -> None:
        write(self.folder / "spec.json", json.dumps({"number": self.number, "spec": vars(self.spec)}))

    def _keep_bytecode(self) -> None:
        program = (SOURCES / "files/python/sitecustomize.py").read_text()
        write(self.folder / "upper/etc/python3.11/sitecustomize.py", program)

    def start(self) -> None:
        self._record()
        for name in ("upper", "work", "root", "containerd", "docker", "kubelet"):
            (self.folder / name).mkdir()
        public_key = self.lab.ssh_key.with_suffix(".pub").read_text()
        kubeconfig = self.lab.cluster.kubeconfig.read_text() if self.spec.kubelet else ""
        furnish(self.folder / "upper", self.spec, self.number, public_key, kubeconfig, self.lab.cluster.version)
        if self.lab.bytecode:
            self._keep_bytecode()
        write(self.folder / "boot.json", json.dumps(self._boot_plan()))
        network.add_node(self.lab.namespace, self.machine, self.number)
        fabric.cable(self.lab.namespace, self.machine, self.number, self.spec)
        processes.spawn(
            self.folder / "supervisor.pid",
            *cgroups.launcher(self.machine),
            *("env", f"PYTHONPATH={SOURCES.parent}", "unshare", "--mount"),
            *(sys.executable, "-m", "lab.supervisor", self.folder),
        )

    def _boot_plan(self) -> dict[str, Any]:
        root = cache.node_root(
            "docker.io" if self.spec.docker else "dnf,rpm" if self.spec.package_manager == "dnf" else ""
        )
        newer = [] if self.spec.containerd == "1.6" else [cache.containerd(self.spec.containerd)]
        newer += [cache.newer_docker()] if self.spec.docker == "26" else []
        return {
            "machine": self.machine,
            "layers": [str(layer) for layer in (*newer, root)],
            "binds": [
                # The overlay snapshotter cannot sit on an overlay.
                f"--bind={self.folder}/containerd:/var/lib/containerd",
                *([f"--bind={self.folder}/docker:/var/lib/docker"] if self.spec.docker else []),
                f"--bind={self.folder}/kubelet:{self.spec.kubelet_root}",
                f"--bind-ro={self.lab.cluster.programs}:/opt/kubernetes",
                f"--bind-ro={self.lab.folder}/simulator:/opt/lab",
                f"--bind-ro={images.busybox().parent}:/srv/images",
                f"--bind-ro={packages.repository()}:/srv/repository",
                f"--bind-ro={self.lab.packages}:/srv/packages",
                *([f"--bind-ro={cache.python(self.spec.python)}:/opt/python"] if self.spec.python else []),
                *([f"--bind={self.lab.bytecode}:/opt/lab-bytecode"] if self.lab.bytecode else []),
                *fabric.binds(self.lab.namespace, self.machine, self.spec),
            ],
        }

    def finish_first_boot(self) -> None:
        def import_image() -> str:
            if not processes.running(self.folder / "supervisor.pid"):
                raise SystemExit(f"{self.name} did not boot:\n{(self.folder / 'supervisor.log').read_text()}")
            load = "docker load --input" if self.spec.docker else "ctr -n k8s.io images import"
            return self.ssh(f"{load} /srv/images/image.tar && echo done")

        wait_for(f"{self.name} to boot", import_image, self.boot_seconds)
        if self.spec.preinstalled:
            self.install_driver_by_hand(self.spec.preinstalled)
        if self.spec.kubelet:
            self.wait_until_ready()

    def install_driver_by_hand(self, version: str, *flags: str) -> None:
        self.ssh(
            "useradd --user-group HwHiAiUser; apt-get update -qq"
            " && apt-get install -y -qq gcc gcc-12 make net-tools pciutils linux-headers-$(cat /etc/lab/kernel)"
            f" && sh /srv/packages/{packages.driver_name(self.spec.hardware, version)} --full --quiet {shlex.join(flags)}"
        )

    def wait_until_ready(self) -> None:
        def ready() -> bool:
            node = self.lab.cluster.get("node", self.name)
            conditions = {entry["type"]: entry["status"] for entry in node["status"]["conditions"]}
            this_boot = node["status"]["nodeInfo"]["bootID"] == self.boot_id()
            return bool(this_boot and conditions["Ready"] == "True")

        wait_for(f"{self.name} to be Ready", ready, 120)

    def ssh(self, script: str, stdin: str = "") -> str:
        client = ("ssh", "-F", self.lab.ssh_config, f"root@{self.address}")
        return run(*network.enter(self.lab.namespace), *client, script, stdin=stdin, timeout=300)

    def read(self, path: str) -> str:
        return self.ssh(f"cat {shlex.quote(path)}")

    def write(self, path: str, text: str) -> None:
        self.ssh(f"mkdir -p {shlex.quote(str(Path(path).parent))} && cat >{shlex.quote(path)}", stdin=text)

    def boot_id(self) -> str:
        return self.read("/proc/sys/kernel/random/boot_id").strip()

    def reboot(self) -> None:
        before = self.boot_id()
        with contextlib.suppress(LabError):  # the link may drop before ssh has its answer
            self.ssh("systemctl reboot")
        wait_for(f"{self.name} to reboot", lambda: self.boot_id() != before, self.boot_seconds)
        self.ssh("systemctl is-system-running --wait || true")
        if self.spec.kubelet:
            self.wait_until_ready()

    def set_link(self, state: str) -> None:
        network.set_link(self.lab.namespace, self.number, state)

    def destroy(self) -> None:
        processes.stop(self.folder / "supervisor.pid")
        record = self.folder / "cgroups"
        cgroups.remove([Path(line) for line in record.read_text().splitlines()] if record.exists() else [])
        with contextlib.suppress(LabError):  # a deleted namespace frees its link only some time later
            run("ip", "-n", self.lab.namespace, "link", "del", f"node{self.number}")
        network.remove(self.machine)
        fabric.uncable(self.machine)
        run("rm", "-rf", "--one-file-system", self.folder)
