import html
import math
import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from clickrank.config.load import load_config, validate
from clickrank.judging.results import Check, Comparison, Curves, Estimate, Evaluation, Scores
from clickrank.runs.report import charts, render_report, write_report
from clickrank.runs.summary import RunSummary
from clickrank.runs.training_job import HistoryPoint
from tests.clickrank.runs.report import sample_run
from tests.clickrank.runs.report.sample_run import STARTED, TAG


def text_of(page):
    body = page.partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def test_a_whole_run_has_every_section_with_the_verdict_first():
    page = render_report(sample_run.summary(), sample_run.releases())
    sections = "verdict gate evaluation slices importance training data vocabularies steps releases repeat"
    assert re.findall(r' id="(\w+)"', page) == sections.split()
    for expected in (
        "Released as version 3 It passed all 2 checks of the gate. It replaces version 2.",
        "AUC 0.7612 0.7562 to 0.7662 0.7521 0.7471 to 0.7571 +0.0091 +0.0071 to +0.0111",
        f"{TAG} +0.0123 I1 +0.0020 C1 -0.0001",
        "3 20,000 evaluate 5,000 25.00% 7",
        f"logs/{TAG}.tsv:1042",
        f"largest 0.123 (3 {TAG}), limit 0.4",
        "vocabulary 12,345 3.21%",
        "Transform reused 9.0 s Trainer 2 min 10 s",
        "Rollback to 1.",
        "d47a" * 16,
    ):
        assert expected in text_of(page)


@pytest.mark.parametrize(
    ("status", "verdict"),
    [("held", "Held back"), ("failed", "Failed"), ("unchanged", "Unchanged"), ("running", "Not finished")],
)
def test_a_run_that_stopped_at_once_gives_its_verdict_and_reasons(status, verdict):
    summary = RunSummary(run_id="r", started=STARTED, status=status, reasons=[f"{TAG} is empty."])
    page = render_report(summary, [])
    assert f"<h1>{verdict}</h1>" in page
    assert text_of(page).endswith(f"{TAG} is empty.")


def test_no_user_text_becomes_markup():
    failed = [Check(name=TAG, subject=TAG, passed=False, message=TAG)]
    summary = sample_run.summary(run_id=TAG, override=TAG, gate=failed, data_checks=failed, steps={TAG: 1})
    assert "<img" not in render_report(summary, sample_run.releases())


def test_a_change_is_coloured_only_when_it_is_sure():
    page = render_report(sample_run.summary(), [])
    assert '<span class="good">+0.0091' in page
    assert '<span class="">-0.0056' in page


def test_a_column_could_go_only_if_neither_figure_needs_it():
    evaluation = sample_run.summary().evaluation
    evaluation.importance = {"site": 0.02, "ranks": 0.0, "idle": 0.00001, "hour": 0.0}
    evaluation.auc_without = {"": 0.76, "site": 0.7, "ranks": 0.755, "idle": 0.7601, "hour": 0.76}
    config = {"data": {"columns": [{"name": "hour", "kind": "time"}]}}
    text = text_of(render_report(sample_run.summary(evaluation=evaluation, config=config), []))
    assert "site +0.0200 -0.0600" in text
    assert "does as well without idle ." in text


def test_a_diverged_model_is_reported_without_figures():
    nan = Estimate(value=math.nan, low=math.nan, high=math.nan)
    evaluation = Evaluation(
        overall=Comparison(rows=9, clicks=0, candidate=Scores(log_loss=nan, not_finite=9)),
        curves={"candidate": Curves(roc=[(math.nan, math.nan)])},
        importance={"C1": math.nan},
    )
    text = text_of(render_report(sample_run.summary(status="held", evaluation=evaluation), []))
    assert "no probability for 9 rows" in text
    assert not re.search(r"\bnan\b", text)


def test_the_config_can_be_copied_out():
    config = load_config(sets=["training.seed=7"])
    page = render_report(sample_run.summary(config=config.model_dump(mode="json")), [])
    copied = validate(yaml.safe_load(html.unescape(re.search(r"<pre>(.*)</pre>", page, re.S)[1])))
    assert copied == config


def test_a_file_name_that_is_not_utf8_does_not_stop_the_report(tmp_path):
    summary = sample_run.summary()
    summary.reasons.append(b"caf\xe9.tsv".decode(errors="surrogateescape"))
    write_report(summary, [], str(tmp_path / "report.html"))
    assert "caf\\udce9.tsv" in (tmp_path / "report.html").read_text()


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 10**9), st.floats()), max_size=4))
def test_any_training_curve_is_drawn_or_left_out(points):
    history = [HistoryPoint(split="train", step=step, values={"loss": value}) for step, value in points]
    plots = charts.training_plots(history)
    assert len(plots) == any(abs(value) < 1e12 for _, value in points)
    assert not any(re.search(r"nan|inf", plot.svg, re.I) for plot in plots)


def test_a_period_with_a_holdout_is_listed_once():
    day = sample_run.summary().days[0].model_copy(update={"name": "2026-03-01", "bad_examples": []})
    shares = [("train", 900, 85), ("eval", 100, 15)]
    days = [day.model_copy(update={"role": role, "rows": rows, "clicks": n}) for role, rows, n in shares]
    text = text_of(render_report(sample_run.summary(days=days), []))
    assert text.count("2026-03-01") == 1
    assert "2026-03-01 900 train, 100 evaluate 100 10.00%" in text
