"""Let programs outside the lab's network namespace reach its nodes and its API server."""

from __future__ import annotations

import json
import socket
from pathlib import Path

from . import control_plane, host, network, processes
from .fleet import Lab


def _to(lab: Lab, address: str) -> str:
    """A command that joins its standard input and output to an address in the lab."""
    return " ".join([*network.enter(lab.namespace), "socat", "-", f"TCP:{address}"])


def ssh_config(lab: Lab) -> Path:
    host.install("socat")
    path = lab.folder / "outside.ssh_config"
    (lab.folder / "ssh").mkdir(exist_ok=True)
    options = f"ProxyCommand {_to(lab, '%h:%p')}\nControlPath {lab.folder}/ssh/%h\n"
    host.write(path, lab.ssh_config.read_text() + options)
    return path


def kubeconfig(lab: Lab) -> Path:
    """Relay a free port on loopback to the API server, until the lab goes down."""
    host.install("socat")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    script = lab.folder / "to-api-server"
    host.write(script, f"#!/bin/sh\nexec {_to(lab, control_plane.SERVER.removeprefix('https://'))}\n", 0o700)
    processes.spawn(lab.relay_record, "socat", f"TCP-LISTEN:{port},bind=127.0.0.1,fork,reuseaddr", f"EXEC:{script}")
    config = json.loads(lab.cluster.bastion_kubeconfig.read_text())
    config["clusters"][0]["cluster"] |= {
        "server": f"https://127.0.0.1:{port}",
        "tls-server-name": network.BASTION_ADDRESS,
    }
    path = lab.folder / "outside.kubeconfig"
    host.write(path, json.dumps(config), 0o600)
    return path
