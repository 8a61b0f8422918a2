"""etcd, the API server, the controllers and the scheduler, on the bastion's network."""

from __future__ import annotations

import json
import secrets
from pathlib import Path
from typing import Any

from . import cache, network, processes
from .host import run, wait_for, write

SERVER = f"https://{network.BASTION_ADDRESS}:6443"


class ControlPlane:
    def __init__(self, folder: Path, namespace: str, version: str) -> None:
        self.folder = folder
        self.namespace = namespace
        self.version = version
        self.kubeconfig = folder / "kubeconfig"

    @property
    def programs(self) -> Path:
        return cache.kubernetes(self.version)

    def start(self) -> None:
        token = secrets.token_hex(16)
        write(self.folder / "tokens.csv", f'{token},admin,admin,"system:masters"\n', 0o600)
        run("openssl", "genrsa", "-out", self.folder / "accounts.key", "2048")
        run(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "365", "-subj", "/CN=lab"),
            *("-addext", f"subjectAltName=IP:{network.BASTION_ADDRESS}"),
            *("-keyout", self.folder / "server.key", "-out", self.folder / "server.crt"),
        )
        write(self.kubeconfig, json.dumps(self.kubeconfig_for({"token": token})), 0o600)
        self._spawn("etcd", cache.etcd(), f"--data-dir={self.folder}/etcd", "--unsafe-no-fsync")
        self.start_api_server()
        client = (f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0")
        self._spawn(
            "controllers",
            self.programs / "kube-controller-manager",
            *client,
            f"--service-account-private-key-file={self.folder}/accounts.key",
            f"--root-ca-file={self.folder}/server.crt",
            f"--flex-volume-plugin-dir={self.folder}/volume-plugins",
        )
        self._spawn("scheduler", self.programs / "kube-scheduler", *client)

    def kubeconfig_for(self, user: dict[str, Any]) -> dict[str, Any]:
        authority = run("base64", "--wrap=0", self.folder / "server.crt")
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": {"server": SERVER, "certificate-authority-data": authority}}],
            "users": [{"name": "user", "user": user}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "user"}}],
            "current-context": "lab",
        }

    def start_api_server(self) -> None:
        policies = (
            "--feature-gates=MutatingAdmissionPolicy=true",
            "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
        )
        self._spawn(
            "api-server",
            self.programs / "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            f"--advertise-address={network.BASTION_ADDRESS}",
            f"--tls-cert-file={self.folder}/server.crt",
            f"--tls-private-key-file={self.folder}/server.key",
            f"--client-ca-file={self.folder}/server.crt",
            f"--token-auth-file={self.folder}/tokens.csv",
            f"--service-account-key-file={self.folder}/accounts.key",
            f"--service-account-signing-key-file={self.folder}/accounts.key",
            "--service-account-issuer=lab",
            f"--service-cluster-ip-range={network.SERVICE_SUBNET}",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            "--kubelet-preferred-address-types=InternalIP",
            # There is no kube-proxy, so a webhook is called at its Pod's address.
            "--enable-aggregator-routing",
            *(policies if self.version == "1.34" else ()),
        )
        wait_for(f"the API server (see {self.folder}/api-server.log)", lambda: self.kubectl("get", "--raw", "/readyz"))

    def stop_api_server(self) -> None:
        processes.stop(self.folder / "api-server.pid")

    def stop(self) -> None:
        for record in self.folder.glob("*.pid"):
            processes.stop(record)

    def kubectl(self, *arguments: object, stdin: str = "") -> str:
        program = (self.programs / "kubectl", f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder}/kubectl")
        return run(*network.enter(self.namespace), *program, *arguments, stdin=stdin, timeout=180)

    def get(self, *arguments: object) -> Any:
        return json.loads(self.kubectl("get", *arguments, "--output=json"))

    def _spawn(self, name: str, *argv: object) -> None:
        processes.spawn(self.folder / f"{name}.pid", *network.enter(self.namespace), *argv)
