"""What the API server would refuse is found out before any Pod is stopped."""

import pytest
from support.schedules import EVICT, OLD

BUDGET = {"message": "No.", "details": {"causes": [{"reason": "DisruptionBudget", "message": "pretrain needs 1"}]}}
POLICY = {"reason": "Forbidden", "message": "it violates PodSecurity"}


def refuse(fleet, is_meant, status, body):
    answer = fleet.api.answer
    fleet.api.answer = lambda method, url, *rest: (
        (status, body) if is_meant(method, url, rest[0]) else answer(method, url, *rest)
    )


def creating(prefix):
    def is_meant(method, url, body):
        metadata = (body or {}).get("metadata", {})
        return (
            method == "POST"
            and "/pods" in url
            and metadata.get("name", metadata.get("generateName")).startswith(prefix)
        )

    return is_meant


def test_a_budget_that_protects_one_pod_spares_all(tell):
    def story(fleet, operator):
        fleet.start_job("a")
        (job,) = fleet.jobs_on("a")
        fleet.api.put("pods", job | {"metadata": job["metadata"] | {"name": "protected", "uid": "protected"}})
        refuse(fleet, lambda _method, url, _body: "protected/eviction" in url, 429, BUDGET)
        run = operator.run("upgrade", **EVICT)
        assert (run.states, len(fleet.jobs_on("a")), fleet.standing("a")) == ({"a": "deferred"}, 2, ("", False))
        assert "pretrain needs 1" in run.said["a"]

    tell(story)


@pytest.mark.parametrize("name", ["npuops-pause", "ascend-device-plugin", "npu-probe"])
def test_a_pod_that_the_upgrade_needs_and_admission_refuses_stops_it_before_the_cordon(tell, name):
    def story(fleet, operator):
        refuse(fleet, creating(name), 403, POLICY)
        run = operator.run("upgrade", npu_verify_probe_image="busybox")
        assert POLICY["message"] in run.said["a"]
        assert (fleet.nodes["a"].driver.version, fleet.api.of("events")) == (OLD, {})

    tell(story)
