"""Bundles from a node's running driver, and from a tree on the bastion."""

import lzma
import os
import shutil

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._driver import bundle
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.bundle import bundling
from support import package_files
from support.driver_node import TREE, VERSION, DriverNode
from support.inspections import KERNEL, NEW_KERNEL
from support.temporary_root import write

NAME = package_files.bundle(VERSION)
# An extracted package has both kinds of module, and its boot images under other names than the kernel asks for.
EXTRACTED = {
    **{f"driver/{name}": text for name, text in TREE.items()},
    **{f"driver/host/{name}.ko": f"vermagic={KERNEL} SMP" for name in ("drv_pcie_host", "ts_agent", "ts_agent_vm")},
    "version.info": f"Version={VERSION}",
    "driver/scene.info": "arch=aarch64",
    "driver/device/device_sw.img": "image",
    "driver/script/dms_events_conf.lst": "severities",
    "driver/script/specific_func.inc": (
        'mode_normal="drv_pcie_host|ts_agent"\nmode_vnpu_guest="drv_pcie_host|ts_agent_vm"\n'
        "src_names=(device_sw.img)\ndst_names=(ascend_910b_device_sw.img)\n"
    ),
}


@pytest.fixture
def node(monkeypatch, tmp_path):
    return DriverNode(monkeypatch, tmp_path)


@pytest.fixture
def tree(tmp_path):
    for name, text in EXTRACTED.items():
        write(tmp_path / "extracted" / name, text)
    return tmp_path / "extracted"


@pytest.fixture
def from_tree(make_host, tree):
    return lambda **more: make_host(**{"ascend_bundle_tree": str(tree), "ascend_bundle_family": "910b"} | more)


def packed(host):
    path = bundling.bundle(host)["path"]
    assert os.listdir(os.path.dirname(path)) == [NAME]
    return set(bundle.verify(path).checksums)


def test_a_nodes_bundle_has_the_severity_table_and_every_module_that_the_installer_has_listed(node):
    node.install_by_hand()
    for name in ("new_in_this_driver", "of_another_vendor"):
        write(f"/lib/modules/{KERNEL}/updates/{name}.ko")
    write("/etc/ascend_filelist.info", "[driver_ko] /lib/modules/new_in_this_driver.ko\n")
    names = packed(node.host())
    assert {"etc/dms_events_conf.lst", "driver/host/tc_pcidev.ko", "driver/host/new_in_this_driver.ko"} < names
    assert not {"driver/host/of_another_vendor.ko", "driver/script/uninstall.sh"} & names


def test_a_bundle_that_exists_is_kept_and_check_mode_makes_none(node):
    node.install_by_hand()
    host = node.host()
    host.check_mode = True
    bundling.bundle(host)
    assert (host.changed, os.listdir(node.packages)) == (True, [])
    write(node.packages / NAME, "given to nodes")
    bundling.bundle(node.host())
    assert (node.packages / NAME).read_text() == "given to nodes"


@pytest.mark.parametrize("running", ["", "23.0.0"])
def test_a_driver_that_does_not_run_is_not_packed(node, running):
    if running:
        node.install_by_hand()
        node.running_version = running
    with pytest.raises(AscendError):
        bundling.bundle(node.host())
    assert os.listdir(node.packages) == []


def test_only_the_named_node_packs_and_it_must_be_in_the_run(make_host):
    host = make_host(ascend_node="npu-2")
    with pytest.raises(AscendError, match="ascend_node"):
        bundling.bundle(host)
    host.hosts.append("npu-2")
    assert (bundling.bundle(host)["skipped"], host.trips) == (True, [])


@pytest.mark.parametrize(("is_guest", "agent"), [(False, "ts_agent"), (True, "ts_agent_vm")])
def test_an_extracted_package_is_packed_as_the_installer_would_leave_it(from_tree, is_guest, agent):
    names = packed(from_tree(npu_driver_vnpu_guest=is_guest))
    assert {name for name in names if "/host/" in name} == {"driver/host/drv_pcie_host.ko", f"driver/host/{agent}.ko"}
    assert {"driver/version.info", "driver/device/ascend_910b_device_sw.img", "etc/dms_events_conf.lst"} < names
    assert "driver/device/device_sw.img" not in names


def test_a_compressed_module_tells_its_kernel_too(from_tree, tree):
    (tree / "driver/host/drv_more.ko.xz").write_bytes(lzma.compress(f"vermagic={KERNEL} ".encode(), preset=0))
    assert "driver/host/drv_more.ko.xz" in packed(from_tree())


def test_a_tree_without_the_severity_table_is_packed_with_a_warning(from_tree, tree):
    (tree / "driver/script/dms_events_conf.lst").unlink()
    host = from_tree()
    assert "etc/dms_events_conf.lst" not in packed(host)
    assert ["dms_events_conf.lst" in warning for warning in host.warnings] == [True]


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda tree: (tree / "version.info").unlink(), "version.info"),
        (lambda tree: (tree / "driver/tools/npu-smi").unlink(), "npu-smi"),
        (lambda tree: (tree / "driver/device/device_sw.img").unlink(), "ascend_910b_device_sw.img"),
        (lambda tree: shutil.rmtree(tree / "driver/script"), "script/"),
        (lambda tree: write(tree / "driver/host/ts_agent.ko", f"vermagic={NEW_KERNEL}"), NEW_KERNEL),
        (lambda tree: write(tree / "driver/host/ts_agent.ko"), "ts_agent.ko"),
    ],
)
def test_a_tree_whose_bundle_would_not_start_is_refused(from_tree, tree, tmp_path, spoil, named):
    spoil(tree)
    with pytest.raises(AscendError, match=named):
        bundling.bundle(from_tree())
    assert os.listdir(tmp_path / "packages") == []


def test_a_tree_needs_its_family(from_tree):
    with pytest.raises(AscendError, match="ascend_bundle_family"):
        bundling.bundle(from_tree(ascend_bundle_family=None))
