"""Print the benchmark's table, or the rows of some of its PARTS: python -m bench [PART...]"""

from __future__ import annotations

import json
import os
import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace

import yaml
from lab import crowd
from lab.demo_fleets import DEMO_FLEET
from lab.fleet import Lab
from lab.host import CHECKOUT, LabError, run, say
from lab.spec import NodeSpec

from .measure import Bench, Sample

Row = tuple[str, str, str, bool]
MACHINES, FEW, MANY = 32, 20, 200
NODES, PODS = 1000, 20000
BUILD_SECONDS = 60
TIME_TOML = """
import sys, time
from plugins.plugin_utils._engine.containerd.toml_edit import Document
text = sys.stdin.buffer.read()
Document(b"imports = ['tomlkit']")
start = time.process_time()
Document(text)
print(time.process_time() - start)
"""
TIME_FABRIC = """
import sys, time
import conftest
from support import fabrics
nodes = fabrics.fleet(int(sys.argv[1]), "a leaf for four nodes")
dead = {("npu-7", 3), ("npu-50", 1), *(("npu-21", chip) for chip in range(8))}
start = time.process_time()
found = fabrics.investigate(nodes, fabrics.Wiring(dead, {("npu-90", 6)}, {"leaf-9"}))
assert len(found.suspects) == 5
print(time.process_time() - start)
"""
TIME_JUDGING = """
import pathlib, sys, tempfile, time
import conftest
from support import measured_fleet
host = measured_fleet.ready_to_judge(pathlib.Path(tempfile.mkdtemp()), int(sys.argv[1]))
start = time.process_time()
assert measured_fleet.judge(host) == ["npu-7"]
print(time.process_time() - start)
"""
# It runs on a node. The first call pays for the imports.
TIME_CONDITION = """
import statistics, sys, time
sys.path.insert(0, "/root")
from module_utils._chips import condition
from module_utils._node.verification import Expected, verify
expected, real = Expected("ascend", "auto", None, None, None, None, None, 60, True), condition.read
def seconds(read):
    condition.read, start = read, time.monotonic()
    verify(expected)
    return time.monotonic() - start
pairs = [(seconds(real), seconds(lambda *_: [])) for _round in range(10)][1:]
print(*map(statistics.median, zip(*pairs)))
"""
KAE = {"kae_engines": [{"name": "hisi_hpre", "vfs": 2, "vf_qos": 300}]}


def _against_floor(work: str, seconds: float, floor: float, most: float) -> Row:
    return (
        work,
        f"{seconds / floor:.1f} x the floor ({seconds:.1f} s, {floor:.1f} s)",
        f"{most} x",
        round(seconds / floor, 1) <= most,
    )


def _quiet_runs(bench: Bench, size: int, rounds: int) -> Iterator[Row]:
    floor, site, verify = bench.medians("floor", "site", "verify", rounds=rounds)
    for work, playbook, seconds, most, modules in (
        ("Converged `site`", "site", site, 2.2, 1),
        ("`verify`, no probe Pod", "verify", verify, 1.7, 1),
    ):
        yield _against_floor(f"{work}, {size} nodes", seconds, floor, most)
        traced = bench.run(playbook, "-vvv")
        sent = sum(traced.uploads.values())
        yield (
            "  modules run on a node; files sent",
            f"{traced.executions}; {sent}",
            f"{modules}; 0",
            traced.executions <= modules and not sent,
        )


def _first_site(lab: Lab) -> tuple[Sample, float]:
    """On nodes made anew, with the floor from just before and after it."""
    # The time that chips take to boot is the hardware's, not ours.
    lab.up(tuple(replace(spec, chip_start=0, kae=spec is DEMO_FLEET[0]) for spec in DEMO_FLEET))
    npus_only = lab.folder / "npus-only.json"
    npus_only.write_text(json.dumps({"ascend_nodes": yaml.safe_load(lab.inventory.read_text())["ascend_nodes"]}))
    bench = Bench(lab, ["--inventory", str(npus_only)])
    (before,) = bench.medians("floor", rounds=3)
    first = bench.run("site", "-vvv")
    return first, (before + bench.medians("floor", rounds=3)[0]) / 2


def _demo_fleet(lab: Lab) -> Iterator[Row]:
    first, floor = sorted((_first_site(lab) for _round in range(3)), key=lambda pair: pair[0].seconds / pair[1])[1]
    yield _against_floor("First `site`, 3 bare nodes", first.seconds, floor, 16)
    most = max(first.uploads.values())
    yield "  times that a package is sent to a node", str(most), "1", most == 1
    with_kae = Bench(lab, ["--extra-vars", json.dumps(KAE)])
    with_kae.run("site")
    yield from _quiet_runs(with_kae, 3, rounds=5)


