"""Each file has a lab of its own, described by its FLEET and KUBERNETES. Any test can be run alone:

    tests/lab/as-root pytest tests/integration/test_site.py::test_verify_runs_one_module_on_each_node

A test gets all that it needs from its fixtures, and nothing from an earlier test. Playbook runs are slow, so a file's
tests share the lab, and a fixture such as `converged` runs once, for the first test that asks for it. Nothing takes
the lab back, so keep the order of a file: tests that need bare nodes come first, and those that spoil the lab come last.
"""

import functools
import os

import pytest
from lab.fleet import Lab
from lab.spec import NodeSpec
from support.bastion import Bastion
from support.driver import VERSION
from support.workloads import Workloads

SLOWEST_FILES = (
    "runbooks",
    "maintain",
    "upgrade",
    "site",
    "docker",
    "sharing",
    "accept",
    "shipping",
    "repair",
    "full_cluster",
    "volcano",
    "overlap",
    "network",
    "faults",
    "release_forward",
    "find_and_explain",
    "containerd_live",
    "build_tools",
    "roles",
    "first_run",
    "exporter",
    "cluster_policy",
    "cluster_webhook",
    "first_node",
    "driver",
    "driver_variants",
    "last_release_forward",
)


def pytest_collection_modifyitems(items):
    """The slowest files start first, so that no worker is left alone with one at the end."""
    ranks = {f"test_{name}": rank for rank, name in enumerate(SLOWEST_FILES)}
    items.sort(key=lambda item: ranks.get(item.path.stem, len(ranks)))


@pytest.fixture(scope="module")
def lab(request, tmp_path_factory):
    started = Lab(os.environ.get("NPUOPS_LAB", "test") + os.environ.get("PYTEST_XDIST_WORKER", ""), keeps_bytecode=True)
    # One worker's labs share what they have compiled.
    started.bytecode = tmp_path_factory.getbasetemp() / "bytecode"
    version = getattr(request.module, "KUBERNETES", "1.34")
    try:
        started.up(request.module.FLEET, version or "1.34", cluster=bool(version))
        yield started
    finally:
        started.down()


@pytest.fixture(scope="module")
def bastion(lab):
    return Bastion(lab)


@pytest.fixture(scope="module")
def nodes(lab):
    return lab.nodes


@pytest.fixture(scope="module")
def workloads(lab):
    return Workloads(lab.cluster)


@pytest.fixture
def work(workloads):
    """Workloads that last for one test."""
    yield workloads
    workloads.clear()


@pytest.fixture
def fresh(lab):
    """Adds the one node of a test, which is in no cluster."""
    added = []

    def add(hardware="910b", **spec):
        added.extend(lab.add(NodeSpec("node", hardware, kubelet=False, **spec)))
        return added[0]

    yield add
    lab.remove(*added)


@pytest.fixture
def converge(bastion):
    """Runs the npu_driver role alone."""
    return functools.partial(bastion.play, bastion.role("npu_driver"), npu_driver_version=VERSION)


@pytest.fixture
def checks(bastion):
    """Status, detail and fix of that node's checks, by id."""

    def verify(**wanted):
        found = {}
        for check in bastion.module("node", "npu_verify", **wanted)["checks"]:
            said = f"{check['status']}: {check['detail']} {check['fix']}"
            found[check["id"]] = f"{found.get(check['id'], '')} {said}".strip()
        return found

    return verify
