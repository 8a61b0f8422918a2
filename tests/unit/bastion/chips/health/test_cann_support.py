"""Which pairs of CANN and driver get a warning, and where."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._chips.cann import CannUser
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.health import cann_support
from support.inspections import but
from support.model.operator import Operator
from support.model.play import inventory_in, on_model
from support.schedules import NEW, OLD


def statuses(host, cann, driver):
    return [check.status for check in cann_support.checks([CannUser("a", cann)], driver, cann_support.table_of(host))]


@pytest.mark.parametrize(
    ("cann", "driver", "status"),
    [
        ("8.2.RC1", "24.1.rc2", "pass"),
        ("8.2.rc1.alpha003", "24.1.0.3", "pass"),
        ("8.2.RC1", "25.2.0", "pass"),
        ("8.2.RC1", "24.1.rc1", "warn"),
        ("8.2.RC1", "25.3.rc1", "warn"),
        ("9.0.0", "25.0.rc1.1", "pass"),
        ("9.0.0-beta.1", "26.2.1", "pass"),
        ("9.0.0", "24.1.0", "warn"),
        ("9.0.0", "26.3.rc1", "warn"),
        ("9.1.0", "27.0.0", "pass"),
        ("9.10.0", "27.0.0", "warn"),
        ("7.0.0", "23.0.0", "warn"),
    ],
)
def test_a_pair_passes_only_if_the_table_has_it(make_host, cann, driver, status):
    assert statuses(make_host(), cann, driver) == [status]


def test_a_node_with_no_cann_in_a_container_has_no_such_check():
    assert cann_support.checks([], NEW, list(cann_support.TABLE)) == []


def test_the_user_adds_pairs_and_takes_none_away(make_host):
    host = make_host(npu_verify_cann_drivers=[{"cann": "9.0", "oldest_driver": "24.1.0", "newest_driver": "24.1"}])
    assert [statuses(host, "9.0.0", driver) for driver in ("24.1.rc3", "24.1.0.3", NEW)] == [
        ["warn"],
        ["pass"],
        ["pass"],
    ]


@pytest.mark.parametrize(
    "row", [{"cann": 8.1, "oldest_driver": OLD}, {"cann": "8.1"}, {"cann": "8.1", "oldest_driver": "any"}, "8.1"]
)
def test_a_row_that_is_not_clear_is_refused(make_host, row):
    with pytest.raises(AscendError, match="npu_verify_cann_drivers"):
        cann_support.table_of(make_host(npu_verify_cann_drivers=[row]))


def test_verify_warns_of_todays_driver_and_the_plan_of_the_new_one_and_neither_fails(monkeypatch, tmp_path):
    users = {"a": CannUser("vision/old-0", "8.0.RC1"), "b": CannUser("vision/new-0", "9.0.0")}

    def story(fleet):
        operator = Operator(fleet, inventory_in(tmp_path))
        for name, node in fleet.nodes.items():
            node.verify = lambda expected, real=node.verify, user=users[name]: but(real(expected), cann=[user])
        audit = operator.run("verify", npu_driver_version=OLD)
        assert ("driver.cann" in audit.warned["b"], audit.said["b"]) == (True, {})
        run = operator.run("upgrade")
        assert run.planned["cann"] == [{"node": "a", "workload": "vision/old-0", "cann": "8.0.RC1", "driver": NEW}]
        assert ("vision/old-0" in " ".join(run.planned["summary"]), run.failed) == (True, [])

    on_model(("a", "b"), monkeypatch, story)
