"""site pins the images that an earlier release imported, with no new import."""

import io
import json
import tarfile

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._engine.images import import_images, repin
from ansible_collections.npuops.ascend.plugins.module_utils._engine.pins import Owner, Pins
from ansible_collections.npuops.ascend.plugins.module_utils._kae import kae_operations
from ansible_collections.npuops.ascend.plugins.module_utils._node.inspection import inspect
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.all_roles import plan
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.kae import tasks as kae_tasks
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.runtime import tasks
from support.inspections import KAE, NODE, but

ARCHIVED, PULLED = "own.example/plugin:1", "own.example/probe:1"
ROLES = {
    "npu_runtime": (inspect, NODE, tasks.import_images, Owner.RUNTIME),
    "kae": (kae_operations.inspect, KAE, kae_tasks.converge, Owner.KAE),
}


@pytest.fixture
def host_with(make_host, tmp_path):
    index = json.dumps({"manifests": [{"annotations": {"io.containerd.image.name": ARCHIVED}}]}).encode()

    def make(role, found, image_id="sha256:1", **variables):
        operation, node = ROLES[role][:2]
        answer = but(node, images=dict.fromkeys([ARCHIVED, PULLED], image_id), pins=found)
        host = make_host({operation: answer}, groups=("ascend_nodes", "kae_nodes"), **variables)
        (tmp_path / "packages/images").mkdir(parents=True)
        with tarfile.open(tmp_path / "packages/images/plugin.tar", "w") as archive:
            member = tarfile.TarInfo("index.json")
            member.size = len(index)
            archive.addfile(member, io.BytesIO(index))
        return host

    return make


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize(
    ("found", "due"),
    [(Pins([ARCHIVED, PULLED]), Pins([ARCHIVED])), (Pins(replaced=["plugin:0"]), Pins(replaced=["plugin:0"]))],
)
def test_pins_alone_are_work(host_with, role, found, due):
    host, asked = host_with(role, found), []
    host.node[repin] = lambda preference, **arguments: asked.append(arguments)
    assert plan(host, [role])["changes"]
    task, owner = ROLES[role][2:]
    task(host)
    assert (asked, host.uploads, host.changed) == ([{"owner": owner, "due": due}], [], True)


@pytest.mark.parametrize("role", ROLES)
def test_an_image_from_a_registry_is_left_alone(host_with, role):
    assert not plan(host_with(role, Pins([PULLED])), [role])["changes"]


def test_kaes_image_goes_to_the_kubelets_engine_also_where_we_set_up_no_runtime(host_with):
    host, asked = host_with("kae", Pins(), image_id="", npu_runtime_engine="none"), []
    host.node[import_images] = lambda preference, **_others: asked.append(preference.engine)
    plan(host, ["kae"])
    kae_tasks.converge(host)
    assert asked == ["auto"]
