"""On seeded fleets with 1% noise, every chip that is 10% slow is found, and no sound one."""

import random

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.accept.peers import PassMarks, Peers
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.accept.settings import AcceptSettings
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.accept.trial import Trial
from ansible_collections.npuops.ascend.plugins.plugin_utils._report import charts, figures, page, report_files
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.figures import Figure, Figures
from ansible_collections.npuops.ascend.plugins.plugin_utils._report_folder.folder import ReportFolder
from support import measured_fleet
from support.reports import report

pytestmark = pytest.mark.no_cover
MARKS = PassMarks({"compute": AcceptSettings({}.get).ascend_accept_tolerance})
MODELS = {"910B3": 313, "910B4": 280}


def figure(node, chip, value, model="910B3"):
    return Figure("compute", model, value, "TFLOPS", f"npu-{node}", chip, f"{node}-{chip}", "0", 1)


def rejected(chance, size, slow):
    """Measure, compare, measure the outliers again, and compare again, as the playbook does."""

    def measured(node, chip):
        model = "910B4" if size > 3 and node % 4 == 3 else "910B3"
        return figure(node, chip, MODELS[model] * (0.9 if (node, chip) in slow else 1) * chance.gauss(1, 0.01), model)

    def outliers():
        peers = Peers([], (one for trial in trials for one in trial.figures))
        own = ((node, one) for node, trial in enumerate(trials) for one in trial.figures)
        return {(node, one.physical_id) for node, one in own if peers.compare(one, MARKS).is_outlier}

    trials = [Trial(figures=[measured(node, chip) for chip in range(8)]) for node in range(size)]
    for node, chip in outliers():
        trials[node].add_figure(measured(node, chip))
    return outliers()


@pytest.mark.parametrize(("size", "seeds"), [(1, 300), (2, 200), (3, 100), (10, 50), (100, 10), (1000, 3)])
def test_exactly_the_slow_chips_are_rejected(size, seeds):
    for seed in range(seeds):
        chance = random.Random(seed)
        chips = [(node, chip) for node in range(size) for chip in range(8)]
        slow = set(chance.sample(chips, chance.randint(0, max(2, size // 4))))
        if size >= 3 and seed % 2:
            slow |= {(0, chip) for chip in range(8)}
        assert rejected(chance, size, slow) == slow, seed


def test_a_replaced_card_keeps_its_figures_and_is_no_longer_a_peer_or_in_a_chart():
    stored = figures.updated(Figures(), [figure(1, chip, 300 - 100 * chip) for chip in range(3)], {}, {})
    after = figures.updated(stored, [], {"npu-1": ["1-0", "1-1", "new"]}, {})
    assert [(one.serial, one.node) for one in after.figures] == [("1-0", "npu-1"), ("1-1", "npu-1"), ("1-2", "")]
    assert (sum(charts.of(after.figures)[0].bars), Peers(after.figures, []).compare(after.figures[0], MARKS).count) == (
        2,
        2,
    )
    assert charts.of(figures.without(after, ["npu-1"]).figures) == []


def test_a_slow_decline_is_held_against_the_first_figure():
    stored = Figures()
    for value in (300, 290):
        stored = figures.updated(stored, [figure(1, 0, value)], {}, {})
    assert Peers(stored.figures, []).compare(figure(1, 0, 280), MARKS).declined_from.first_value == 300


def test_the_page_draws_each_test_and_marks_the_outliers(tmp_path):
    host = measured_fleet.ready_to_judge(tmp_path, 20)
    assert measured_fleet.judge(host) == ["npu-7"]
    drawn = charts.of(report_files.stored_figures(ReportFolder.of(host)).figures)
    assert [(sum(chart.bars), [(one.node, one.physical_id) for one in chart.outliers]) for chart in drawn] == [
        (160, [("npu-7", 3)])
    ] * 5
    html = page.render(report(3), figures=drawn)
    assert (html.count("<svg"), html.count("<path"), html.count("npu-7-3")) == (5, 5, 5)
