"""Which runtime a node gets, and what its mount list says."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._runtime.rules import Violation
from ansible_collections.npuops.ascend.plugins.plugin_utils._core.problems import Problems
from ansible_collections.npuops.ascend.plugins.plugin_utils._packages import delivery
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.runtime import runtime_plan
from support.inspections import MOUNTS, NO_RUNTIME, NODE, PREINSTALLED, STAGED, but, functions
from support.package_files import runtime

OLD, NEW, LICENSED = runtime("7.0.0"), runtime("7.3.0"), runtime("26.1.0")
SYMLINK = Violation("lib64/x is a symlink.", "Move it.", passes_from="26.0.1")


def having(*lines, **changes):
    return but(NODE, runtime={"mount_list": "\n".join([*MOUNTS, *lines]), **changes})


@pytest.fixture
def planned(make_host):
    def plan(node, packages=(), **variables):
        host, problems = make_host(packages=packages, **variables), Problems()
        found = runtime_plan.plan(node, host.settings, delivery.catalog(host), problems)
        runtime_plan.check_fit(node, found, problems)
        return found, [str(error) for error in problems.errors]

    return plan


@pytest.mark.parametrize(
    ("node", "packages", "variables", "used"),
    [
        (NODE, [NEW], {}, None),
        (NODE, [], {"npu_runtime_version": "7.0.0"}, None),
        (having(""), [], {}, None),
        (having("/does/not/exist"), [], {}, None),
        (having(version="26.0.1", violations=[SYMLINK]), [], {}, None),
        (STAGED, [], {}, None),
        (NO_RUNTIME, [NEW], {}, NEW),
        (NODE, [OLD, NEW], {"npu_runtime_version": "7.3.0"}, NEW),
        (having(version="7.3.0"), [OLD, NEW], {"npu_runtime_version": "7.0.0"}, OLD),
        (having(intact=False), [OLD, NEW], {}, OLD),
        (having(intact=False, version="unknown"), [NEW], {}, NEW),
        (having(needs_sealing=True, has_checksums=False), [OLD, NEW], {}, OLD),
        (NO_RUNTIME, [LICENSED], {"npu_runtime_accept_eula": True}, LICENSED),
    ],
)
def test_a_sound_runtime_stays_unless_another_is_named(planned, node, packages, variables, used):
    plan, problems = planned(node, packages, **variables)
    assert (plan.package and plan.package.name, plan.changes, problems) == (used, bool(used), [])


@pytest.mark.parametrize(
    ("node", "packages", "variables", "sign"),
    [
        (NO_RUNTIME, [], {}, "no ascend-docker-runtime package"),
        (NO_RUNTIME, [OLD, NEW], {}, "npu_runtime_version"),
        (NO_RUNTIME, [LICENSED], {}, "npu_runtime_accept_eula"),
        (but(NO_RUNTIME, pci=functions("950")), [NEW], {}, "needs runtime 26.0"),
        (NODE, [], {"npu_runtime_extra_mounts": ["/data"]}, "refuses to mount /data"),
        (having("/data", existing_mounts=["/data"]), [], {}, "refuses to mount /data"),
        (
            having(version="26.1.0"),
            [],
            {"npu_runtime_extra_mounts": [f"/d{number}" for number in range(125)]},
            "129 lines",
        ),
        (having(violations=[SYMLINK]), [], {}, "is a symlink"),
    ],
)
def test_what_is_refused(planned, node, packages, variables, sign):
    _plan, (problem,) = planned(node, packages, **variables)
    assert sign in problem


@pytest.mark.parametrize(
    ("node", "extra", "lines"),
    [
        pytest.param(having("/mine"), ["/var/slogd/"], ["/mine", "/var/slogd"], id="the user's own line stays"),
        pytest.param(having("/var/slogd", "/mine", extra_mounts=["/var/slogd"]), [], ["/mine"], id="ours goes"),
        pytest.param(having("", "/mine"), [], ["/mine"], id="a blank line goes"),
        pytest.param(having(mount_list=MOUNTS[0]), [], [], id="a lost line comes back"),
    ],
)
def test_the_mount_list(planned, node, extra, lines):
    plan, problems = planned(node, npu_runtime_extra_mounts=extra)
    assert (plan.mount_list.split("\n"), plan.changes, problems) == ([*MOUNTS, *lines], True, [])


@pytest.mark.parametrize(
    ("version", "path", "is_refused"),
    [
        ("26.0.1", "/data", True),
        ("26.1.0", "/data", False),
        ("unknown", "/data", True),
        ("6.0.0-RC3", "/var/queue_schedule", True),
        ("6.0.0", "/var/queue_schedule", False),
        ("7.3.0", "/etc/hccl_rootinfo.json", True),
        ("26.0.0", "/etc/hccl_rootinfo.json", False),
    ],
)
def test_a_runtime_before_26_1_mounts_only_the_paths_that_it_knows(version, path, is_refused):
    assert bool(runtime_plan.refused_mounts([path], version)) is is_refused


@pytest.mark.parametrize(("is_bound", "tree"), [(False, "/opt/Ascend/driver"), (True, "")])
def test_someone_elses_driver_is_bound_at_the_usual_path_once(planned, is_bound, tree):
    plan, _problems = planned(
        but(PREINSTALLED, driver={"root": "/opt/Ascend/driver"}, runtime={"has_driver_at_usual_path": is_bound})
    )
    assert (plan.driver_tree, plan.changes) == (tree, not is_bound)
