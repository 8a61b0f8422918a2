"""Reports of made-up fleets: a large one with a few faults, healthy ones, and a small one with every kind of trouble."""

from dataclasses import replace

from ansible_collections.npuops.ascend.plugins.module_utils._base import commands, wire
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, PASS, UNKNOWN, WARN, Check, overall
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims.service_record import (
    Case,
    Closed,
    Closure,
    ServiceRecord,
)
from ansible_collections.npuops.ascend.plugins.plugin_utils._report import fleet_view, page
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.charts import Chart, Outlier
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.fabric_verdict import (
    FabricVerdict,
    KnownSuspect,
    PortName,
)
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.fleet import Fleet, KnownChip, KnownNode, KnownVnpu
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.model import Change, ChangeKind, Report

HOSTILE = "<script>document.title='owned'</script><img src=x> {{ 7*7 }} \x1b[2J"
NOW = 1767225600
HOUR = 3600
LONG_NAME = "npu-" + "verylongname" * 15 + ".example.org"
ODD_NAME = 'odd-"><img src=x>100%'
REPAIR = commands.playbook("repair", ascend_node="npu-2")
PASSED = (
    *("chips.bus", "chips.visible", "chips.health", "chips.ecc", "chips.hccs", "chips.pcie", "chips.temperature"),
    *("driver.loaded", "driver.files", "driver.version", "driver.next_boot", "firmware.compatibility"),
    *("runtime.files", "runtime.paths", "runtime.mounts", "containerd.handler", "containerd.config"),
    *("devices.nodes", "network.settings", "network.pool", "cann.version", "node.ready", "node.resources", "probe.pod"),
)
VERSIONS = {
    "driver": "25.2.0",
    "driver_mode": "os_managed",
    "firmware": "7.7.0.6.236",
    "runtime": "7.3.0",
    "containerd": "1.7.24",
    "kernel": "6.1.0-30-arm64",
}


