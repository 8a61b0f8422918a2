"""Each file has a lab of its own, described by its FLEET and KUBERNETES. Its tests run in order and build on one another."""

import os

import pytest
from lab.fleet import Lab
from support.bastion import Bastion
from support.workloads import Workloads


@pytest.fixture(scope="module")
def lab(request):
    started = Lab(os.environ.get("NPUOPS_LAB", "test") + os.environ.get("PYTEST_XDIST_WORKER", ""))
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
