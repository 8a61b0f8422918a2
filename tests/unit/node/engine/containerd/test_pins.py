"""Which images get containerd's pin, and which lose it again."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._engine import cri, grpc, images
from ansible_collections.npuops.ascend.plugins.module_utils._engine.choice import EnginePreference
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd import daemon
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd.engine import ContainerdEngine
from ansible_collections.npuops.ascend.plugins.module_utils._engine.pins import Owner, Pins
from ansible_collections.npuops.ascend.plugins.module_utils._system import kept_packages, process, records
from ansible_collections.npuops.ascend.plugins.module_utils._system.kept_packages import PackageRef

OLD, NEW, PROBE = "own.example:5000/plugin:1", "own.example:5000/plugin:2", "own.example:5000/probe:1"
DAEMON = daemon.Daemon(8, "/socket", "/absent/containerd", "config.toml", "containerd.service", "/", "")


@pytest.fixture
def store(monkeypatch, tmp_path):
    """containerd's images, each with the value of its label. An import brings all three."""
    found = {}

    def get(_socket, _method, request, namespace):
        name = grpc.Message(request).text(1)
        if namespace != "k8s.io" or name not in found:
            raise grpc.NoAnswer
        label = grpc.field(1, b"io.cri-containerd.pinned") + grpc.field(2, found[name].encode())
        return grpc.field(1, grpc.field(2, label))

    def ctr(argv, *_limits):
        if "import" in argv:
            found.update({name: found.get(name, "") for name in (OLD, NEW, PROBE)})
        if "label" in argv:
            if argv[-2] not in found:
                return process.CommandResult(1, "", "not found")
            found[argv[-2]] = argv[-1].removeprefix("io.cri-containerd.pinned=")
        return process.CommandResult(0, "\n".join(found), "")

    monkeypatch.setattr(grpc, "call", get)
    monkeypatch.setattr(cri, "image_id", lambda _socket, name: "sha256:0" if name in found else "")
    monkeypatch.setattr(process, "run", ctr)
    monkeypatch.setattr(daemon, "find", lambda: DAEMON)
    monkeypatch.setattr(kept_packages, "keep", lambda _parcel: "/images.tar")
    monkeypatch.setattr(kept_packages, "drop", lambda _checksum: None)
    monkeypatch.setattr(records, "FOLDER", str(tmp_path / "state/records"))
    monkeypatch.setattr(records, "PACKAGES", str(tmp_path / "state/records/packages"))
    return found


def pinned(store):
    return {name for name, value in store.items() if value == "pinned"}


def import_for(owner, *names):
    images.import_images([PackageRef("images.tar", "checksum")], EnginePreference("containerd"), owner, list(names))


def converge(*names):
    images.repin(
        EnginePreference("containerd"), Owner.RUNTIME, images.pins(ContainerdEngine(), Owner.RUNTIME, list(names))
    )


def test_an_import_pins_only_the_wanted_images_of_an_archive(store):
    import_for(Owner.RUNTIME, OLD)
    assert pinned(store) == {OLD}
    assert images.pins(ContainerdEngine(), Owner.RUNTIME, [OLD, PROBE, "absent:1"]) == Pins(unpinned=[PROBE])


def test_removal_leaves_the_pins_of_the_user_and_of_another_role(store):
    store[PROBE] = "pinned"
    import_for(Owner.RUNTIME, OLD, PROBE)
    import_for(Owner.KAE, NEW)
    images.unpin_all("containerd", Owner.RUNTIME)
    assert (pinned(store), records.names()) == ({PROBE, NEW}, ["pins-kae"])


def test_an_import_that_wipes_labels_costs_no_pin_of_ours(store):
    import_for(Owner.RUNTIME, OLD)
    store.clear()
    import_for(Owner.KAE, NEW)
    assert pinned(store) == {OLD, NEW}


def test_an_image_that_has_gone_does_not_stop_the_removal(store):
    import_for(Owner.RUNTIME, OLD, PROBE)
    del store[OLD]
    images.unpin_all("containerd", Owner.RUNTIME)
    assert (pinned(store), records.names()) == (set(), [])


def test_a_tag_loses_its_pin_only_once_the_node_has_its_successor(store):
    store.update({OLD: "", PROBE: ""})
    converge(OLD, PROBE)
    converge(NEW)
    assert pinned(store) == {OLD, PROBE}
    store[NEW] = ""
    converge(NEW)
    assert pinned(store) == {NEW, PROBE}
    assert images.pins(ContainerdEngine(), Owner.RUNTIME, [NEW]) == Pins()


def test_the_record_outlasts_a_containerd_that_is_down_but_not_a_change_of_engine(store, monkeypatch):
    def down():
        raise AscendError("containerd is not running.")

    import_for(Owner.RUNTIME, OLD)
    monkeypatch.setattr(daemon, "find", down)
    with pytest.raises(AscendError):
        images.unpin_all("containerd", Owner.RUNTIME)
    assert records.names() == ["pins-runtime"]
    images.unpin_all("docker", Owner.RUNTIME)
    assert records.names() == []
