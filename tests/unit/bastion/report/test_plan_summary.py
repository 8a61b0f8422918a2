"""The plan that `site --check` ends with, from the roles' own tasks."""

import contextlib
import re
from types import SimpleNamespace

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, NodeUnreachable
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage, boot_id, current_usage
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd import change
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd.change import ConfigFiles, Trial
from ansible_collections.npuops.ascend.plugins.module_utils._engine.cri import Sandbox
from ansible_collections.npuops.ascend.plugins.module_utils._engine.docker import change as docker_change
from ansible_collections.npuops.ascend.plugins.module_utils._engine.interface import EngineState
from ansible_collections.npuops.ascend.plugins.module_utils._engine.wanted import WantedHandler
from ansible_collections.npuops.ascend.plugins.module_utils._kae import kae_operations
from ansible_collections.npuops.ascend.plugins.module_utils._kae.setup import Difference
from ansible_collections.npuops.ascend.plugins.module_utils._network.ports import Network, read_network
from ansible_collections.npuops.ascend.plugins.module_utils._node import standalone
from ansible_collections.npuops.ascend.plugins.module_utils._node.inspection import inspect
from ansible_collections.npuops.ascend.plugins.module_utils._node.verification import verify
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims import reboot
from ansible_collections.npuops.ascend.plugins.plugin_utils._core import change_plan
from ansible_collections.npuops.ascend.plugins.plugin_utils._engine.containerd import handler
from ansible_collections.npuops.ascend.plugins.plugin_utils._engine.docker import runtime as docker_runtime
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import object_plan
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.plan_summary import PlanSummary
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.report import write
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import outcome
from ansible_collections.npuops.ascend.plugins.plugin_utils._results.publishing import WITHOUT_CHECK
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles import all_roles
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster import tasks as cluster_tasks
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.driver import tasks as driver_tasks
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.kae import tasks as kae_tasks
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.network import tasks as network_tasks
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.runtime import tasks as runtime_tasks
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared import npu_verification
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.npu_inspection import PLANNED_FROM
from support.cluster_fleet import Fleet, machine
from support.fabrics import port
from support.inspections import BINARY, CONTAINERD, KAE, NO_DRIVER, NO_RUNTIME, NODE, VF, but, handlers, verification
from support.kube_objects import pod
from support.package_files import driver, firmware, runtime

BARE = but(NO_DRIVER, runtime=NO_RUNTIME.runtime)
PENDING = but(NODE, driver={"reboot_pending": True})
NOTHING_RESTARTS = ["containerd does not restart.", "Docker does not restart.", "The device plugin does not restart."]
TASKS = [
    ("driver", "deploy", driver_tasks.install_driver),
    ("driver", "flash", driver_tasks.flash),
    ("driver", "may_reboot", driver_tasks.reboot),
    ("runtime", "deploy", runtime_tasks.install),
    ("network", "set_ports", network_tasks.converge),
]
PLUGIN = "ascend-k8sdeviceplugin:v{}"


def sections(lines):
    """Return the lines under each heading, unwrapped. Other lines are keys with no lines."""
    found = {}
    for line in re.sub(r"\n    ", " ", "\n".join(lines)).splitlines():
        if line.startswith("  "):
            found[next(reversed(found))].append(line.strip())
        else:
            found[line] = []
    return found


def plan_of(host):
    return sections(PlanSummary(change_plan.entries(host), {}, outcome.of(host, outcome.CLUSTER).errors).lines())


@pytest.fixture
def site_check(make_host):
    """Run site's tasks in check mode. `nodes` has each host's inspection or error; `own`, its own variables."""

    def run(nodes, own=None, ports=(), usage=None, **variables):
        for name, node in nodes.items():
            identity = but(getattr(node, "identity", NODE.identity), hostname=name)
            answers = {
                inspect: node if isinstance(node, Exception) else but(node, identity=identity),
                verify: but(verification(), node={"hostname": name}),
                read_network: Network(identity, "910b", list(ports)),
                current_usage: usage or Usage(),
                boot_id: "boot",
                standalone.host_state: standalone.HostState(None),
            }
            packages = [driver("24.1.0"), runtime("7.0.0"), firmware("7.7.0")]
            host = make_host(answers, packages, name=name, **variables | (own or {}).get(name, {}))
            host.check_mode, host.hosts = True, list(nodes)
            with contextlib.suppress(AscendError, NodeUnreachable):
                todo = all_roles.plan(host, [])
                for role, flag, task in TASKS:
                    if role in todo and getattr(todo[role], flag):
                        task(host)
                all_roles.check(host, [], after_changes=True)
        return sections(write(host, kubeconfig_optional=True)["summary"])

    return run


