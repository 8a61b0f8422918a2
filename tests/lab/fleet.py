"""A lab: a control plane, some nodes, and a bastion from which Ansible reaches them."""

from __future__ import annotations

import compileall
import json
import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import yaml

from . import cache, fabric, host, images, network, packages, processes
from .control_plane import ControlPlane
from .furnish import USER
from .host import CHECKOUT, HOME, SOURCES, LabError, run, say, write
from .node import Node
from .spec import NodeSpec
from .virtual_node import VirtualNode


def _groups_of(spec: NodeSpec) -> list[str]:
    if not spec.kae:
        return ["ascend_nodes"]
    return ["kae_nodes"] if spec.hardware == "none" else ["ascend_nodes", "kae_nodes"]


class Lab:
    def __init__(self, name: str = "", keeps_bytecode: bool = False) -> None:
        """`keeps_bytecode` makes runs quicker than a user's, with files/python/sitecustomize.py."""
        self.name = name or os.environ.get("NPUOPS_LAB", "demo")
        if not re.fullmatch(r"[a-z0-9]{1,20}", self.name):
            raise LabError(f"A lab's name is up to 20 lower-case letters and digits, not {self.name!r}.")
        self.namespace = f"npuops-{self.name}"
        self.folder = HOME / "labs" / self.name
        self.packages = self.folder / "packages"
        self.inventory = self.folder / "inventory.yml"
        self.ssh_key = self.folder / "id_ed25519"
        self.ssh_config = self.folder / "ssh_config"
        self.relay_record = self.folder / "relay.pid"
        self.bytecode = self.folder / "bytecode" if keeps_bytecode else None

    @property
    def cluster(self) -> ControlPlane:
        recorded = self.folder / "kubernetes-version"
        return ControlPlane(self.folder / "cluster", self.namespace, recorded.read_text() if recorded.exists() else "")

    @property
    def nodes(self) -> dict[str, Node]:
        records = [json.loads(path.read_text() or "{}") for path in sorted(self.folder.glob("nodes/*/spec.json"))]
        return {r["spec"]["name"]: self._node(NodeSpec(**r["spec"]), r["number"]) for r in records if r}

    def _node(self, spec: NodeSpec, number: int) -> Node:
        return (VirtualNode if spec.virtual else Node)(self, spec, number)

    def is_up(self) -> bool:
        daemons = (self.cluster.folder / "etcd.pid", *self.folder.glob("nodes/*/supervisor.pid"))
        return self.inventory.exists() and any(map(processes.running, daemons))

    def up(self, specs: tuple[NodeSpec, ...] = (), kubernetes: str = "1.34", cluster: bool = True) -> None:
        host.prepare()
        self.down()
        with ThreadPoolExecutor(2) as pool:
            downloads = [
                pool.submit(cache.node_root),
                pool.submit(cache.kubernetes, kubernetes),
                pool.submit(cache.etcd),
                *(pool.submit(cache.containerd, spec.containerd) for spec in specs),
            ]
            for download in downloads:
                download.result()
        self.folder.mkdir(parents=True, mode=0o700)
        if self.bytecode:
            self.bytecode.mkdir(exist_ok=True)
            self.bytecode.chmod(0o777)
        write(self.folder / "kubernetes-version", kubernetes)
        shutil.copytree(packages.vendor_packages(), self.packages)
        (self.packages / "images").mkdir()
        (self.packages / "images/python-and-plugins.tar").symlink_to(images.python())
        shutil.copytree(SOURCES / "vendor", self.folder / "simulator/vendor")
        # The nodes cannot write here, so each of their many calls would compile the simulator anew.
        compileall.compile_dir(self.folder / "simulator", quiet=1)
        run("chmod", "-R", "a+rX", self.folder / "simulator")
        self._set_up_bastion()
        if cluster:
            say(f"starting the control plane (Kubernetes {kubernetes})")
            self.cluster.start()
        self.add(*specs)

    def _set_up_bastion(self) -> None:
        network.add_bastion(self.namespace)
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.ssh_key)
        options = (
            f"IdentityFile {self.ssh_key}",
            "IdentitiesOnly yes",
            "BatchMode yes",
            "StrictHostKeyChecking no",
            "UserKnownHostsFile /dev/null",
            "LogLevel ERROR",
            "ConnectTimeout 5",
            # The default exchange costs a tenth of a second for each connection.
            "KexAlgorithms curve25519-sha256",
        )
        write(self.ssh_config, "\n".join(options) + "\n")
        # Links to the parts only: a link to the checkout would also show Ansible the tests and the virtual environment.
        collection = self.folder / "collections/ansible_collections/npuops/ascend"
        collection.mkdir(parents=True)
        for part in ("galaxy.yml", "meta", "playbooks", "plugins", "roles"):
            (collection / part).symlink_to(CHECKOUT / part)
        write(
            self.folder / "ansible.cfg",
            f"[defaults]\ninventory = {self.inventory}\ncollections_path = {self.folder}/collections\nforks = 10\n"
            "display_skipped_hosts = false\n"
            f"[ssh_connection]\npipelining = true\ncontrol_path_dir = {self.folder}/ssh\n"
            f"ssh_args = -F {self.ssh_config} -o ControlMaster=auto -o ControlPersist=15m -o ServerAliveInterval=2\n",
        )

    def add(self, *specs: NodeSpec) -> list[Node]:
        taken = {node.number for node in self.nodes.values()}
        free = (number for number in range(1, 240) if number not in taken)
        added = [self._node(spec, number) for spec, number in zip(specs, free, strict=False)]
        for node in added:
            say(f"booting {node.name}: {node.spec.hardware}, containerd {node.spec.containerd}")
            node.start()
        with ThreadPoolExecutor() as pool:
            list(pool.map(Node.finish_first_boot, added))
        self._write_inventory()
        return added

    def remove(self, *nodes: Node) -> None:
        for node in nodes:
            node.destroy()
        for node in (node for node in nodes if node.spec.kubelet):
            self.cluster.kubectl("delete", "node", node.name, "--ignore-not-found")
            on_node = f"--field-selector=spec.nodeName={node.name}"
            self.cluster.kubectl("delete", "pods", "--all-namespaces", on_node, "--force", "--grace-period=0")
        self._close_ssh_masters()
        self._write_inventory()

    def _write_inventory(self) -> None:
        shared = {
            "ansible_user": USER,
            "ansible_python_interpreter": "/usr/bin/python3",
            "ascend_packages_dir": str(self.packages),
            "npu_verify_probe_image": images.BUSYBOX,
        }
        if any(node.spec.kubelet and not node.spec.plugin_service for node in self.nodes.values()):
            shared["npu_cluster_device_plugin_image"] = images.PLUGIN
        groups: dict[str, Any] = {}
        for name, node in self.nodes.items():
            for group in _groups_of(node.spec):
                hosts = groups.setdefault(group, {"hosts": {}, "vars": dict(shared)})["hosts"]
                python = {"ansible_python_interpreter": "/opt/python/bin/python3"} if node.spec.python else {}
                hosts[name] = {"ansible_host": node.address, **python, **node.spec.variables}
        write(self.inventory, yaml.safe_dump(groups, sort_keys=False))

    def _close_ssh_masters(self) -> None:
        for socket in self.folder.glob("ssh/*"):
            try:
                run("ssh", "-O", "exit", "-S", socket, "node")
            except LabError:
                socket.unlink(missing_ok=True)

    def down(self) -> None:
        self._close_ssh_masters()
        for record in self.folder.glob("nodes/*/spec.json"):
            # By name and number alone, so that a lab which another checkout started can be taken down too.
            Node(self, NodeSpec(record.parent.name), json.loads(record.read_text() or "{}").get("number", 0)).destroy()
        processes.stop(self.relay_record)
        self.cluster.stop()
        network.remove(self.namespace)
        fabric.remove(self.namespace)
        run("rm", "-rf", "--one-file-system", self.folder)

    def environment(self) -> dict[str, str]:
        """The bastion's environment."""
        search_path = f"{SOURCES}/files/python:{SOURCES.parent}"
        return {
            **os.environ,
            "PATH": f"{Path(sys.executable).parent}:{self.cluster.programs}:{os.environ['PATH']}",
            "ANSIBLE_CONFIG": str(self.folder / "ansible.cfg"),
            "KUBECONFIG": str(self.cluster.bastion_kubeconfig),
            "NPUOPS_LAB": self.name,
            "LC_ALL": "C.UTF-8",
            **({"LAB_BYTECODE": str(self.bytecode), "PYTHONPATH": search_path} if self.bytecode else {}),
        }

    def on_bastion(self, *argv: object) -> list[str]:
        return network.enter(self.namespace) + [str(word) for word in argv]
