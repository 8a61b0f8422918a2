"""The main job, on the demo's fleet, as a user with sudo."""

import dataclasses
import re

import pytest
import yaml
from lab import crowd
from lab.demo_fleets import DEMO_FLEET
from lab.host import CHECKOUT, wait_for
from support import fingerprints
from support.bastion import NODES_ALONE
from support.workloads import KEY_310P, pod

FLEET = DEMO_FLEET
NAMES = ("npu-1", "npu-2", "npu-3")
NO_KUBECONFIG = {"KUBECONFIG": "/nonexistent"}


def remembered_probe(lab, name):
    return lab.cluster.get("node", name)["metadata"]["annotations"].get("npuops.ascend/probe")


def everything(lab):
    return [fingerprints.of_node(node) for node in lab.nodes.values()], fingerprints.of_cluster(lab.cluster)


def test_check_mode_shows_the_plan_for_bare_nodes_and_changes_nothing(lab, bastion):
    before = everything(lab)
    run = bastion.must_play("site", "--check", "--diff")
    for planned in (
        "+os_managed 24.1.0",
        "+precompiled 24.1.0",
        "runtimes.ascend",
        "+npuops.ascend/runtime=ready",
        "+handler: ascend",
    ):
        assert planned in run.output
    # In one task, so that nodes with a bundle do not wait for the others' builds.
    assert any("+os_managed" in task and "+precompiled" in task for task in run.output.split("TASK ["))
    assert all(run.changed[name] for name in NAMES)
    plan = run.text[run.text.index("CHANGES ON NODES") :]
    for line in (
        "npu-1 - Install the driver (os_managed): none -> 24.1.0",
        "npu-2 - Install the driver (precompiled): none -> 24.1.0",
        "npu-[1:3] - Install ascend-docker-runtime: none -> 7.3.0",
        "Node npu-[1:3] - Add the label npuops.ascend/runtime=ready",
        "Create RuntimeClass ascend",
        "npu-[1:3] - containerd restarts.",
        "Docker does not restart.",
        "The device plugin does not restart.",
        "No node reboots.",
        "npu-1 - Whether the driver needs a reboot is not known until the driver is installed.",
        "run the same command without --check",
    ):
        assert plan.count(line) == 1, line
    assert everything(lab) == before
    assert not (run.folder / "ascend-report").exists()


def test_without_a_kubeconfig_site_changes_nothing(bastion, nodes):
    before = fingerprints.of_node(nodes["npu-2"])
    refused = bastion.play("site", "--limit", "npu-2", env=NO_KUBECONFIG)
    assert (refused.status, refused.check("npu-2", "node.preflight")["status"]) == (2, "fail")
    assert fingerprints.of_node(nodes["npu-2"]) == before


def test_with_the_cluster_skipped_one_node_is_set_up_while_another_is_refused_untouched(bastion, nodes):
    before = [fingerprints.of_node(nodes[name]) for name in ("npu-1", "npu-3")]
    no_package = "{{ '23.0.3' if inventory_hostname == 'npu-1' else '24.1.0' }}"
    run = bastion.play("site", "--limit", "npu-1,npu-2", *NODES_ALONE, env=NO_KUBECONFIG, npu_driver_version=no_package)
    assert (run.status, run.statuses) == (2, {"npu-1": "fail", "npu-2": "unknown"})
    summary = run.text.rpartition("Nodes - ")[2]
    assert summary.count(run.check("npu-1", "node.preflight")["detail"]) == 1
    assert run.check("npu-2", "containerd.handler")["status"] == "pass"
    assert run.check("npu-2", "probe.pod")["status"] == run.report["cluster"]["status"] == "unknown"
    assert [fingerprints.of_node(nodes[name]) for name in ("npu-1", "npu-3")] == before


@pytest.fixture(scope="module")
def converged(bastion):
    """The run that sets every node up. The tests above need a fleet that has not had it."""
    return bastion.must_play("site")


