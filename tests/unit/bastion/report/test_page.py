"""What report.html holds, as a file. tests/integration/test_report_page.py tries it in a browser."""

from dataclasses import replace

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import WARN, Check
from support.reports import healthy_fleet, page_of, with_finding

MOST_BYTES = 1_500_000


@pytest.mark.parametrize(
    ("cards", "chips_per_card", "job_per_chip"),
    [(8, 1, True), (8, 2, True), (16, 1, True)],
)
def test_a_thousand_healthy_nodes_fit_the_size_limit(cards, chips_per_card, job_per_chip):
    assert len(page_of(healthy_fleet(1000, cards, chips_per_card, job_per_chip)).encode()) < MOST_BYTES


def test_a_warning_that_all_nodes_have_is_not_stored_for_each():
    fleet = healthy_fleet(100)
    warning = Check("driver.version", WARN, "A long piece of advice.")
    nodes = {name: with_finding(node, warning) for name, node in fleet.nodes.items()}
    assert page_of(replace(fleet, nodes=nodes)).count(warning.detail) == 2