def test_a_bare_fleet_has_each_change_once_with_its_nodes_and_versions(site_check):
    plan = site_check({f"npu-{number}": BARE for number in (1, 2, 3)})
    assert plan["CHANGES ON NODES"][:2] == [
        "npu-[1:3] - Install the driver (os_managed): none -> 24.1.0",
        "npu-[1:3] - Install ascend-docker-runtime: none -> 7.0.0",
    ]
    assert plan["REBOOTS"] == ["No node reboots."]
    assert "not known until the driver is installed" in plan["NOT KNOWN"][0]


def test_a_converged_fleet_says_that_nothing_happens(site_check):
    plan = site_check({"npu-1": NODE, "npu-2": NODE})
    assert (plan["CHANGES ON NODES"], plan["CHANGES IN THE CLUSTER"]) == (["None."], ["None."])
    assert (plan["RESTARTS"], plan["REBOOTS"]) == (NOTHING_RESTARTS, ["No node reboots."])
    assert not plan.keys() & {"DEFERRED", "REFUSED", "NOT KNOWN", WITHOUT_CHECK}


def test_a_mixed_fleet_keeps_the_order_of_the_tasks(site_check):
    plan = site_check({"npu-1": NO_RUNTIME, "npu-2": BARE, "npu-3": NODE})
    assert next(iter(plan)).startswith("Nodes - 2 to change, 1 ")
    assert [line.partition(" - ")[0] for line in plan["CHANGES ON NODES"][:2]] == ["npu-2", "npu-1, npu-2"]


def test_a_refused_node_and_one_that_cannot_be_read_are_not_counted_as_unchanged(site_check):
    nodes = {"npu-1": NODE, "npu-2": BARE, "npu-3": NodeUnreachable("No route.")}
    plan = site_check(nodes, own={"npu-2": {"npu_driver_version": "25.3.0"}})
    assert [line.partition(" - ")[0] for line in plan["REFUSED"] + plan["NOT KNOWN"]] == ["npu-2", "npu-3"]
    assert all("NOT KNOWN" in line for line in plan["CHANGES ON NODES"] + plan["RESTARTS"] + plan["REBOOTS"])


def test_a_role_whose_tasks_add_no_entry_is_still_listed(site_check):
    plan = site_check({"npu-1": but(NODE, known_addresses=[])})
    assert plan["CHANGES ON NODES"] == ["npu-1 - Apply runtime; see the tasks above"]


def test_with_reboots_allowed_an_install_may_reboot(site_check):
    plan = site_check({"npu-1": BARE}, ascend_allow_reboot=True)
    assert plan["REBOOTS"] == ["npu-1 - May reboot for the driver. That is not known until the driver is installed."]
    assert all("except with a node that reboots" in line for line in plan["RESTARTS"])


@pytest.mark.parametrize(
    ("options", "reboots", "deferrals"),
    [
        pytest.param({}, 0, 2, id="not allowed"),
        pytest.param({"ascend_allow_reboot": True}, 2, 0, id="allowed"),
        pytest.param(
            {"ascend_allow_reboot": True, "usage": Usage(sandboxes=[Sandbox("vision", "train", "uid", "", "")])},
            0,
            2,
            id="in use",
        ),
    ],
)
def test_firmware_that_waits_for_a_reboot_is_flashed_or_deferred_with_it(site_check, options, reboots, deferrals):
    node = but(PENDING, driver={"firmware_owed": "7.7.0"})
    plan = site_check({"npu-1": node}, npu_driver_firmware_version="7.7.0", **options)
    assert (sum("Reboots" in line for line in plan["REBOOTS"]), len(plan.get("DEFERRED", []))) == (reboots, deferrals)
    assert ("-> 7.7.0" in plan["CHANGES ON NODES"][0]) is bool(reboots)