def test_bare_nodes_end_with_a_pod_that_saw_its_chip(lab, nodes, workloads, converged):
    run = converged
    assert run.statuses == dict.fromkeys(NAMES, "pass")
    assert run.report["format"] == 1
    assert run.report["cluster"]["status"] == "pass"
    assert [len(run.report["nodes"][name]["chips"]) for name in NAMES] == [8, 4, 16]
    assert [run.report["nodes"][name]["versions"]["containerd"][:3] for name in NAMES[:2]] == ["1.6", "1.7"]
    for name in NAMES:
        assert run.check(name, "probe.pod")["status"] == "pass"
        assert remembered_probe(lab, name)
        assert nodes[name].ssh("ls /var/log/lab-runtime-installer-ran 2>/dev/null; true") == ""
    assert workloads.all("-l", "npuops.ascend/probe") == []


def test_a_second_run_changes_restarts_and_sends_nothing_and_fits_a_screen(lab, bastion, nodes, converged, tmp_path):
    before, log = everything(lab), tmp_path / "log"
    env = {
        "ANSIBLE_STDOUT_CALLBACK": "npuops.ascend.summary",
        # What -vvv would print goes to the log alone.
        "ANSIBLE_LOG_PATH": str(log),
        "ANSIBLE_LOG_VERBOSITY": "3",
    }
    run = bastion.must_play("site", env=env, ascend_packages_dir="/nonexistent")
    assert len(run.output.splitlines()) <= 24
    steps = [line for line in run.output.partition("Nodes - 3 pass")[0].splitlines() if "still running" not in line]
    assert {line.rpartition(": ")[2] for line in steps} == {"3 ok", "ok"}
    assert everything(lab) == before
    logged = dataclasses.replace(run, output=re.sub(r"(?m)^.*?\| (?=<)", "", log.read_text()))
    assert [logged.executions(node.address) for node in nodes.values()] == [1, 1, 1]
    assert "> PUT " not in logged.output


def test_verify_runs_one_module_on_each_node(bastion, nodes, converged):
    run = bastion.must_play("verify", "-vvv")
    assert [run.executions(node.address) for node in nodes.values()] == [1, 1, 1]


def test_npu_info_keeps_the_ids_apart_in_every_mode(bastion, converged):
    results = bastion.modules("all", "npu_info")
    ids = {
        name: [(c["npu_id"], c["chip_id"], c["logic_id"], c["physical_id"]) for c in result["chips"]]
        for name, result in results.items()
    }
    assert ids["npu-1"][7] == (7, 0, 7, None)
    assert ids["npu-2"] == [(2944, 0, 0, None), (2944, 1, 1, None), (32896, 0, 2, None), (32896, 1, 3, None)]
    assert ids["npu-3"][15] == (7, 1, 15, 15)


def test_the_example_of_npu_facts_groups_the_nodes_by_their_chips(bastion, tmp_path, converged):
    example = (CHECKOUT / "plugins/modules/npu_facts.py").read_text().split('"""')[3]
    show = {"ansible.builtin.debug": {"msg": "<{{ inventory_hostname }} {{ ansible_facts.npu.driver_mode }}>"}}
    plays = [
        {"hosts": "all", "gather_facts": False, "tasks": yaml.safe_load(example)},
        {"hosts": "npu_910b", "gather_facts": False, "tasks": [show]},
    ]
    (tmp_path / "facts.yml").write_text(yaml.safe_dump(plays))
    assert re.findall(r"<(npu-.*?)>", bastion.must_play(tmp_path / "facts.yml").text) == ["npu-1 os_managed"]


def test_a_job_that_has_every_chip_is_not_disturbed_for_a_probe(bastion, work, unproved):
    work.run(pod("training", {KEY_310P: 4}))
    life = work.life("training")
    assert bastion.must_play("site", "--limit", "npu-2").check("npu-2", "probe.pod")["status"] == "skipped"
    assert work.life("training") == life


@pytest.fixture
def unproved(lab, converged):
    """npu-2 has no remembered probe, so the next run must try a Pod."""
    lab.cluster.kubectl("annotate", "node", "npu-2", "npuops.ascend/probe-")


