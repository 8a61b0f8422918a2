"""The report and each host's verdict, on a bastion that has no kubeconfig."""

import contextlib
import json
from pathlib import Path

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, SKIPPED, UNKNOWN, WARN
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, NodeUnreachable
from ansible_collections.npuops.ascend.plugins.module_utils._kae import kae_operations
from ansible_collections.npuops.ascend.plugins.module_utils._node.inspection import inspect
from ansible_collections.npuops.ascend.plugins.module_utils._node.verification import verify
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.report import take_result, write
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import final_summary, outcome
from ansible_collections.npuops.ascend.plugins.plugin_utils._results.outcome import verdict
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.all_roles import check, plan
from support.inspections import KAE, NODE, but, verification


@pytest.fixture
def checked_host(make_host):
    def make(statuses=None, **options):
        verified = but(verification(statuses), node={"hostname": options.get("name", "npu-1")})
        host = make_host({inspect: NODE, verify: verified, kae_operations.inspect: KAE}, **options)
        check(host, ["npu_verify"], after_changes=False)
        return host

    return make


def saved(host):
    return json.loads(Path(host.settings.ascend_report_dir, "report.json").read_text())


def statuses_of(host):
    return {entry["id"]: entry["status"] for entry in saved(host)["nodes"][host.name]["checks"]}


@pytest.mark.parametrize(
    ("kubeconfig_optional", "statuses", "fails_on"),
    [
        (True, {}, None),
        (True, {"chips.health": WARN, "chips.network": SKIPPED}, None),
        (True, {"chips.health": FAIL}, "chips.health"),
        (True, {"chips.health": UNKNOWN}, "chips.health"),
        (False, {}, "node.ready"),
    ],
)
def test_only_the_missing_kubeconfig_can_be_excused(checked_host, kubeconfig_optional, statuses, fails_on):
    host = checked_host(statuses)
    assert write(host, kubeconfig_optional)["any_failed"] is bool(fails_on)
    found = verdict(host)
    assert (found and found["msg"].partition(":")[0]) == fails_on


@pytest.mark.parametrize("kubeconfig_optional", [True, False])
def test_what_only_the_cluster_knows_is_reported_as_unknown_even_if_excused(checked_host, kubeconfig_optional):
    host = checked_host()
    write(host, kubeconfig_optional)
    unknown = {name for name, status in statuses_of(host).items() if status == "unknown"}
    assert unknown == {"node.ready", "node.resources", "probe.pod"}
    report = saved(host)
    assert (report["format"], report["nodes"]["npu-1"]["status"], report["cluster"]["status"]) == (
        1,
        "unknown",
        "unknown",
    )


def test_a_kubeconfig_that_is_named_and_missing_is_not_excused(checked_host, tmp_path):
    assert write(checked_host(ascend_kubeconfig=str(tmp_path / "mistyped")), kubeconfig_optional=True)["any_failed"]


def test_check_mode_writes_no_report(checked_host):
    host = checked_host()
    host.check_mode = True
    assert write(host, kubeconfig_optional=True)["summary"]
    assert not Path(host.settings.ascend_report_dir).exists()


def test_a_damaged_event_log_is_not_called_an_unsaved_report(checked_host):
    host = checked_host()
    folder = Path(host.settings.ascend_report_dir)
    folder.mkdir(exist_ok=True)
    (folder / "events.json").write_text("{")
    write(host, kubeconfig_optional=True)
    assert (folder / "report.json").exists()
    assert verdict(host)["msg"].startswith(f"A file of the report folder is not saved. {folder}/events.json")


def test_one_roles_checks_survive_another_role(checked_host):
    host = checked_host({"chips.health": FAIL})
    write(host, kubeconfig_optional=True)
    plan(host, ["kae"])
    assert write(host, kubeconfig_optional=True)["any_failed"]
    assert statuses_of(host).items() >= {"chips.health": "fail", "kae.vfs": "pass"}.items()


def test_checking_again_replaces_the_roles_own_checks(checked_host):
    write(checked_host({"chips.health": FAIL}), kubeconfig_optional=True)
    host = checked_host()
    assert not write(host, kubeconfig_optional=True)["any_failed"]
    assert verdict(host) is None


def test_a_host_that_was_not_reached_or_not_checked_is_unknown_and_fails_alone(checked_host, make_host):
    sound, down, unchecked = (
        checked_host(),
        make_host({verify: NodeUnreachable("No route")}, name="down"),
        make_host(name="unchecked"),
    )
    with pytest.raises(NodeUnreachable):
        check(down, [], after_changes=False)
    sound.hosts = ["npu-1", "down", "unchecked"]
    write(sound, kubeconfig_optional=True)
    assert (statuses_of(down), statuses_of(unchecked)) == ({"node.reachable": "unknown"}, {"node.run": "unknown"})
    assert [bool(verdict(host)) for host in (sound, down, unchecked)] == [False, True, True]


def test_a_host_that_ansible_dropped_from_its_batch_is_still_judged(checked_host):
    first, dropped = checked_host(), checked_host({"chips.health": FAIL}, name="npu-2")
    first.hosts, first.unlisted = ["npu-1", "npu-2"], ["npu-2"]
    assert write(first, kubeconfig_optional=True)["any_failed"]
    assert "chips.health" in verdict(dropped)["msg"]


