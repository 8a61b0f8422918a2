"""Seeded schedules of playbooks and mishaps, and an operator who does as told."""

import random
import re
from dataclasses import dataclass, field, replace

OLD, NEW = "24.1.0", "25.2.0"
MOST_COMMANDS = 3
MISHAPS = (
    *("start_job", "start_job", "start_job_with_data", "start_process", "start_container", "end_job"),
    *("job_after_a_look", "job_after_a_look", "smi_hangs", "engine_hangs", "chips_stick", "power_cut"),
    *("cordon", "delete_node", "api_stumbles", "api_fails", "first_bastion_sleeps", "first_bastion_sleeps"),
)
RESET, EVICT = {"ascend_allow_reset": True}, {"ascend_upgrade_evict": True}
RESERVE, OPEN = {"ascend_upgrade_reserve": True}, {"ascend_quarantine_open": True}
WITH_QUARANTINED = {"ascend_upgrade_quarantined": True}
ONE_OUTAGE = {"ascend_maintain_upgrade": True, "ascend_maintain_reboot": True, "task_leaves": "kernel"}
# Of the checks that fail, the operator reads the first of these.
MOST_TELLING = ("node.upgrade", "driver.loaded", "driver.version", "node.ready")
OPTIONS = {
    "upgrade": ({}, {}, EVICT, EVICT | {"ascend_allow_data_loss": True}, {"ascend_upgrade_wait": 3}),
    "maintain": (
        *({}, {"ascend_maintain_reboot": True}, EVICT, {"ascend_upgrade_wait": 3}),
        *({"task_leaves": "process"}, {"task_leaves": "reboot"}),
    ),
    "repair": (RESET, RESET | {"ascend_allow_eviction": True}),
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
    # Whether each node has an inference server, with before and after tasks that stop and start it.
    has_servers: bool = False


def short(seed):
    """One playbook that is killed on one node, and then a mishap."""
    chance = random.Random(seed)
    playbook, phase = chance.choice([("upgrade", "driver"), ("maintain", "tasks"), ("remove", "removing")])
    mishap = chance.choice(["cordon", "delete_node", "power_cut"])
    steps = [Step(Command(playbook, ("npu",)), killed=phase)]
    return Schedule(("npu",), 1, {"first": steps}, [(None, mishap, "npu")])


def _step(chance, nodes):
    playbook = chance.choice(["upgrade", "upgrade", "maintain", "maintain", "repair", "repair", "site", "remove"])
    variables, limit = chance.choice(OPTIONS[playbook]), ()
    if playbook in ("upgrade", "maintain") and chance.random() < 0.15:
        variables = {"ascend_upgrade_abandon": True}
    if playbook in ("remove", "repair") or "ascend_upgrade_abandon" in variables or chance.random() < 0.2:
        limit = (chance.choice(nodes),)
    killed = chance.choice([None, chance.uniform(0, 3), chance.uniform(0, 12)])
    return Step(Command(playbook, limit, variables), chance.uniform(0, 3), killed)


def _for_step(chance, command):
    """Mishaps that give the command something to decide."""
    name = (command.limit or "a")[0]
    if command.playbook == "repair":
        fault = chance.choice(["chip_fails", "chip_fails", "smi_hangs"])
        job = chance.choice(["start_job", "start_process", "job_after_a_look", "end_job", "end_job"])
        return [(0, fault, name), (0, job, name)]
    if "ascend_upgrade_evict" in command.variables:
        return [(0, chance.choice(["start_job", "start_job_with_data"]), name)]
    return [(0, "job_after_a_look", name)] if chance.random() < 0.2 else []


def crowded(seed):
    chance, nodes = random.Random(seed), ("a", "b", "c")
    bastions = {name: [_step(chance, nodes) for _ in range(chance.randint(1, 2))] for name in ("first", "second")}
    mishaps = [
        (chance.uniform(0, 12), chance.choice(MISHAPS), chance.choice(nodes)) for _ in range(chance.randint(0, 5))
    ]
    for step in (step for steps in bastions.values() for step in steps):
        mishaps += _for_step(chance, step.command)
    if chance.random() < 0.2:
        # The first bastion sleeps in its first node's turn, and the second gives that up.
        playbook, asleep = chance.choice(["maintain", "maintain", "upgrade"]), chance.uniform(1, 4)
        bastions["first"][0] = Step(Command(playbook, (), chance.choice(OPTIONS[playbook])))
        bastions["second"][0] = Step(Command(playbook, ("a",), {"ascend_upgrade_abandon": True}), asleep)
        mishaps += [(asleep, "first_bastion_sleeps", "a"), (asleep + 50, "start_job", "a")]
    limit, lost_answers = chance.choice([1, 1, 2]), chance.choice([0, 0, 0.02])
    return Schedule(nodes, limit, bastions, mishaps, lost_answers, is_standalone=chance.random() < 0.3)


def _step_in_full_cluster(chance, nodes):
    one = (chance.choice(nodes),)
    command = chance.choice(
        [
            *[Command("upgrade", (), RESERVE)] * 3,
            *[Command("upgrade", (), {"ascend_upgrade_wait": 6})] * 2,
            *[Command("quarantine", one, {"ascend_reason": "a fan"})] * 2,
            Command("maintain", (), chance.choice([RESERVE, {"ascend_upgrade_wait": 6}])),
            Command("upgrade", one, chance.choice([{"ascend_upgrade_abandon": True}, WITH_QUARANTINED])),
            Command("quarantine", one, OPEN | {"npu_driver_version": ""}),
            Command("repair", one, RESET),
            Command("remove", one),
        ]
    )
    return Step(command, chance.uniform(0, 3), chance.choice([None, None, chance.uniform(0, 2), chance.uniform(0, 12)]))


def full_cluster(seed):
    """Jobs span nodes and come back to back, while two bastions reserve, wait and quarantine."""
    chance, nodes = random.Random(seed), ("a", "b", "c")
    bastions = {
        name: [_step_in_full_cluster(chance, nodes) for _ in range(chance.randint(1, 3))]
        for name in ("first", "second")
    }
    likely = (*["start_gang_with", "end_job", "end_job"] * 8, "card_dies", "card_dies", *MISHAPS)
    mishaps = [
        (chance.uniform(0, 15), chance.choice(likely), chance.choice(nodes)) for _ in range(chance.randint(2, 7))
    ]
    mishaps.append((0, "start_gang_with", chance.choice(nodes)))
    limit, lost_answers = chance.choice([1, 2, 2, 2]), chance.choice([0, 0, 0.02])
    return Schedule(nodes, limit, bastions, mishaps, lost_answers, is_standalone=chance.random() < 0.1)


def in_rounds(seed):
    """A crowded schedule whose turns pause: one fork for four nodes, often a server on each, and new kernels."""
    chance, schedule = random.Random(-seed), crowded(seed)
    more = {"ansible_forks": 1, "npu_driver_reboot_batch": 2}

    def changed(step):
        is_job = step.command.playbook == "maintain" and "ascend_upgrade_abandon" not in step.command.variables
        variables = ONE_OUTAGE if is_job and chance.random() < 0.5 else {}
        command = replace(step.command, variables=variables | step.command.variables | more)
        return replace(step, command=command, killed=step.killed and 2 * step.killed)

    return replace(
        schedule,
        nodes=(*schedule.nodes, "d"),
        limit=schedule.limit + 1,
        bastions={name: [changed(step) for step in steps] for name, steps in schedule.bastions.items()},
        has_servers=chance.random() < 0.6,
    )


def with_acceptance(seed):
    """A crowded schedule in which `accept` runs beside the other playbooks, with slow chips and new nodes."""
    chance, schedule = random.Random(-seed), crowded(seed)

    def accept():
        limit = chance.choice([(), (), (chance.choice(schedule.nodes),)])
        more = chance.choice([{}, {}, {"ansible_forks": 1}, {"ascend_accept_floors": {"compute": 999}}])
        killed = chance.choice([None, None, chance.uniform(0, 3), chance.uniform(0, 12)])
        return Step(Command("accept", limit, more), chance.uniform(0, 3), killed)

    def mixed(steps):
        gate = Step(Command("site", (), {"npu_driver_version": "", "ascend_accept_required": True}))
        return chance.sample([*steps, accept(), chance.choice([gate, accept()])], len(steps) + 2)

    more = [(chance.uniform(0, 8), what, chance.choice(schedule.nodes)) for what in ("chip_slows", "delete_node")]
    bastions = {name: mixed(steps[:1]) for name, steps in schedule.bastions.items()}
    return replace(schedule, bastions=bastions, mishaps=schedule.mishaps + more[: chance.randint(0, 2)])


def _advised(text, name):
    """The first command that a text advises, or None."""
    if found := re.search(r"npuops\.ascend\.(\w+)(?: --tags (\w+))?|ascend_allow_reboot", text):
        return Command(
            found[1] or "site", (name,), RESET if found[1] == "repair" else {}, tags=(found[2],) if found[2] else ()
        )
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