def test_the_ports_of_many_nodes_are_one_line(site_check):
    ports = [port(chip, f"10.0.0.{chip + 1}/16") for chip in range(8)]
    plan = site_check({"npu-1": NODE, "npu-2": NODE}, ports=ports, npu_network_mtu=4200)
    (line,) = plan["CHANGES ON NODES"]
    assert re.fullmatch(r"npu-1, npu-2 - Set the network of chips 0-7: MTU \d+ -> 4200", line)


@pytest.mark.parametrize(
    ("node", "section"), [(BARE, "NOT KNOWN"), (NO_RUNTIME, "DEFERRED")], ids=["bare", "driver runs"]
)
def test_a_port_that_cannot_be_read_is_planned_only_if_the_driver_is_still_to_come(site_check, node, section):
    ports = [but(port(0, "10.0.0.1/16"), problem="it does not answer"), port(1, "10.0.0.2/16")]
    plan = site_check({"npu-1": node}, ports=ports, npu_network_mtu=4200)
    assert ("chips 0, 1" in plan["CHANGES ON NODES"][-1]) is (node is BARE)
    assert any("ports'" in line or "chip 0" in line for line in plan[section])


@pytest.mark.parametrize(
    ("trial", "served", "sign", "quiet_services"),
    [
        ({}, "", "npu-1 - containerd restarts.", 2),
        ({"restarts_kubelet": True}, "", "with it the kubelet", 2),
        ({"hazards": ["it kills every container"]}, "", "kills every container", 1),
        ({}, BINARY, "containerd does not restart.", 3),
    ],
)
def test_containerd_restarts_as_its_task_decides(make_host, trial, served, sign, quiet_services):
    state = but(CONTAINERD, on_disk=handlers(binary=""), served=handlers(binary=served))
    files = ConfigFiles(state, [state.config], {state.config: b"version = 2\n"}, [], {}, None, binary_exists=True)
    host = make_host({change.read: files, change.trial: but(Trial(handlers(), [], []), **trial)})
    host.check_mode = True
    handler.converge(host, WantedHandler("ascend", BINARY), handler.ApplyOptions(force_restart=True))
    restarts = plan_of(host)["RESTARTS"]
    assert sign in " ".join(restarts)
    assert len(set(restarts) & set(NOTHING_RESTARTS)) == quiet_services


def test_docker_is_reloaded_and_not_restarted(make_host):
    host = make_host(
        {docker_change.dry_run: docker_change.ChangeSummary("/etc/docker/daemon.json", "", "x", True, True)}
    )
    host.check_mode = True
    docker_runtime.converge(host, WantedHandler("ascend", BINARY), False)
    assert plan_of(host)["RESTARTS"][0] == "npu-1 - Docker reloads its configuration. It does not restart."


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    made = Fleet(tmp_path, monkeypatch)
    monkeypatch.setattr("time.sleep", lambda _seconds: None)
    return made


def cluster_check(fleet, version, **options):
    host = fleet.first_host(npu_cluster_device_plugin_image=PLUGIN.format(version), **options)
    host.check_mode = True
    for part in cluster_tasks.plan(host, False)["parts"]:
        cluster_tasks.apply(host, part["name"])
    return plan_of(host)


def test_a_bare_cluster_gets_its_objects_and_nothing_restarts(fleet):
    plan = cluster_check(fleet, "7.3.0")
    changes = plan["CHANGES IN THE CLUSTER"]
    assert {"Node npu-1, npu-2 - Add the label npuops.ascend/runtime=ready", "Create RuntimeClass ascend"} < set(
        changes
    )
    assert (len(changes), plan["RESTARTS"]) == (len(set(changes)), NOTHING_RESTARTS)


def test_a_new_image_restarts_the_device_plugin_unless_a_partial_run_defers_it(fleet):
    options = {"npu_cluster_admission": "none", "npu_cluster_guard": False}
    real_run = fleet.site(npu_cluster_device_plugin_image=PLUGIN.format("7.2.0"), **options)
    assert list(real_run.store.folder.glob("change-plan*")) == []
    plan = cluster_check(fleet, "7.3.0", **options)
    (line,) = plan["CHANGES IN THE CLUSTER"]
    assert line.endswith(f"{PLUGIN.format('7.2.0')} -> {PLUGIN.format('7.3.0')}")
    assert plan["RESTARTS"][0].startswith("The device plugin's Pods restart")
    partial = cluster_check(fleet, "7.3.0", limit=["npu-1"], **options)
    assert (partial["CHANGES IN THE CLUSTER"], partial["RESTARTS"]) == (["None."], NOTHING_RESTARTS)
    assert "DaemonSet" in partial["DEFERRED"][0]