def report(size):
    def node(number):
        is_faulty, is_old = number == 17, number % (size // 3) == 31
        chips = [
            {
                "npu_id": chip,
                "chip_id": 0,
                "physical_id": chip,
                "bus_id": f"0000:{chip:02}:00.0",
                "name": "910B3",
                "serial": f"2102314ABC10P{number:04}{chip:03}",
                "health": "OK",
                "holders": [f"llm/pretrain-70b-worker-{number}"],
            }
            for chip in range(8)
        ]
        checks = [{"id": "chips.bus", "status": "pass", "detail": "8 x 910b", "fix": ""}]
        if is_faulty:
            chips[5] |= {"health": "Critical", "holders": [HOSTILE]}
            checks.append(
                {
                    "id": "chips.health",
                    "status": "fail",
                    "detail": f"NPU 5 is Critical: {HOSTILE}",
                    "fix": "Replace it.",
                }
            )
        if is_old:
            checks.append(
                {"id": "driver.version", "status": "fail", "detail": "The driver is 24.1.0.", "fix": "Upgrade."}
            )
        versions = {"driver": "24.1.0" if is_old else "25.2.0", "driver_mode": "os_managed"}
        return {
            "status": "fail" if is_faulty or is_old else "pass",
            "checks": checks,
            "chips": chips,
            "versions": versions,
        }

    nodes = {f"npu-{number:03}": node(number) for number in range(size)}
    cluster = {"status": "pass", "checks": []}
    return wire.load(Report, {"format": 1, "time": "2026-01-01T00:00:00Z", "nodes": nodes, "cluster": cluster})


def serial(number: int, card: int) -> str:
    return f"2102314ABC10P{number:04}{card:03}"


def healthy_node(number: int, cards: int = 8, chips_per_card: int = 1, job_per_chip: bool = False) -> KnownNode:
    def chip(physical_id: int) -> KnownChip:
        card, place = divmod(physical_id, chips_per_card)
        job = f"serve/qwen-7d9f8c6b5-{number:04}x{physical_id:02}" if job_per_chip else f"llm/pretrain-worker-{number}"
        return KnownChip(
            card, place, physical_id, "910B3", f"0000:{card:02}:00.0", serial(number, card), "OK", True, [job]
        )

    chips = [chip(physical_id) for physical_id in range(cards * chips_per_card)]
    return KnownNode(PASS, dict.fromkeys(PASSED, PASS), NOW - number, chips, VERSIONS)


def healthy_fleet(size: int, cards: int = 8, chips_per_card: int = 1, job_per_chip: bool = False) -> Fleet:
    nodes = {
        f"npu-{number}": healthy_node(number, cards, chips_per_card, job_per_chip) for number in range(1, size + 1)
    }
    return Fleet(time=NOW, nodes=dict(sorted(nodes.items())), cluster={"cluster.api": PASS})


def with_finding(node: KnownNode, finding: Check) -> KnownNode:
    status = overall([finding, Check("chips.bus", PASS, "")])
    return replace(node, status=status, checks=node.checks | {finding.id: finding.status}, findings=[finding])


def with_chip(node: KnownNode, place: int, **changes: object) -> KnownNode:
    return replace(
        node, chips=[replace(chip, **changes) if at == place else chip for at, chip in enumerate(node.chips)]
    )


def troubled_fleet(size: int = 14) -> Fleet:
    """Return a fleet in which npu-2 to npu-12 each have another kind of trouble, and two more nodes have awkward names."""
    fleet = healthy_fleet(size)
    nodes = dict(fleet.nodes)
    critical = Check("chips.health", FAIL, "Chip 5 is Critical, code 80E01801.", f"{REPAIR} says what cures it.")
    nodes["npu-2"] = with_finding(with_chip(healthy_node(2, chips_per_card=2), 5, health="Critical"), critical)
    warning = Check("chips.health", WARN, "Chip 1 is Warning.")
    nodes["npu-3"] = with_finding(with_chip(nodes["npu-3"], 1, health="Warning"), warning)
    unknown = Check("chips.health", UNKNOWN, "npu-smi's NPU 2:0 is UNKNOWN.")
    nodes["npu-4"] = with_finding(with_chip(nodes["npu-4"], 2, health="UNKNOWN", physical_id=None, holders=[]), unknown)
    missing = Check("chips.visible", FAIL, "npu-smi shows 7 chips and the PCI bus has 8.")
    nodes["npu-5"] = with_finding(with_chip(nodes["npu-5"], 7, health="Missing", holders=[]), missing)
    nodes["npu-6"] = with_chip(nodes["npu-6"], 0, vnpus=[KnownVnpu(100, "vir02"), KnownVnpu(101, "")])
    nodes["npu-7"] = replace(nodes["npu-7"], seen=NOW - 72 * HOUR)
    unreachable = Check("node.reachable", UNKNOWN, "No route to host.")
    nodes["npu-8"] = KnownNode(UNKNOWN, {unreachable.id: UNKNOWN}, findings=[unreachable])
    nodes[LONG_NAME] = with_finding(
        with_chip(healthy_node(1001), 0, holders=["llm/" + "job" * 80]),
        Check("driver.version", FAIL, "The driver is 24.1.0.", f"Run {commands.on(LONG_NAME, 'upgrade')}."),
    )
    nodes[ODD_NAME] = with_finding(
        with_chip(healthy_node(1002), 0, holders=[HOSTILE], serial=HOSTILE), Check("probe.pod", FAIL, HOSTILE, HOSTILE)
    )
    case = Case("It failed again after a reset.", NOW - 96 * HOUR, serial(10, 3), [3], "/srv/evidence/npu-10.tar.gz")
    quarantined = Closure(Closed.QUARANTINED, "A fan rattles, see `reboot`", NOW - 96 * HOUR, "quarantine")
    suspects = [
        KnownSuspect("npu-11", 4, "", "link", "Chip 4 of npu-11 has no link.", False, [PortName("npu-11", 4)]),
        KnownSuspect(None, None, "leaf-7", "switch", "No port behind it answers.", False, [PortName("npu-11", 0)]),
    ]
    bars = [0] * 28 + [9, 30, 41, 25, 6] + [0] * 13
    bars[10] = 1
    return replace(
        fleet,
        nodes=dict(sorted(nodes.items())),
        changes=[Change("npu-2", ChangeKind.FAILURE, "chips.health fails")],
        service={
            "npu-9": ServiceRecord("npu-9", quarantined),
            "npu-10": ServiceRecord("npu-10", cases=[case]),
            "npu-unlisted": ServiceRecord("npu-unlisted", quarantined),
        },
        fabric=FabricVerdict(NOW, True, suspects),
        charts=[Chart("compute", "910B3", "TFLOPS", 313.0, bars, [Outlier("npu-12", 6, serial(12, 6), 250.4)], NOW)],
    )


def page_of(fleet: Fleet) -> str:
    return page.render(fleet_view.as_report(fleet), fleet.fabric, fleet_view.older_results(fleet), fleet.charts)
