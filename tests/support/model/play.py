"""Play a schedule on the model, and then follow the advice for each node."""

import random
from pathlib import Path

import pytest

from support import package_files
from support.schedules import NEW, OLD, OPEN, RESET, WITH_QUARANTINED, Command, follow_advice

from . import machinery
from .bastion import Run
from .fleet import PHASE, Fleet

LONGEST_SECONDS = 5000


def inventory_in(folder):
    (folder / "tasks.yml").write_text("- ansible.builtin.ping:\n")
    return {
        "ascend_packages_dir": package_files.fill(folder / "packages", map(package_files.driver, (OLD, NEW))),
        "ascend_maintain_tasks": str(folder / "tasks.yml"),
        "ascend_allow_reboot": True,
        "ascend_report_dir": str(folder / "report"),
        "npu_driver_version": NEW,
        "npu_verify_plugin_wait": 2,
    }


def with_service_tasks(inventory):
    """Add before and after tasks, which stop and start the model's inference server."""
    folder = Path(inventory["ascend_maintain_tasks"]).parent
    for name in ("before", "after"):
        (folder / f"{name}.yml").write_text("- ansible.builtin.ping:\n")
    return inventory | {f"ascend_{name}_tasks": str(folder / f"{name}.yml") for name in ("before", "after")}


def on_model(names, monkeypatch, story, is_standalone=False):
    """Run `story`, a function of the fleet, as a process."""
    fleet, results = Fleet(names, is_standalone), []
    with monkeypatch.context() as patches:
        machinery.install(patches, fleet.clock)
        fleet.clock.spawn(lambda: results.append(story(fleet)))
        fleet.clock.run(LONGEST_SECONDS)
    assert not fleet.broken_rules, fleet.broken_rules
    return results[0]


def finished(fleet, command, inventory):
    run = Run(fleet, "first", command, inventory)
    fleet.clock.join(run.process)
    return run


def _take_steps(fleet, bastion, steps, inventory, loses_answer):
    clock = fleet.clock

    def kill(run, when):
        if isinstance(when, str):
            while run.process.is_alive and all(
                fleet.member(name)["metadata"]["labels"].get(PHASE) != when for name in run.hosts
            ):
                clock.sleep(0.05)
        # The operation of that phase has begun by then.
        clock.sleep(0.15 if isinstance(when, str) else when)
        clock.kill(run.process)

    for step in steps:
        clock.sleep(step.after_seconds)
        run = Run(fleet, bastion, step.command, inventory, loses_answer)
        if step.killed:
            clock.spawn(lambda run=run, step=step: kill(run, step.killed))
        clock.join(run.process)


def _open(fleet, name, inventory):
    """End what still closes a verified node, with the documented command. The model's cards recover, and are not swapped."""
    if fleet.service(name).get("cases"):
        finished(fleet, Command("repair", (name,), RESET | {"ascend_repair_insist": True}), inventory)
    if (fleet.service(name).get("closed") or {}).keys() & {"needs_acceptance", "rejected_at"}:
        finished(fleet, Command("accept", (name,)), inventory)
    if fleet.closed(name) == "quarantined":
        finished(fleet, Command("quarantine", (name,), OPEN), inventory)
    if fleet.closed(name) == "new":
        finished(fleet, Command("site", (name,)), inventory)
    if fleet.closed(name) == "reserved":
        finished(fleet, Command("upgrade", (name,), {"ascend_upgrade_abandon": True}), inventory)
    assert fleet.service(name) == {}


def _mend(fleet, name, inventory):
    def verify(name):
        return finished(fleet, Command("verify", (name,)), inventory).said[name]

    commands = follow_advice(name, verify, lambda command: finished(fleet, command, inventory).said.get(name, ""))
    _open(fleet, name, inventory)
    held = [pod["metadata"]["name"] for pod in fleet.pods_on(name) if "pause" in pod["metadata"]["name"]]
    assert (held, fleet.nodes[name].record, fleet.standing(name)[0]) == ([], None, "")
    assert not fleet.is_service_forgotten(name)
    # Any other cordon is a person's, or one that they were told to lift.
    assert "npuops.ascend/cordon" not in fleet.member(name)["metadata"]["annotations"]
    return commands


def play(schedule, inventory):
    """Return the commands that each node needed afterwards."""
    inventory = inventory | {"ascend_upgrade_max_unavailable": str(schedule.limit)}
    inventory = with_service_tasks(inventory) if schedule.has_servers else inventory
    chance = random.Random(repr(schedule))

    def story(fleet):
        clock = fleet.clock

        def befall(seconds, what, name):
            clock.sleep(seconds)
            getattr(fleet, what)(name)

        def take_steps(name):
            _take_steps(
                fleet, name, schedule.bastions[name], inventory, lambda: chance.random() < schedule.lost_answers
            )

        for name in fleet.nodes if schedule.has_servers else ():
            fleet.start_service(name)
        timed = [mishap for mishap in schedule.mishaps if mishap[0] is not None]
        started = [clock.spawn(lambda mishap=mishap: befall(*mishap)) for mishap in timed]
        for process in started + [clock.spawn(lambda name=name: take_steps(name)) for name in schedule.bastions]:
            clock.join(process)
        for seconds, what, name in schedule.mishaps:
            if seconds is None:
                befall(5, what, name)
        while clock.now < max(fleet.api_fails_until, clock.naps.get("first", (0, 0))[1]) or any(
            node.has_pending_work for node in fleet.nodes.values()
        ):
            clock.sleep(5)
        clock.sleep(5)
        for name in fleet.nodes:
            fleet.heal(name)
        # Each node's way on is counted by itself, so the others' cordons must not hold it up.
        unlimited = inventory | WITH_QUARANTINED | {"ascend_upgrade_max_unavailable": str(len(fleet.nodes))}
        return {name: _mend(fleet, name, unlimited) for name in fleet.nodes}

    return on_model(schedule.nodes, pytest.MonkeyPatch(), story, schedule.is_standalone)
