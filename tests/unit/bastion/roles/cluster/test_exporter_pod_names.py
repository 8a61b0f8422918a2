"""The exporter names Pods only through the right sockets and a CRI version that both sides have."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import PASS, WARN
from support import exporters
from support.inspections import but, verification

WANTED = {"npu_cluster_exporter_image": "npu-exporter:v7.3.0"}
SYSTEM, OWN = "/run/containerd/containerd.sock", "/run/docker/containerd/containerd.sock"
SHIM, K3S = "/run/cri-dockerd.sock", "/run/k3s/cri-dockerd/cri-dockerd.sock"


def on_docker(containerd, cri):
    return but(verification(), node={"engine": "docker", "socket": containerd, "cri_socket": cri})


def deploy(fleet, **variables):
    fleet.site(**WANTED | variables)
    for node in fleet.inventory:
        exporters.start(fleet, node)


@pytest.mark.parametrize(("containerd", "cri"), [(OWN, SHIM), (SYSTEM, K3S), (SYSTEM, "/run/dockershim.sock")])
def test_each_node_gets_its_own_sockets_and_can_see_them(fleet, containerd, cri):
    fleet.verified = {"npu-1": on_docker(SYSTEM, SHIM), "npu-2": on_docker(containerd, cri)}
    deploy(fleet)
    for node, sockets in (("npu-1", (SYSTEM, SHIM)), ("npu-2", (containerd, cri))):
        container = exporters.container(fleet, node)
        assert container["command"][-2:] == [f"-containerd={sockets[0]}", f"-endpoint={sockets[1]}"]
        mounts = {mount["mountPath"] for mount in container["volumeMounts"]}
        assert all({path, path.rpartition("/")[0]} & mounts for path in sockets)
        assert "/run" not in mounts
    assert exporters.verdict(fleet, **WANTED).status == PASS


def test_a_pod_with_other_sockets_than_its_nodes_does_not_pass_until_site_has_replaced_it(fleet):
    fleet.verified = dict.fromkeys(fleet.inventory, on_docker(SYSTEM, SHIM))
    deploy(fleet)
    fleet.verified = dict.fromkeys(fleet.inventory, on_docker(OWN, SHIM))
    assert exporters.verdict(fleet, **WANTED).status == WARN
    deploy(fleet)
    assert exporters.verdict(fleet, **WANTED).status == PASS
    assert len(fleet.api.all("daemonsets")) == 1


def test_a_node_whose_sockets_are_not_known_keeps_its_exporter_and_does_not_pass(fleet):
    fleet.verified = {"npu-2": on_docker(OWN, K3S)}
    deploy(fleet)
    before = fleet.api.snapshot()
    fleet.verified = {"npu-2": on_docker(OWN, "")}
    deploy(fleet)
    assert fleet.api.snapshot() == before
    assert exporters.verdict(fleet, **WANTED).status == WARN


@pytest.mark.parametrize(
    ("image", "containerd", "status"),
    [
        ("npu-exporter:v7.2.RC1", "2.1.4", WARN),
        ("npu-exporter:v6.0.0", "2.0.0", WARN),
        ("registry:5000/npu-exporter:latest", "2.1.4", WARN),
        ("npu-exporter:v7.3.0", "2.1.4", PASS),
        (f"npu-exporter:v26.1.0-openeuler24.03@sha256:{'0' * 64}", "2.1.4", PASS),
        ("npu-exporter:v6.0.0", "1.7.27", PASS),
        ("npu-exporter:latest", "1.7.27", PASS),
    ],
)
def test_containerd_2_needs_an_exporter_of_7_3_or_later(fleet, image, containerd, status):
    fleet.verified = {"npu-2": but(verification(), versions={"containerd": containerd})}
    deploy(fleet, npu_cluster_exporter_image=image)
    assert exporters.verdict(fleet, npu_cluster_exporter_image=image).status == status