def test_verify_in_check_mode_makes_no_plan(make_host):
    host = make_host({verify: verification()})
    host.check_mode = True
    all_roles.check(host, ["npu_verify"], after_changes=False)
    assert "REBOOTS" not in write(host, kubeconfig_optional=True)["summary"]


EVICTING = {"ascend_allow_reboot": True, "ascend_allow_eviction": True, "ascend_allow_data_loss": True}


def reboot_check(fleet, **options):
    host = fleet.first_host(**options)
    host.check_mode = True
    host.node |= {current_usage: Usage(), boot_id: "boot"}
    reboot.reboot(host, machine("npu-1"), lambda: False)
    return plan_of(host)


def test_every_workload_that_a_reboot_evicts_is_named(fleet):
    for number in range(6):
        fleet.api.put("pods", pod(f"train-{number}", chips=1, owner="Job"))
    drained, _reboots = reboot_check(fleet, **EVICTING)["REBOOTS"]
    assert re.findall(r"Job/train-(\d)", drained) == list("012345")


@pytest.mark.parametrize("may_evict", [True, False])
def test_a_possible_reboot_names_what_it_would_evict_and_lose_or_why_it_would_be_deferred(site_check, fleet, may_evict):
    fleet.api.put("pods", pod("notebook"))
    node = but(BARE, identity=machine("npu-1").identity)
    plan = site_check({"npu-1": node}, **EVICTING | {"ascend_allow_eviction": may_evict})
    if may_evict:
        _may_reboot, losses, evicted = plan["REBOOTS"]
        assert "If it reboots: vision/notebook has no controller" in losses
        assert evicted == "npu-1 - If it reboots, it is drained first, which evicts vision/notebook."
    else:
        assert plan["REBOOTS"] == ["No node reboots."]
        assert "if the driver needs one, since it runs vision/notebook" in plan["DEFERRED"][0]


def exporter_check(fleet, engine, sockets, inspected, image):
    """Plan the exporter after a real run with version 1. Both nodes have a planned change, and so are not verified."""
    facts = {"engine": engine, "socket": sockets[0], "cri_socket": sockets[1]}
    fleet.verified = dict.fromkeys(fleet.inventory, but(verification(), node=facts))
    fleet.site(npu_cluster_exporter_image="npu-exporter:v1")
    host = fleet.first_host(npu_cluster_exporter_image=image)
    host.check_mode = True
    for name in reversed(fleet.inventory):
        host.name, state = name, EngineState(engine)
        if inspected:
            state = but(state, sockets=sockets)
        PLANNED_FROM.put(host.store, but(NODE, identity=machine(name).identity, engine=state), name)
        npu_verification.mark_changed(host, name)
        npu_verification.keep(host, None)
    for part in cluster_tasks.plan(host, False)["parts"]:
        cluster_tasks.apply(host, part["name"])
    return plan_of(host)


K3S_SOCKETS = ["/run/k3s/containerd/containerd.sock"] * 2


@pytest.mark.parametrize(
    ("engine", "sockets"),
    [("containerd", K3S_SOCKETS), ("docker", ["/run/containerd/containerd.sock", "/run/cri-dockerd.sock"])],
)
def test_the_exporter_of_a_node_that_is_to_change_is_planned_from_its_inspection(fleet, engine, sockets):
    plan = exporter_check(fleet, engine, sockets, True, "npu-exporter:v2")
    (line,) = plan["CHANGES IN THE CLUSTER"]
    assert re.fullmatch(rf"Update DaemonSet \S+-{engine}-\w+, image npu-exporter:v1 -> npu-exporter:v2", line)


def test_an_exporter_whose_sockets_cannot_be_read_is_not_guessed(fleet):
    plan = exporter_check(fleet, "containerd", K3S_SOCKETS, False, "npu-exporter:v1")
    assert plan["CHANGES IN THE CLUSTER"] == ["None."]
    assert plan["NOT KNOWN"][0].startswith("npu-1, npu-2 - Changes to its npu-exporter")


