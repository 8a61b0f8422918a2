"""Seeded schedules of playbooks and mishaps, and an operator who does as told. The model and the lab share them."""

import random
import re
from dataclasses import dataclass, field

OLD, NEW = "24.1.0", "25.2.0"
MOST_COMMANDS = 3
MISHAPS = ("start_job", "start_job", "end_job", "cordon", "delete_node", "power_cut", "chips_stick")
RESET, EVICT = {"ascend_allow_reset": True}, {"ascend_upgrade_evict": True}
# Of the checks that fail, the operator reads the first of these.
MOST_TELLING = ("node.upgrade", "driver.loaded", "driver.version", "node.ready")
OPTIONS = {
    "upgrade": ({}, {}, {"ascend_upgrade_evict": True}, {"ascend_upgrade_wait": 3}),
    "maintain": ({}, {"ascend_maintain_reboot": True}, {"ascend_upgrade_evict": True}, {"ascend_upgrade_wait": 3}),
    "site": ({}, {"npu_driver_version": ""}, {"npu_driver_version": "", "ascend_allow_eviction": True}),
    "remove": ({},),
}


@dataclass(frozen=True)
class Command:
    playbook: str
    limit: tuple = ()
    variables: dict = field(default_factory=dict)
    tags: tuple = ()


@dataclass(frozen=True)
class Step:
    command: Command
    after_seconds: float = 0
    # It is killed after that many seconds, or when a Node enters that phase.
    killed: float | str | None = None


@dataclass(frozen=True)
class Schedule:
    nodes: tuple
    limit: int
    # The steps of each bastion.
    bastions: dict
    # Each is the time, what happens, and to which node. With no time, it follows all steps.
    mishaps: list
    lost_answers: float = 0
    is_standalone: bool = False


def short(seed):
    """One playbook that is killed on one node, and then a mishap. The lab can replay it."""
    chance = random.Random(seed)
    playbook, phase = chance.choice([("upgrade", "driver"), ("maintain", "tasks"), ("remove", "removing")])
    mishap = chance.choice(["cordon", "delete_node", "power_cut"])
    steps = [Step(Command(playbook, ("npu",)), killed=phase)]
    return Schedule(("npu",), 1, {"first": steps}, [(None, mishap, "npu")])


def _step(chance, nodes):
    playbook = chance.choice(["upgrade", "upgrade", "maintain", "maintain", "site", "remove"])
    variables, limit = chance.choice(OPTIONS[playbook]), ()
    if playbook in ("upgrade", "maintain") and chance.random() < 0.15:
        variables = {"ascend_upgrade_abandon": True}
    if playbook == "remove" or "ascend_upgrade_abandon" in variables or chance.random() < 0.2:
        limit = (chance.choice(nodes),)
    killed = chance.choice([None, chance.uniform(0, 3), chance.uniform(0, 12)])
    return Step(Command(playbook, limit, variables), chance.uniform(0, 3), killed)


def crowded(seed):
    chance, nodes = random.Random(seed), ("a", "b", "c")
    bastions = {name: [_step(chance, nodes) for _ in range(chance.randint(1, 2))] for name in ("first", "second")}
    mishaps = [
        (chance.uniform(0, 12), chance.choice(MISHAPS), chance.choice(nodes)) for _ in range(chance.randint(0, 5))
    ]
    return Schedule(nodes, chance.choice([1, 1, 2]), bastions, mishaps, chance.choice([0, 0, 0.02]))


def _advised(text, name):
    """The first command that a text advises, or None."""
    if found := re.search(r"npuops\.ascend\.(\w+)(?: --tags (\w+))?|ascend_allow_reboot", text):
        return Command(found[1] or "site", (name,), tags=(found[2],) if found[2] else ())
    return None


def follow_advice(name, verify, play):
    """Return the commands that led to a verified node. `verify` gives the failing checks' fixes, `play` what it says."""
    commands, said = [], ""
    while failing := verify(name):
        telling = next((failing[check] for check in MOST_TELLING if check in failing), "")
        command = _advised(said, name) or _advised(telling, name)
        assert command, f"{name} fails with no way on: {failing} {said}"
        commands.append(command)
        assert len(commands) <= MOST_COMMANDS, f"{name} goes round: {commands} {failing} {said}"
        said = play(command)
    return commands
