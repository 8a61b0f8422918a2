"""Each role alone: by its tag in site, and as its README shows it."""

import re

import pytest
import yaml
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.registry import every_role
from lab import images
from lab.host import CHECKOUT
from lab.spec import NodeSpec
from support import fingerprints
from support.workloads import KEY_910

pytestmark = pytest.mark.extended
FLEET = ()
WANTED = {"npu_driver_version": "25.2.0", "kae_engines": [{"name": "hisi_hpre", "vfs": 2}]}


@pytest.fixture
def node(lab):
    (added,) = lab.add(NodeSpec("node", kae=True))
    yield added
    lab.remove(added)


def parts_done(lab, node):
    signs = {
        "driver": "/sys/module/drv_pcie_host",
        "runtime": "/etc/ascend-docker-runtime.d/base.list",
        "kae": "/etc/systemd/system/npuops-kae.service",
    }
    present = node.ssh(f"ls -d {' '.join(signs.values())} 2>/dev/null; true").split()
    done = {tag for tag, path in signs.items() if path in present}
    return (
        done | {"cluster"} if "npuops.ascend/runtime" in lab.cluster.get("node", "node")["metadata"]["labels"] else done
    )


def test_each_tag_does_its_own_part_alone_and_with_check_nothing(lab, bastion, node):
    refused = bastion.play("site", "--tags", "driver", npu_driver_version="1.0")
    assert (refused.status, "node.preflight" in refused.text) == (2, True)
    done = set()
    for tag in ("driver", "runtime", "cluster", "kae"):
        before = fingerprints.of_node(node), fingerprints.of_cluster(lab.cluster)
        assert bastion.must_play("site", "--tags", tag, "--check", **WANTED).changed["node"] > 0
        assert (fingerprints.of_node(node), fingerprints.of_cluster(lab.cluster)) == before
        run = bastion.must_play("site", "--tags", tag, **WANTED)
        done.add(tag)
        assert parts_done(lab, node) == done
        assert not (run.folder / "ascend-report").exists()
    assert "Nodes - 1 pass" in bastion.must_play("site", "--tags", "verify", "--check", **WANTED).text
    node.ssh("rm /etc/ascend-docker-runtime.d/base.list")
    run = bastion.play("site", "--tags", "verify", **WANTED)
    assert [run.check("node", name)["status"] for name in ("kae.vfs", "runtime.mounts")] == ["pass", "fail"]
    assert bastion.play("site", "--skip-tags", "runtime", **WANTED).changed == {"node": 0}


def test_the_readmes_examples_bring_a_node_up_and_then_it_costs_one_round_trip(lab, bastion, node, tmp_path):
    roles = [role.ansible_name for role in sorted(every_role(), key=lambda role: role.name == "verify")]
    plays = [
        play
        for role in roles
        for play in yaml.safe_load(
            re.search(r"(?s)```yaml\n(.*?)```", (CHECKOUT / f"roles/{role}/README.md").read_text())[1]
        )
    ]
    assert {role for play in plays for role in play["roles"]} == {
        f"npuops.ascend.{path.name}" for path in CHECKOUT.glob("roles/*")
    }
    (tmp_path / "examples.yml").write_text(yaml.safe_dump(plays))
    own = {
        "ascend_packages_dir": str(lab.packages),
        "npu_verify_probe_image": images.BUSYBOX,
        "npu_cluster_device_plugin_image": images.PLUGIN,
    }
    run = bastion.must_play(tmp_path / "examples.yml", **own)
    assert run.said("node", "probe.pod").startswith("pass")
    assert run.check("node", "kae.qos")["status"] == "pass"
    assert lab.cluster.get("quota", "npuops-ascend")["spec"]["hard"] == {f"requests.{KEY_910}": "16"}
    variables = {name: value for play in plays for name, value in play["vars"].items()} | own
    for playbook in ("site", "verify"):
        again = bastion.must_play(playbook, "-vvv", **variables)
        assert (again.changed, again.executions(node.address)) == ({"node": 0}, 1)