def test_a_label_change_on_the_node_of_a_refused_host_stays_in_the_plan(make_host):
    host = make_host()
    host.check_mode = True
    change_plan.defer(host, "The reboot.")
    object_plan.add_labels(host, "npu-1", {"accelerator": "a"}, {"workerselector": "w", "accelerator": "b"})
    refused = {"npu-1": outcome.Outcome([outcome.PLAN_REFUSED], play="play")}
    plan = sections(PlanSummary(change_plan.entries(host), refused, []).lines())
    assert plan["CHANGES IN THE CLUSTER"] == [
        "Node npu-1 - Add the label workerselector=w",
        "Node npu-1 - Change the label accelerator: a -> b",
    ]
    assert plan["RESTARTS"][0].startswith("npu-1 - The device plugin may restart")
    assert ("on the host" in plan["REFUSED"][0], "DEFERRED" in plan) == (True, False)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"a": 2}, {"b": 4}, "Update {}, a: 2 -> none, b: none -> 4"),
        ({"a": 2, "b": 4}, {"b": 4}, "Update {}, a: 2 -> none"),
        ({"a": 2}, {}, "Delete {}, a: 2 -> none"),
    ],
)
def test_a_pruned_quota_is_one_line_with_its_keys_and_values(fleet, before, after, expected):
    def options(requests):
        quota = {"namespace": "vision", "requests": {f"huawei.com/{key}": count for key, count in requests.items()}}
        return {"npu_cluster_quotas": [quota], "npu_cluster_prune_quotas": True}

    fleet.site(npu_cluster_device_plugin_image=PLUGIN.format("7.3.0"), **options(before))
    (line,) = cluster_check(fleet, "7.3.0", **options(after))["CHANGES IN THE CLUSTER"]
    assert line.replace("requests.huawei.com/", "") == expected.format("ResourceQuota vision/npuops-ascend")


@pytest.mark.parametrize(("unit", "with_kubelet"), [("containerd", False), ("k3s", True), ("rke2-agent", True)])
def test_finishing_an_interrupted_change_names_what_restarts_with_containerd(
    make_host, monkeypatch, unit, with_kubelet
):
    journal = SimpleNamespace(daemon=SimpleNamespace(unit=f"{unit}.service"))
    monkeypatch.setattr(change, "JOURNAL", SimpleNamespace(find=lambda: journal))
    # The unit is down, so no kubelet runs.
    monkeypatch.setattr(change.containerd_hazards, "restarts_kubelet", lambda _daemon: False)
    host = make_host({change.read: None, change.pending_restarts_kubelet: change.pending_restarts_kubelet})
    host.check_mode = True
    handler.converge(host, WantedHandler("ascend", BINARY), handler.ApplyOptions())
    line = plan_of(host)["RESTARTS"][0]
    assert ("kubelet" in line, "control plane" in line) == (with_kubelet, with_kubelet)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"differences": [Difference("kae.vfs", "VFs", "1", "8")]}, "Set KAE's VFs: 1 -> 8"),
        ({"is_program_outdated": True}, "Update the program that restores KAE at boot"),
        ({"unreadable": [VF.address]}, "Write again KAE's QoS values that cannot be read back"),
    ],
)
def test_each_change_to_kae_has_its_line(make_host, fleet, changes, expected):
    host = make_host({kae_operations.inspect: but(KAE, changes)}, groups=("kae_nodes",))
    host.check_mode = True
    all_roles.plan(host, [])
    kae_tasks.converge(host)
    assert plan_of(host)["CHANGES ON NODES"] == [f"npu-1 - {expected}"]


@pytest.mark.parametrize("may_lose_data", [True, False])
def test_an_eviction_that_loses_data_is_named_or_defers_the_reboot(fleet, may_lose_data):
    fleet.api.put("pods", pod(owner="Job", volumes=[{"name": "scratch", "emptyDir": {}}]))
    plan = reboot_check(fleet, **EVICTING | {"ascend_allow_data_loss": may_lose_data})
    assert "would lose the data in its volume scratch" in plan["REBOOTS" if may_lose_data else "DEFERRED"][0]
    assert ("npu-1 - Reboots." in plan["REBOOTS"]) is may_lose_data


def test_a_removed_label_is_shown_with_its_old_value(make_host):
    host = make_host()
    host.check_mode = True
    object_plan.add_labels(host, "npu-1", {"accelerator": "a"}, {"accelerator": None})
    assert plan_of(host)["CHANGES IN THE CLUSTER"] == ["Node npu-1 - Change the label accelerator: a -> none"]
