"""One bad chip fails two checks. Both must lead to the same command."""

import re

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL
from ansible_collections.npuops.ascend.plugins.module_utils._node.verification import verify
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.health.plugin_view import view_of
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.health.slice_offers import Split
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.report import write
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.all_roles import check
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.verify import offers
from support.inspections import verification
from support.kube_objects import node
from support.operators import new_run
from support.sick_chips import plugin_data

REPAIR = r"`ansible-playbook .*npuops\.ascend\.repair -e ascend_node=npu-1`"


def test_the_health_check_leads_to_repair(tmp_path):
    host = new_run(tmp_path, tmp_path / "report", node={verify: verification({"chips.health": FAIL})})
    check(host, ["npu_verify"], after_changes=False)
    write(host, kubeconfig_optional=True)
    assert re.search(REPAIR, (tmp_path / "report/report.json").read_text())


@pytest.mark.parametrize("level", ["RestartNPU", "PreSeparateNPU", "SeparateNPU"])
def test_the_check_of_the_nodes_offer_leads_to_repair(level):
    member = node(withheld=1)
    view = view_of(member, plugin_data(withheld=[1], levels={1: {"80E18005": level}}), {})
    (found,) = offers.checks(Split([], 2), member, True, view)
    assert re.search(REPAIR, found.fix)
