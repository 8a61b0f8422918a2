"""What a rollout prints about a large fleet."""

from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.upgrade import upgrade_plan
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout import rollout_summary
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout.rollout_state import (
    Entry,
    NodeState,
    begin_rollout,
    save_entry,
)
from ansible_collections.npuops.ascend.plugins.plugin_utils._text.screen import WIDTH
from support.model.bastion import ModelHost, Run
from support.model.play import inventory_in, on_model
from support.schedules import Command

NAMES = [f"npu-{number:03}" for number in range(1, 201)]


class Planning(Run):
    def plan(self):
        def in_check_mode(host: ModelHost):
            host.check_mode = True
            return upgrade_plan.plan(host)

        self._task(self.hosts, upgrade_plan.survey)
        self.lines = self._once(in_check_mode)["summary"]


def test_the_plan_for_200_nodes_with_a_job_each_fits_one_screen(tmp_path, monkeypatch):
    def story(fleet):
        for name in NAMES[40:]:
            fleet.start_job(name)
        run = Planning(fleet, "first", Command("plan"), inventory_in(tmp_path))
        fleet.clock.join(run.process)
        return run.lines

    lines = on_model(NAMES, monkeypatch, story)
    assert len(lines) <= 24
    assert max(map(len, lines)) <= WIDTH
    assert lines[0] == "Plan - 40 idle, 160 busy"
    assert lines[2].startswith("  npu-[001:040] - ")
    assert any(line.startswith("  Also npu-[045:200] - ") and "25.2.0" in line for line in lines)
    assert lines[-1].startswith("Next - ")
    assert "without --check" in lines[-1]


def test_a_summary_names_every_change_and_keeps_each_nodes_reason_as_data(make_host):
    host = make_host()
    host.hosts = NAMES
    begin_rollout(host, 1, [])
    for name in NAMES:
        save_entry(
            host, name, Entry(NodeState.BUSY, f"It runs llm/{name}.", "firmware" if name == "npu-200" else "driver")
        )
    result = rollout_summary.summary(host)
    assert len(result["summary"]) <= 24
    assert result["summary"][-4:-2] == [
        "  Also npu-[005:199] - driver. See upgrade.json.",
        "  Also npu-200 - firmware. See upgrade.json.",
    ]
    assert result["summary"][-2].startswith("Next - ")
    assert "same command again" in result["summary"][-2]
    assert result["nodes"]["npu-200"]["detail"].startswith("It runs llm/npu-200.")
