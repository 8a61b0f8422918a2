"""A report of a large fleet with a few faults."""

from ansible_collections.npuops.ascend.plugins.module_utils._base import wire
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.model import Report

HOSTILE = "<script>document.title='owned'</script><img src=x> {{ 7*7 }} \x1b[2J"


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
