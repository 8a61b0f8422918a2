"""The exporter listens only while its NetworkPolicy is seen to be enforced.

The Pod's own commands run here. A port on loopback stands for the API server's Service, which the policy forbids to the Pod.
"""

import os
import shutil
import socket
import subprocess

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, PASS, UNKNOWN
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster.exporter_gate import GateFailure
from support import exporters

WANTED = {"npu_cluster_exporter_image": "npu-exporter:v7.3.0"}
ACCEPTED = WANTED | {"npu_cluster_exporter_allow_open": True}


class Image:
    """The programs of the exporter's image, and the Pod's network."""

    def __init__(self, folder, api_service):
        self.folder, self.api_service = folder, api_service
        folder.mkdir()
        for name in ("bash", "timeout"):
            (folder / name).symlink_to(shutil.which(name))
        self.add("sleep", "exit 0")
        self.add("npu-exporter", 'echo "listening with $*"')

    def add(self, name, script):
        (self.folder / name).unlink(missing_ok=True)
        (self.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        os.chmod(self.folder / name, 0o755)

    def stop_enforcing(self):
        self.api_service.listen(50)

    def run(self, command):
        address, port = self.api_service.getsockname()
        variables = {"PATH": str(self.folder), "KUBERNETES_SERVICE_HOST": address, "KUBERNETES_SERVICE_PORT": str(port)}
        return subprocess.run(
            command, env=variables, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=120, check=False
        )


@pytest.fixture
def image(tmp_path):
    with socket.socket() as api_service:
        api_service.bind(("127.0.0.1", 0))
        yield Image(tmp_path / "image", api_service)


def start_everywhere(fleet, image):
    """Return what the container printed."""
    done = image.run(exporters.container(fleet)["command"])
    for node in fleet.inventory:
        exporters.start(fleet, node, exporters.crashed(done.returncode) if done.returncode else exporters.READY)
    return done.stdout


def test_where_the_policy_has_no_effect_it_never_listens_and_the_check_fails(fleet, image):
    image.stop_enforcing()
    fleet.site(**WANTED)
    assert "listening" not in start_everywhere(fleet, image)
    check = exporters.verdict(fleet, **WANTED)
    assert (check.status, "npu_cluster_exporter_allow_open" in check.fix) == (FAIL, True)


@pytest.mark.parametrize("network", ["rejects", "drops"])
def test_where_the_policy_is_enforced_it_listens_with_its_flags(fleet, image, network):
    if network == "drops":
        image.add("timeout", "exit 124")
    fleet.site(**WANTED)
    assert start_everywhere(fleet, image).startswith("listening with -port=8082 -ip=0.0.0.0")
    assert exporters.verdict(fleet, **WANTED).status == PASS


def test_a_policy_that_takes_effect_a_moment_after_the_pods_start_is_waited_for(fleet, image):
    image.add("timeout", f'[ -e "{image.folder}/tried" ] && exit 124\n: >"{image.folder}/tried"')
    fleet.site(**WANTED)
    assert "listening" in start_everywhere(fleet, image)


@pytest.mark.parametrize("lacking", ["timeout", "bash"])
def test_a_test_that_cannot_be_made_proves_nothing(fleet, image, lacking):
    (image.folder / lacking).unlink()
    fleet.site(**WANTED)
    assert "listening" not in start_everywhere(fleet, image)
    assert exporters.verdict(fleet, **WANTED).status == FAIL


def test_it_tries_only_the_address_that_the_kubelet_gives_for_the_api_server(fleet, image):
    fleet.site(**WANTED)
    pod = exporters.template(fleet)["spec"]
    assert (pod["enableServiceLinks"], "env" in pod["containers"][0]) == (False, False)
    done = image.run(["/usr/bin/env", "-u", "KUBERNETES_SERVICE_HOST", *exporters.container(fleet)["command"]])
    assert done.returncode == GateFailure.CANNOT_TEST


def test_a_running_exporter_is_stopped_when_the_policy_loses_its_effect(fleet, image):
    fleet.site(**WANTED)
    probe = exporters.container(fleet)["livenessProbe"]["exec"]["command"]
    assert image.run(probe).returncode == 0
    image.stop_enforcing()
    assert image.run(probe).returncode != 0


def test_the_user_may_accept_an_open_exporter(fleet, image):
    image.stop_enforcing()
    fleet.site(**ACCEPTED)
    assert "listening" in start_everywhere(fleet, image)
    assert "livenessProbe" not in exporters.container(fleet)
    assert exporters.verdict(fleet, **ACCEPTED).status == PASS


def test_a_pod_that_makes_no_test_does_not_pass_unless_that_is_accepted(fleet, image):
    fleet.site(**ACCEPTED)
    start_everywhere(fleet, image)
    assert exporters.verdict(fleet, **WANTED).status == FAIL


def test_pods_that_stay_closed_do_not_keep_open_ones_from_being_replaced(fleet):
    fleet.site(**WANTED)
    (deployed,) = fleet.api.all("daemonsets").values()
    assert deployed["spec"]["updateStrategy"]["rollingUpdate"]["maxUnavailable"] == "100%"


def test_a_policy_that_cannot_be_read_does_not_pass(fleet, image):
    fleet.site(**WANTED)
    start_everywhere(fleet, image)
    fleet.api.refusals["get", "networkpolicies"] = 403
    assert exporters.verdict(fleet, **WANTED).status == UNKNOWN