def test_the_probe_tolerates_a_cordon_and_leaves_it(lab, bastion, unproved):
    lab.cluster.kubectl("cordon", "npu-2")
    run = bastion.must_play("site", "--limit", "npu-2")
    assert run.check("npu-2", "probe.pod")["status"] == "pass"
    assert lab.cluster.get("node", "npu-2")["spec"]["unschedulable"]
    lab.cluster.kubectl("uncordon", "npu-2")


def test_a_pod_that_runs_without_the_driver_fails_the_probe(lab, bastion, nodes, converged):
    """The hook mounts nothing and says nothing, and its change ends the remembered pass."""
    hook = "/usr/local/Ascend/Ascend-Docker-Runtime/ascend-docker-hook"
    nodes["npu-1"].ssh(f"cp -p {hook} /root/hook && sed -i 's/^import sys$/exit(0)   /' {hook}")
    run = bastion.play("verify", "--limit", "npu-1")
    nodes["npu-1"].ssh(f"cp -p /root/hook {hook}")
    assert run.status != 0
    assert re.match(r"fail: .*/usr/local/bin/npu-smi", run.said("npu-1", "probe.pod"))
    assert remembered_probe(lab, "npu-1") is None


@pytest.fixture
def healed(nodes):
    yield
    for node in nodes.values():
        node.ssh("lab-hardware heal")


def test_verify_names_faulty_and_missing_chips(lab, bastion, nodes, healed, converged):
    nodes["npu-1"].ssh("lab-hardware fault health 5 Critical")
    nodes["npu-2"].ssh("lab-hardware fault silent 3")
    nodes["npu-3"].ssh("lab-hardware fault off-bus 7")
    wait_for(
        "the plugin", lambda: lab.cluster.get("node", "npu-1")["status"]["allocatable"]["huawei.com/Ascend910"] == "7"
    )
    run = bastion.play("verify", npu_verify_probe_image="", npu_driver_chip_wait=1)
    assert run.status != 0
    assert run.statuses == dict.fromkeys(NAMES, "fail")
    assert re.match(r"fail: .*0000:02:00.0.*Critical.*80E01801", run.said("npu-1", "chips.health"))
    assert run.check("npu-1", "node.resources")["status"] == "fail"
    assert re.match(r"fail: .*0000:0c:00.0", run.said("npu-2", "chips.visible"))
    assert re.match(r"fail: .*0000:3e:00.0", run.said("npu-3", "chips.bus"))
    summary = (run.folder / "ascend-report/summary.txt").read_text()
    assert all(name in summary for name in NAMES)
    assert run.before_recap.endswith(summary)


@pytest.mark.extended
def test_an_ini_inventory_with_spaces_quotes_and_crlf_works_and_an_empty_one_fails(
    lab, bastion, nodes, tmp_path, converged
):
    (tmp_path / "my packages").symlink_to(lab.packages)
    text = (
        f"[ascend_nodes]\nRack1_Slot2 ansible_host={nodes['npu-2'].address} npu_verify_chips='\"4\"'\n"
        f"[ascend_nodes:vars]\nansible_user=ops\nansible_python_interpreter=/usr/bin/python3\n"
        f"ascend_packages_dir={tmp_path}/my packages\nnpu_driver_version=24.1.0\n"
    ).replace("\n", "\r\n")
    inventory = tmp_path / "my hosts.ini"
    inventory.write_text(text, newline="")
    run = bastion.must_play("site", "-i", inventory, ascend_report_dir="ascend-report ")
    assert (run.changed, run.statuses) == ({"Rack1_Slot2": 0}, {"Rack1_Slot2": "pass"})
    found = bastion.must_play(
        "find_pods", "-i", inventory, "-e", "ascend_node=npu-2 ascend_device=unhealthy ascend_evict=false"
    )
    assert "every chip is healthy" in found.text
    inventory.write_text("\ufeff" + text, newline="")
    marked = bastion.play("verify", "-i", inventory)
    assert marked.status != 0
    assert "byte order mark" in marked.text
    inventory.write_text("[ascend_nodes]\n")
    assert bastion.play("verify", "-i", inventory).status != 0


