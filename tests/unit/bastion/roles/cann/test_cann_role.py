"""What the npu_cann role plans and checks."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._cann import cann_install
from ansible_collections.npuops.ascend.plugins.module_utils._cann.cann_state import CannState, PartState, read_cann
from ansible_collections.npuops.ascend.plugins.module_utils._node.inspection import inspect
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.cann_tree import CannPart
from ansible_collections.npuops.ascend.plugins.plugin_utils._packages import catalog, package_names
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import outcome
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles import all_roles
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cann import tasks
from support.inspections import NODE
from support.memory_host import MemoryHost

WANTED = {"npu_cann_version": "8.5.0", "npu_cann_accept_eula": True}
FILES = [f"Ascend-cann-{name}_8.5.0_linux-{NODE.arch}.run" for name in ("toolkit", "310p-ops", "910b-ops")]


@pytest.fixture
def make_host(tmp_path, monkeypatch):
    monkeypatch.setattr(catalog.makeself, "verify", lambda _path: "0" * 64)

    def make(current="", files=FILES, is_foreign=False, users=(), **variables):
        (tmp_path / "packages").mkdir()
        for name in files:
            (tmp_path / "packages" / name).touch()
        parts = [
            PartState(part, "8.5.0", current, current == "8.5.0", is_foreign, list(users))
            for part in (CannPart.TOOLKIT, CannPart.OPS)
        ]
        node = {inspect: NODE, read_cann: CannState(NODE.identity, parts), cann_install.install: None}
        return MemoryHost(tmp_path, node, ascend_packages_dir=str(tmp_path / "packages"), **WANTED | variables)

    return make


def status_of(host):
    return [check.status for check in outcome.of(host, host.name).parts["cann"].checks]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Ascend-cann-toolkit_8.2.RC1_linux-aarch64.run", ("toolkit", "8.2.RC1", "", "aarch64")),
        ("Ascend-cann-toolkit_9.0.0-beta.1_linux-x86_64.run", ("toolkit", "9.0.0-beta.1", "", "x86_64")),
        ("Ascend-cann-910b-ops_8.5.0_linux-aarch64.run", ("ops", "8.5.0", "910b", "aarch64")),
        ("Ascend-cann-A3-ops_8.5.0_linux-aarch64.run", ("ops", "8.5.0", "a3", "aarch64")),
        ("Ascend-cann-kernels-910_8.1.RC1_linux-aarch64.run", ("ops", "8.1.RC1", "910", "aarch64")),
        ("Ascend-cann-kernels-310p_8.0.RC2_linux.run", ("ops", "8.0.RC2", "310p", "")),
        ("Atlas-A3-cann-kernels_8.2.RC1_linux-aarch64.run", ("ops", "8.2.RC1", "a3", "aarch64")),
        ("Ascend-mindx-toolbox_7.3.0_linux-x86_64.run", ("toolbox", "7.3.0", "", "x86_64")),
    ],
)
def test_the_old_and_the_new_names_are_understood(name, expected):
    label = package_names.parse(name)
    assert (label.kind, label.version, label.family, label.arch) == expected


def test_the_ops_of_the_nodes_own_family_follow_the_toolkit(make_host):
    host = make_host()
    assert all_roles.plan(host, ["npu_cann"])["changes"]
    tasks.install(host)
    assert [path.rpartition("/")[2] for path in host.uploads] == [FILES[0], FILES[2]]


def test_check_mode_sends_nothing_and_fails_nothing(make_host):
    host = make_host()
    host.check_mode = True
    all_roles.plan(host, ["npu_cann"])
    tasks.install(host)
    all_roles.check(host, ["npu_cann"], after_changes=True)
    assert (host.changed, host.uploads, status_of(host)) == (True, [], [])
    assert ["install"] not in host.trips


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"npu_cann_accept_eula": False}, "npu_cann_accept_eula"),
        ({"npu_cann_accept_eula": False, "npu_runtime_accept_eula": True}, "npu_cann_accept_eula"),
        ({"files": FILES[:2]}, "CANN ops"),
        ({"is_foreign": True}, "Someone else"),
    ],
)
def test_a_problem_is_named_before_any_change(make_host, given, named):
    with pytest.raises(AscendError, match=named):
        all_roles.plan(make_host(**given), ["npu_cann"])


def test_the_wanted_version_needs_neither_the_licence_nor_the_packages(make_host):
    host = make_host("8.5.0", files=[], is_foreign=True, npu_cann_accept_eula=False)
    assert (all_roles.plan(host, ["npu_cann"])["changes"], status_of(host), len(host.trips)) == (False, ["pass"], 1)


def test_a_version_in_use_defers_the_change(make_host):
    host = make_host("8.2.RC1", users=["python (pid 7)"])
    assert (all_roles.plan(host, ["npu_cann"])["changes"], status_of(host)) == (False, ["warn"])


def test_verify_fails_a_node_that_lacks_it(make_host):
    host = make_host()
    all_roles.check(host, ["npu_cann"], after_changes=False)
    assert status_of(host) == ["fail"]


def test_without_its_variables_the_role_asks_nothing(make_host):
    host = make_host(npu_cann_version="")
    assert (all_roles.plan(host, ["npu_cann"])["changes"], host.trips) == (False, [])
