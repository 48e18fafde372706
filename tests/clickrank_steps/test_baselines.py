import re

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from clickrank.config import load_config
from clickrank.judging.label_gate import _when_asked
from clickrank.judging.results import Comparison, Estimate, Scores
from clickrank.runs.announcement import result_of
from clickrank.runs.report.page import render_report
from tests.clickrank_steps.shop import config_of, day, deliver
from tests.simulation.quick import quick_run


def served_last(folder, days, *columns):
    """The summary of a run on the last day, which a model of the days before has scored."""
    config = config_of(folder, *columns)
    for number, rows in enumerate(days):
        deliver(folder, number, rows)
        if number >= len(days) - 2:
            summary = quick_run(config)
            assert summary.status == "released", summary.reasons
    return summary, result_of(summary, config)


def test_each_baseline_is_measured_on_the_rows_that_we_are(tmp_path):
    days = [day(number) for number in range(4)]
    days = [it.assign(points=np.where(it.index % 2, 3000 * it.truth - 200, np.nan)) for it in days]
    summary, result = served_last(
        tmp_path, days, *({"name": n, "kind": "baseline"} for n in ("of_item", "points"))
    )
    found, last = result["served"][0]["baselines"], days[-1]
    assert found["of_item"]["auc"] == pytest.approx(roc_auc_score(last.click, last.of_item), abs=1e-4)
    assert found["of_item"]["log_loss"] == pytest.approx(log_loss(last.click, last.of_item), abs=1e-4)
    assert found["of_item"]["difference"]["auc"]["low"] > 0 and found["of_item"]["ndcg"] > 0.5
    assert found["click_rate"]["auc"] == pytest.approx(found["of_item"]["auc"], abs=0.02)
    scored = last.dropna()
    assert (found["points"]["rows"], found["points"]["log_loss"]) == (len(scored), None)
    assert found["points"]["auc"] == pytest.approx(roc_auc_score(scored.click, scored.points), abs=1e-4)
    assert result["baselines"]["click_rate"]["rows"] == result["rows"]["eval"]
    first_line = re.sub("<[^>]*>", "", render_report(summary, []).partition("<main>")[2]).strip()
    assert first_line.startswith("Our model beats of_item: AUC")


def test_the_top_picks_click_rate_comes_from_a_log_that_showed_one_candidate_at_random(tmp_path):
    days = [day(number, 4000) for number in range(3)]
    logged = [it.assign(click=it.click.where(it.index % 4 == 0), chance=0.25) for it in days]
    summary, result = served_last(tmp_path, logged, {"name": "chance", "kind": "propensity"})
    found = result["served"][0]["off_policy"]
    assert found["doubt"] is None and found["effective_sample_size"] == pytest.approx(1000, rel=0.1)
    best = days[-1].groupby("request").truth.max().mean()
    assert days[-1].truth.mean() < found["click_rate"]["low"] < best
    assert result["rows"]["bad"] == 0 and "effective sample size" in render_report(summary, [])


def test_a_sampled_log_gives_the_scores_and_the_metrics_of_the_whole_traffic(tmp_path):
    days = [day(number, 2000) for number in range(4)]
    kept = [it[(it.click == 1) | (it.index % 5 == 0)].assign(rate=0.2 + 0.8 * it.click) for it in days]
    columns = {"name": "rate", "kind": "sampling_rate"}, {"name": "truth", "kind": "baseline"}
    served = served_last(tmp_path, kept, *columns)[1]["served"][0]
    assert served["metrics"]["calibration"] == pytest.approx(1, abs=0.1)
    whole = log_loss(days[-1].click, days[-1].truth)
    assert served["baselines"]["truth"]["log_loss"] == pytest.approx(whole, abs=0.01)


@pytest.mark.parametrize(("change", "passes"), [(-0.03, False), (-0.012, True)])
def test_the_gate_guards_the_order_within_a_request_by_default(change, passes):
    changes = {"group_auc": Estimate(value=change, low=change - 0.01, high=change + 0.01)}
    piece = Comparison(rows=1000, clicks=100, candidate=Scores(), changes=changes)
    assert [check.passed for check in _when_asked(piece, load_config().gate, 1)] == [passes]
