"""The KAE checks that need only the node's inspection. Those that need the cluster are in cluster.py."""

from __future__ import annotations

from collections import Counter, defaultdict

from ....module_utils._base.check import FAIL, PASS, WARN, Check
from ....module_utils._base.commands import RUN_SITE
from ....module_utils._base.errors import short_list
from ....module_utils._kae.kae_operations import KaeInspection


def of_node(found: KaeInspection, has_plugin: bool) -> list[Check]:
    pfs = [function for function in found.functions if not function.is_vf]
    differences: dict[str, list[str]] = defaultdict(list)
    for difference in found.differences:
        differences[difference.check].append(f"{difference.what}: {difference.before}, not {difference.after}")
    owner = " The device plugin owns the VFs' values." if found.plugin_sets_qos else ""
    passed = {
        "kae.modules": ", ".join(f"{number} x {engine}" for engine, number in Counter(pf.engine for pf in pfs).items()),
        "kae.vfs": f"{len(found.functions) - len(pfs)} VFs.",
        "kae.qos": f"{len(found.managed) - len(found.unreadable)} values read back as wanted.{owner}",
        "kae.boot": "The set-up is restored at boot.",
    }
    result = [Check("kae.setup", FAIL, problem.detail, problem.fix) for problem in found.problems]
    if pfs:
        for check_id, detail in passed.items():
            if differences[check_id]:
                result.append(Check(check_id, FAIL, f"{short_list(differences[check_id], 4)}.", RUN_SITE))
            else:
                result.append(Check(check_id, PASS, detail))
    unbound = [pf.address for pf in pfs if not pf.driver]
    if unbound and not differences["kae.modules"]:
        fix = "See dmesg. List its engine in kae_engines to have site load it anew."
        result.append(Check("kae.modules", WARN, f"{short_list(unbound)} is not bound to a driver.", fix))
    if found.unreadable:
        result.append(
            Check(
                "kae.qos",
                WARN,
                f"{short_list(found.unreadable)} is not readable on the host, so its value is not verified.",
            )
        )
    without_uacce = [function.address for function in found.functions if function.is_host_vf and not function.uacce]
    if has_plugin and without_uacce:
        detail = f"{short_list(without_uacce, 4)} has no uacce device, which ends the device plugin."
        result.append(Check("kae.vfs", FAIL, detail, "Set the engine's uacce_mode parameter to 1 or 2."))
    return result