def _with_slow_builds(lab: Lab, names: list[str], work: Callable[[], Sample]) -> float:
    for name in names:
        lab.nodes[name].ssh(f"lab-hardware fault slow-build {BUILD_SECONDS}")
    seconds = work().seconds
    for name in names:
        lab.nodes[name].ssh("lab-hardware heal")
    return seconds


def _added_builds(work: str, quick: float, slow: float) -> Row:
    builds = (slow - quick) / BUILD_SECONDS
    return work, f"{builds:.2f} builds ({slow:.0f} s, {quick:.0f} s with instant builds)", "1.3 builds", builds <= 1.3


def _long_builds(lab: Lab) -> Iterator[Row]:
    """With one fork, each run once with builds that take no time, and once with slow ones."""
    variables = {"npu_driver_mode": "os_managed", "npu_driver_version": "24.1.0"}
    fleet = tuple(NodeSpec(f"npu-{number}", chip_start=0, variables=variables) for number in range(1, 5))
    names, bench = [spec.name for spec in fleet], Bench(lab, ["--forks=1"])
    lab.up(fleet)
    quick = bench.run("site").seconds
    lab.up(fleet)
    slow = _with_slow_builds(lab, names, lambda: bench.run("site"))
    yield _added_builds(
        f"Time that builds of {BUILD_SECONDS} s add to a first `site` on 4 nodes, with one fork", quick, slow
    )

    def upgrade(version: str) -> Sample:
        return bench.run("upgrade", "-e", f"npu_driver_version={version} ascend_upgrade_max_unavailable=3")

    quick = upgrade("25.2.0").seconds
    # The first node is the canary.
    slow = _with_slow_builds(lab, names[1:], lambda: upgrade("24.1.0"))
    yield _added_builds("The same for an `upgrade` batch of 3, after its canary", quick, slow)


def _inventory(lab: Lab, size: int, with_kae: bool = False) -> list[str]:
    """Each host has an address, an SSH connection and a Node of its own. Beyond the first 32 they share machines."""
    machines = list(lab.nodes.values())
    hosts = {
        crowd.name(number): {"ansible_host": f"10.77.0.{11 + number}", "ascend_node_name": crowd.name(number)}
        for number in range(size)
    }
    for number, machine in enumerate(machines):
        extra = range(number + len(machines), size, len(machines))
        machine.ssh("".join(f"ip address replace 10.77.0.{11 + other}/24 dev eth0; " for other in extra) + "true")
    shared = yaml.safe_load(lab.inventory.read_text())["ascend_nodes"]["vars"] | {
        "npu_verify_probe_image": "",
        "npu_driver_version": "24.1.0",
        "npu_verify_plugin_wait": 0,
    }
    path = lab.folder / f"inventory-{size}.json"
    kae_nodes = {"hosts": {crowd.name(0): None}, "vars": KAE} if with_kae else {}
    path.write_text(json.dumps({"ascend_nodes": {"hosts": hosts, "vars": shared}, "kae_nodes": kae_nodes}))
    return ["--inventory", str(path)]


def _find_pods(full: Lab) -> Row:
    """Against a second, empty cluster, in turn with it."""
    empty = Lab("benchempty")
    try:
        empty.up((NodeSpec("machine", kubelet=False),))
        crowd.fill(empty, 1, 0)
        benches = [Bench(lab, _inventory(lab, 1)) for lab in (empty, full)]
        benches[0].run("site")
        asked = ("-e", f"ascend_node={crowd.name(0)} ascend_device=Ascend910-1")
        samples = [[bench.run("find_pods", *asked).seconds for bench in benches] for _round in range(7)]
    finally:
        empty.down()
    low, high = map(statistics.median, zip(*samples, strict=True))
    measured = f"{high / low:.2f} x its time in an empty cluster ({high:.1f} s, {low:.1f} s)"
    return f"`find_pods` among {NODES:,} Nodes and {PODS:,} Pods", measured, "1.5 x", high <= 1.5 * low


