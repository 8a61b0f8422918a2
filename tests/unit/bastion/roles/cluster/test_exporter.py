"""Whose exporter runs, and who may reach it."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, PASS, SKIPPED, WARN
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster import exporter
from support import exporters
from support.cluster_fleet import daemon_set

WANTED = {"npu_cluster_exporter_image": "npu-exporter:v7.3.0"}
POLICY = ("networkpolicies", "kube-system", exporter.NAME)


def of_namespace(name):
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}


@pytest.mark.parametrize(
    ("given", "peers"),
    [
        (None, [of_namespace("kube-system"), of_namespace("monitoring")]),
        (["metrics", "192.0.2.7/24"], [of_namespace("metrics"), {"ipBlock": {"cidr": "192.0.2.0/24"}}]),
        (["2001:db8::1"], [{"ipBlock": {"cidr": "2001:db8::1/128"}}]),
        (["123"], [of_namespace("123")]),
    ],
)
def test_only_the_scrapers_reach_its_port(fleet, given, peers):
    fleet.site(**WANTED, npu_cluster_exporter_scrapers=given)
    spec = fleet.api.objects[POLICY]["spec"]
    (deployed,) = fleet.api.all("daemonsets").values()
    assert spec["podSelector"]["matchLabels"].items() <= deployed["spec"]["template"]["metadata"]["labels"].items()
    assert spec["ingress"] == [{"from": peers, "ports": [{"port": 8082, "protocol": "TCP"}]}]


def test_no_scrapers_means_nobody_and_not_everybody(fleet):
    fleet.site(**WANTED, npu_cluster_exporter_scrapers=[])
    spec = fleet.api.objects[POLICY]["spec"]
    assert ("Ingress" in spec["policyTypes"], spec.get("ingress", [])) == (True, [])


@pytest.mark.parametrize("entry", ["Monitoring", "192.0.2.0/33", "app=prometheus", ""])
def test_a_scraper_that_is_no_namespace_or_address_is_refused(fleet, entry):
    (error,) = fleet.site(**WANTED, npu_cluster_exporter_scrapers=[entry]).errors
    assert "npu_cluster_exporter_scrapers" in error.detail
    assert fleet.api.all("daemonsets") == {}


def test_a_bastion_that_may_not_close_it_deploys_none_and_is_told_which_right_it_lacks(fleet):
    fleet.api.refusals["get", "networkpolicies"] = 403
    error, _of_admission = fleet.site(**WANTED).errors
    assert (exporter.NAME in error.fix, "networkpolicies" in error.fix) == (True, True)
    assert fleet.api.all("daemonsets") == {}
    assert fleet.api.all("validatingadmissionpolicybindings")


def test_an_open_exporter_is_reported_and_closed_by_a_run_on_all_hosts(fleet):
    fleet.site(**WANTED)
    for node in fleet.inventory:
        exporters.start(fleet, node)
    del fleet.api.objects[POLICY]
    fleet.site(limit=["npu-2"], **WANTED)
    assert exporters.verdict(fleet, **WANTED).status == FAIL
    fleet.site(**WANTED)
    assert exporters.verdict(fleet, **WANTED).status == PASS


def test_a_second_run_changes_nothing_and_a_node_without_its_pod_is_warned_of(fleet):
    fleet.site(**WANTED)
    exporters.start(fleet, "npu-1")
    assert not fleet.site(**WANTED).changed
    found = exporters.verdict(fleet, **WANTED)
    assert (found.status, "npu-1" in found.detail, "npu-2" in found.detail) == (WARN, False, True)


def test_beside_someone_elses_exporter_none_is_deployed(fleet):
    theirs = fleet.api.put("daemonsets", daemon_set("npu-exporter", "npu-exporter:v6.0.0", "default"))
    fleet.site(**WANTED)
    assert (list(fleet.api.all("daemonsets").values()), exporters.verdict(fleet, **WANTED).status) == (
        [theirs],
        SKIPPED,
    )