def test_an_earlier_batch_stays_in_the_report_and_does_not_fail_the_next(checked_host):
    write(checked_host({"chips.health": FAIL}), kubeconfig_optional=True)
    later = checked_host(name="npu-2")
    later.hosts, later.unlisted = ["npu-1", "npu-2"], ["npu-1"]
    assert not write(later, kubeconfig_optional=True)["any_failed"]
    assert saved(later)["nodes"]["npu-1"]["status"] == "fail"


def test_a_host_that_only_another_play_began_with_is_not_of_the_batch(checked_host):
    checked_host(name="npu-2")
    host = checked_host()
    host.hosts, host.unlisted, host.play_name = ["npu-1", "npu-2"], ["npu-2"], "next play"
    assert list(outcome.batch(host)) == ["npu-1"]


def test_a_failed_cluster_set_up_fails_a_sound_host(checked_host):
    host = checked_host()
    with outcome.deferring_cluster_error(host):
        raise AscendError("The quota was refused.")
    assert write(host, kubeconfig_optional=True)["any_failed"]
    assert verdict(host)["msg"] == "cluster.setup: The quota was refused."


@pytest.mark.parametrize(
    ("recording", "expected"),
    [
        (contextlib.nullcontext, None),
        (lambda host: outcome.recording(host, outcome.CHANGE_FAILED), "node.run: It  broke."),
        (lambda host: outcome.recording(host, outcome.CLUSTER_FAILED), "cluster.setup: It  broke."),
    ],
    ids=["no error", "node", "cluster"],
)
def test_with_no_report_the_runs_own_errors_decide(make_host, recording, expected):
    host = make_host()
    with contextlib.suppress(AscendError), recording(host):
        raise AscendError("It \x1bbroke.")
    assert (verdict(host) or {}).get("msg") == expected


TIMED_OUT = {"failed": True, "msg": "The action timed out."}
REFUSED = {"failed": True, "msg": "No quota. Nothing was changed.", "detail": "No quota.", "fix": "", "code": "api"}


@pytest.mark.parametrize(("is_of_cluster", "check_id"), [(False, "node.run"), (True, "cluster.setup")])
def test_a_rescued_failure_of_ansibles_own_is_quoted_once(make_host, is_of_cluster, check_id):
    host = make_host(ansible_failed_result=TIMED_OUT)
    for _again in range(2):
        outcome.record_rescued(host, is_of_cluster)
    message = verdict(host)["msg"]
    assert message.startswith(f"{check_id}: ")
    assert (message.count(TIMED_OUT["msg"]), message.count(" -v ")) == (1, 1)


@pytest.mark.parametrize(
    ("result", "is_of_cluster", "complaint"),
    [
        ({"failed": True, "results": [{"failed": False}, REFUSED]}, True, "cluster.setup: No quota."),
        (
            {"results": [REFUSED, REFUSED | {"detail": "No room."}]},
            True,
            "cluster.setup: No quota. cluster.setup: No room.",
        ),
    ],
)
def test_a_rescued_failure_that_our_code_never_saw_fails_the_host_once(make_host, result, is_of_cluster, complaint):
    host = make_host(ansible_failed_result=result)
    for _again in range(2):
        outcome.record_rescued(host, is_of_cluster)
    assert verdict(host)["msg"] == complaint


def test_a_deferred_error_is_shown_at_once(make_host):
    host = make_host()
    with outcome.deferring_cluster_error(host):
        raise OSError(28, "No space left")
    (warning,) = host.warnings
    assert warning.startswith("No space left.")
    assert "goes on" in warning


def test_a_pass_from_before_another_npu_role_is_not_reported(checked_host):
    host = checked_host()
    plan(host, ["npu_driver"])
    write(host, kubeconfig_optional=True)
    assert statuses_of(host) == {"node.run": "unknown"}


def test_an_earlier_batch_that_no_report_has_judged_is_not_of_this_one(checked_host):
    checked_host()
    later = checked_host(name="npu-2")
    later.hosts, later.unlisted = ["npu-1", "npu-2"], ["npu-1"]
    assert list(outcome.batch(later)) == ["npu-2"]


BROKEN = AscendError("The disk is full.", "Free 2 GiB.")


@pytest.mark.parametrize("kind", [outcome.CHANGE_FAILED, outcome.CLUSTER_FAILED], ids=["node", "cluster"])
def test_a_rescued_error_is_in_the_summary_once_and_the_verdict_has_its_cause(checked_host, kind):
    host = checked_host(ansible_failed_result=outcome.failed_result(BROKEN))
    with pytest.raises(AscendError), outcome.recording(host, kind):
        raise BROKEN
    outcome.record_rescued(host, kind is outcome.CLUSTER_FAILED)
    shown = final_summary.show(host, "site", write(host, kubeconfig_optional=True)["summary"])
    text = " ".join(shown["msg"])
    assert [text.count(words) for words in (BROKEN.detail, BROKEN.fix, "A task failed")] == [1, 1, 0]
    assert shown["explained_hosts"] == ["npu-1"]
    assert verdict(host) == {
        "failed": True,
        "msg": f"{kind.id}: The disk is full. Free 2 GiB.",
        "code": "checks_failed",
        "detail": f"{kind.id}: The disk is full.",
        "fix": "Free 2 GiB.",
    }


def test_a_result_is_given_once_so_that_a_later_run_of_the_role_cannot_pass_on_it(checked_host):
    host = checked_host({"chips.health": FAIL})
    write(host, True)
    assert take_result(host)["status"] == FAIL
    assert take_result(host)["status"] == UNKNOWN