def _large_fleet(lab: Lab) -> Iterator[Row]:
    lab.up(tuple(NodeSpec(f"machine-{number:02}", kubelet=False, kae=number == 0) for number in range(MACHINES)))
    crowd.fill(lab, MACHINES, 0)
    bench = Bench(lab, _inventory(lab, MACHINES, with_kae=True))
    few, many = (Bench(lab, _inventory(lab, size)) for size in (FEW, MANY))
    say(f"converging {MACHINES} nodes")
    bench.run("site")
    yield from _quiet_runs(bench, MACHINES, rounds=3)

    crowd.fill(lab, MANY, 0)
    # The small run stands on both sides of the long one, since the machine's speed drifts.
    first, large, last = (
        replace(each, default_settings=True).run("site", with_memory=True) for each in (few, many, few)
    )
    for what, unit, low, high in (
        ("time", "s", (first.seconds + last.seconds) / 2, large.seconds),
        ("bastion memory", "MB", (first.megabytes + last.megabytes) / 2, large.megabytes),
    ):
        growth = high / MANY / (low / FEW)
        yield (
            f"Converged `site`, default settings: {what} per host at {MANY} hosts, compared with {FEW}",
            f"{growth:.2f} x ({low:.0f} {unit}, {high:.0f} {unit} in all)",
            "1.3 x",
            growth < 1.3,
        )

    playbooks = {"verify": [], "upgrade": ["--check", "-e", "npu_driver_version=25.2.0"]}
    before = {playbook: few.run(playbook, *arguments).requests for playbook, arguments in playbooks.items()}
    say(f"creating {NODES} Nodes and {PODS} Pods")
    crowd.fill(lab, NODES, PODS)
    yield _find_pods(lab)
    pages = (NODES + PODS) // 500
    for playbook, arguments in playbooks.items():
        found = many.run(playbook, *arguments, with_memory=True)
        work = f"`{' '.join([playbook, *arguments[:1]])}` of {MANY} hosts in that cluster"
        yield (
            f"{work}: API requests",
            f"{found.requests} ({before[playbook]} for {FEW} hosts and no Pods)",
            f"{pages} more, for the pages",
            found.requests <= before[playbook] + pages,
        )
        yield "  bastion memory", f"{found.megabytes:.0f} MB", "500 MB", found.megabytes < 500


def _long_array(_lab: Lab) -> Iterator[Row]:
    def seconds(entries: int) -> float:
        lines = "".join(f'  "mirror-{number}",\n' for number in range(entries))
        return float(run(sys.executable, "-B", "-c", TIME_TOML, stdin=f"mirrors = [\n{lines}]\n", cwd=CHECKOUT))

    short, long = seconds(2000), seconds(20000)
    growth = long / short / 10
    yield (
        "Reading a TOML array: time per line at 20,000 lines, compared with 2,000",
        f"{growth:.2f} x ({short:.2f} s, {long:.2f} s in all)",
        "1.3 x",
        growth < 1.3,
    )


def _fabric(_lab: Lab) -> Iterator[Row]:
    def seconds(nodes: int) -> float:
        return float(run(sys.executable, "-B", "-c", TIME_FABRIC, str(nodes), cwd=CHECKOUT / "tests"))

    few, many = seconds(100), seconds(1000)
    growth = many / few / 10
    yield (
        "Planning and judging `fabric`: time per port at 8,000 ports, compared with 800",
        f"{growth:.2f} x ({few:.2f} s, {many:.1f} s in all)",
        "1.5 x",
        growth < 1.5,
    )


def _accept(lab: Lab) -> Iterator[Row]:
    seconds = float(run(sys.executable, "-B", "-c", TIME_JUDGING, "1000", cwd=CHECKOUT / "tests"))
    yield "Judging and storing the figures of 8,000 chips in `accept`", f"{seconds:.1f} s", "30 s", seconds < 30
    lab.up(DEMO_FLEET[:1])
    Bench(lab, []).run("site")
    node = lab.nodes["npu-1"]
    packed = run("sh", "-c", "tar -c --exclude=__pycache__ module_utils | base64", cwd=CHECKOUT / "plugins")
    node.ssh("base64 -d | tar -x -C /root", stdin=packed)
    with_them, without = map(float, node.ssh("python3 -B -", stdin=TIME_CONDITION).split())
    yield (
        "`verify` on a node of 8 chips, with and without the checks of memory, links and temperature",
        f"{with_them / without:.2f} x ({with_them:.2f} s, {without:.2f} s without them)",
        "2 x",
        with_them / without <= 2,
    )


PARTS = {
    "toml": _long_array,
    "fabric": _fabric,
    "accept": _accept,
    "demo": _demo_fleet,
    "builds": _long_builds,
    "large": _large_fleet,
}


def main() -> int:
    chosen = sys.argv[1:] or list(PARTS)
    if unknown := set(chosen) - set(PARTS):
        raise LabError(f"There is no part {min(unknown)}. The parts are: {', '.join(PARTS)}.")
    os.umask(0o022)
    lab = Lab("bench")
    rows = []
    try:
        for name in chosen:
            for row in PARTS[name](lab):
                say(f"{row[0].strip()}: {row[1]}")
                rows.append(row)
    finally:
        lab.down()
    print("| Work | Measured | Target, at most |\n|---|---|---|")
    for work, measured, target, is_met in rows:
        print(f"| {work} | {measured} | {target}{'' if is_met else ' (MISSED)'} |")
    return int(not all(row[3] for row in rows))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except LabError as error:
        sys.exit(f"bench: {error}")