def test_collect_gives_what_the_parsers_read_without_serial_numbers_and_addresses(bastion, nodes, converged):
    nodes["npu-1"].ssh("hccn_tool -i 0 -ip -s address 192.168.100.101 netmask 255.255.255.0")
    text = (bastion.must_play("collect", "--limit", "npu-1").folder / "ascend-report/collected-npu-1.txt").read_text()
    assert nodes["npu-1"].ssh("npu-smi info") in text
    assert all(word in text for word in ("Serial Number", "ipaddr:000.000", "7.1.0.5.220", "0000:c1:00.0 19e5 d802"))
    assumed = (CHECKOUT / "docs/lab.md").read_text().partition("## What we assume")[2].partition("\n## ")[0]
    titles = {
        title
        for row in assumed.splitlines()
        for title in re.findall(r"`([^`]+)`", row.rpartition(" | ")[2])
        if row.startswith("|")
    }
    assert len(titles) > 10
    assert [title for title in titles if f"==== {title}" not in text] == []
    assert all(word in text for word in ("boot status:16", "ts_agent used", "device/ascend_910b_tee.bin", "filesizes="))
    assert not any(secret in text for secret in ("10235", "192.168"))


def test_verify_fails_without_a_kubeconfig_also_after_site_in_the_same_run(bastion, converged):
    assert bastion.play("site", "--limit", "npu-2", env=NO_KUBECONFIG).status == 2
    run = bastion.play("site", "npuops.ascend.verify", "--limit", "npu-2", *NODES_ALONE, env=NO_KUBECONFIG)
    assert re.findall(r"failed=(\d)", run.output) == ["0", "1"]


@pytest.mark.extended
def test_with_serial_the_report_grows_and_a_failing_cluster_stops_the_first_batch(lab, bastion, converged):
    playbook = bastion.role("npu_verify", serial=2)
    whole = bastion.must_play(playbook, npu_verify_probe_image="")
    assert re.findall(r"Nodes - (.*?)\. Cluster", whole.text) == ["2 pass", "3 pass"]
    lab.cluster.kubectl("delete", "runtimeclass", "ascend")
    stopped = bastion.play(playbook)
    assert stopped.status != 0
    assert list(stopped.changed) == list(stopped.statuses) == ["npu-1", "npu-2"]
    roles = bastion.role("npu_driver", "npu_runtime", "npu_cluster", "npu_verify", serial=2)
    assert bastion.must_play(roles, npu_verify_probe_image="").statuses == dict.fromkeys(NAMES, "pass")


@pytest.mark.extended
def test_with_the_free_strategy_each_node_is_set_up_again_after_remove(bastion, converged):
    bastion.must_play("remove", "--limit", "all")
    run = bastion.must_play("site", env={"ANSIBLE_STRATEGY": "free"})
    assert run.statuses == dict.fromkeys(NAMES, "pass")
    assert run.text.count("Nodes - ") == 1
    assert all(run.check(name, "probe.pod")["status"] == "pass" for name in NAMES)


def test_requests_to_the_api_server_grow_with_pages_only(lab, bastion, converged):
    """It stays last: the crowd stops the scheduler and the controllers for good."""

    def requests(limit):
        counts = []
        for playbook in (
            ["verify"],
            ["upgrade", "--check", "-e", "npu_driver_version=25.2.0 ascend_allow_reboot=true"],
        ):
            before = len(lab.cluster.requests())
            bastion.play(*playbook, "--limit", limit, npu_verify_probe_image="")
            counts.append(len(lab.cluster.requests()) - before)
        return counts

    # These two have a Pod of each DaemonSet, whose pause is tried once.
    few = requests("npu-1,npu-2")
    crowd.fill(lab, 520, 600)
    assert max(few) <= 16
    assert requests("all") == [count + 2 for count in few]
