"""etcd, the API server, the controllers and the scheduler, on the bastion's network."""

from __future__ import annotations

import json
import secrets
import urllib.parse
from pathlib import Path
from typing import Any

from . import cache, network, processes
from .host import run, wait_for, write

SERVER = f"https://{network.BASTION_ADDRESS}:443"
# Go collects garbage less often, for a fifth less processor time and 100 MB more memory.
LESS_COLLECTION = ("env", "GOGC=400")


class ControlPlane:
    def __init__(self, folder: Path, namespace: str, version: str) -> None:
        self.folder = folder
        self.namespace = namespace
        self.version = version
        self.kubeconfig = folder / "kubeconfig"
        # As powerful, but its requests are logged.
        self.bastion_kubeconfig = folder / "bastion.kubeconfig"

    @property
    def programs(self) -> Path:
        return cache.kubernetes(self.version)

    def start(self) -> None:
        tokens = {"admin": secrets.token_hex(16), "bastion": secrets.token_hex(16)}
        write(
            self.folder / "tokens.csv",
            "".join(f'{token},{user},{user},"system:masters"\n' for user, token in tokens.items()),
            0o600,
        )
        rules = [{"level": "Metadata", "users": ["bastion"], "omitStages": ["RequestReceived"]}]
        write(
            self.folder / "audit.json", json.dumps({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules})
        )
        run("openssl", "genrsa", "-out", self.folder / "accounts.key", "2048")
        run(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "365", "-subj", "/CN=lab"),
            *("-addext", f"subjectAltName=IP:{network.BASTION_ADDRESS},IP:{network.API_SERVICE_ADDRESS}"),
            *("-keyout", self.folder / "server.key", "-out", self.folder / "server.crt"),
        )
        for path, user in ((self.kubeconfig, "admin"), (self.bastion_kubeconfig, "bastion")):
            write(path, json.dumps(self.kubeconfig_for({"token": tokens[user]})), 0o600)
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

    def start_api_server(self, enforces_policies: bool = True) -> None:
        policies = (
            f"--feature-gates=MutatingAdmissionPolicy={str(enforces_policies).lower()}",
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
            "--secure-port=443",
            "--authorization-mode=RBAC",
            f"--audit-policy-file={self.folder}/audit.json",
            f"--audit-log-path={self.folder}/requests.log",
            "--allow-privileged",
            "--kubelet-preferred-address-types=InternalIP",
            # There is no kube-proxy, so a webhook is called at its Pod's address.
            "--enable-aggregator-routing",
            *(policies if self.version == "1.34" else ()),
        )
        wait_for(f"the API server (see {self.folder}/api-server.log)", lambda: self.kubectl("get", "--raw", "/readyz"))

    def requests(self) -> list[str]:
        """All that the bastion has asked so far, each as a verb and a path."""
        events = map(json.loads, (self.folder / "requests.log").read_text().splitlines())
        return [f"{event['verb']} {urllib.parse.unquote(event['requestURI'])}" for event in events]

    def stop_api_server(self) -> None:
        processes.stop(self.folder / "api-server.pid")

    def stop(self) -> None:
        for record in self.folder.glob("*.pid"):
            processes.stop(record)

    def kubectl(self, *arguments: object, stdin: str = "") -> str:
        program = (self.programs / "kubectl", f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder}/kubectl")
        return run(*network.enter(self.namespace), *LESS_COLLECTION, *program, *arguments, stdin=stdin, timeout=180)

    def get(self, *arguments: object) -> Any:
        return json.loads(self.kubectl("get", *arguments, "--output=json"))

    def _spawn(self, name: str, *argv: object) -> None:
        processes.spawn(self.folder / f"{name}.pid", *network.enter(self.namespace), *LESS_COLLECTION, *argv)
