"""A feed whose items are born and fade, in one file, through the real pipeline. The tests share its runs."""

import json
import weakref
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from clickrank import storage
from clickrank.config import load_config
from clickrank.logs.periods.names import start_of
from clickrank.logs.periods.parsed_log import ParsedLog
from clickrank.logs.reader import read_log
from clickrank.mapping import inline
from clickrank.releases.ledger import Ledger
from clickrank.schema.counters import NEW
from clickrank_app.backtesting import output
from clickrank_app.backtesting.replay import replay
from clickrank_app.experiments.scratch import open_scratch
from clickrank_steps.scoring import Scoring, Work
from components.platform import Platform
from pipeline.local import run
from transforms import loaded
from transforms.counting.counters import KnownCounts
from transforms.keys import keys_of
from transforms.scorer import Scorer

CONFIG = """
workdir: work
data:
  path: feed.csv
  columns:
    - {name: click, kind: label}
    - {name: time, kind: time, zone: Europe/Paris}
    - {name: request, kind: group}
    - {name: item, kind: categorical}
    - {name: hashed, kind: categorical}
    - {name: grown, kind: categorical}
window: {period: 6h, learn_newest: true}
counters: {enabled: true}
features:
  categorical: {min_count: 2}
  columns: {hashed: {encoding: hash, hash_buckets: 50}, grown: {encoding: dynamic}}
model: {embedding_dim: 4, top_mlp: [8, 1]}
"""
LAST = ["2026-03-03T06", "2026-03-03T12", "2026-03-03T18"]


def feed():
    """Half of the rows show an item of the last hours, which is clicked far more than a rare old one."""
    random = np.random.default_rng(0)
    hours = np.repeat(np.sort(random.uniform(0, 72, 6000)), 4)
    fresh = random.random(len(hours)) < 0.5
    born = np.maximum(np.floor(4 * (hours - random.exponential(2, len(hours)))), 0).astype(int)
    item = np.where(fresh, born, 1000 + random.integers(0, 600, len(hours)))
    logits = np.where(fresh, 0, -2.5) + random.normal(0, 0.5, 2000)[item]
    times = pd.Timestamp("2026-03-01") + pd.to_timedelta(hours, "h")
    clicks = (random.random(len(hours)) < 1 / (1 + np.exp(-logits))).astype(int)
    columns = {"click": clicks, "time": times.floor("s"), "request": np.arange(len(hours)) // 4}
    return pd.DataFrame(
        columns | dict.fromkeys(("item", "hashed", "grown"), np.char.add("i", item.astype(str)))
    )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("living"), feed()
    (folder / "config.yaml").write_text(CONFIG)
    config, summaries = load_config(str(folder / "config.yaml")), []
    for end in ("2026-03-03 12:00", "2026-03-03 18:00", "2026-03-04"):  # The one file grows.
        rows[rows.time < end].sample(frac=1, random_state=0).to_csv(folder / "feed.csv", index=False)
        summaries.append(run(config))
    parsed = pa.Table.from_batches(piece.rows for piece in read_log(config.data.path, config.data))
    newest = parsed.filter(parsed["time"].to_numpy() >= np.datetime64("2026-03-03T17:00")).combine_chunks()
    return SimpleNamespace(
        folder=folder,
        config=config,
        summaries=summaries,
        ledger=Ledger(config),
        newest=newest.to_batches()[0],
    )


def scorer_of(site, version):
    return Scorer.shared(site.ledger.model_dir(site.ledger.get(version)))


def test_each_period_is_scored_first_and_then_learnt_from(site):
    assert [(s.status, s.reasons, s.quarantined) for s in site.summaries] == [("released", [], {})] * 3
    assert [s.trained_through for s in site.summaries] == LAST
    assert [s.warm_start for s in site.summaries] == [False, True, True]
    [served] = site.summaries[-1].served
    assert (served.period, served.version, served.overall.rows) == (LAST[2], 2, len(site.newest))
    scores, clicks = scorer_of(site, 2).score(site.newest), site.newest["click"].to_numpy()
    assert served.overall.candidate.calibration.value == pytest.approx(scores.sum() / clicks.sum(), abs=1e-5)
    assert served.overall.candidate.auc.value > 0.75
    assert "As served" in storage.read_bytes(site.ledger.workdir.report(site.summaries[-1].run_id)).decode()


def test_no_row_trains_twice_and_none_is_lost(site):
    trained = sum(summary.rows["train"] for summary in site.summaries)
    assert trained + site.summaries[-1].rows["eval"] == 24_000
    evaluation = site.summaries[-1].evaluation
    assert evaluation.holdout.rows + evaluation.reserve.rows == evaluation.overall.rows
    assert evaluation.as_served.rows == evaluation.holdout.rows


def test_new_is_not_rare_in_any_kind_of_table(site):
    [served] = site.summaries[-1].served
    new = {piece.column: piece for piece in served.tokens if piece.value == "new"}
    assert sorted(new) == ["grown", "hashed", "item"]
    assert new["item"].clicks / new["item"].rows > 0.35
    assert new["item"].candidate.calibration.value == pytest.approx(1, abs=0.2)
    unseen = [f"unseen{n}" for n in range(20)]
    rows = pa.record_batch({"time": pa.repeat(site.newest["time"][0], 20), **dict.fromkeys(new, unseen)})
    scorer = scorer_of(site, 3)
    assert set(scorer.counts(rows)[:, -1]) == {NEW}
    assert np.ptp(scorer.score(rows)) < 1e-6  # Whichever hashed row each would have fallen on.


def test_the_gates_rows_have_the_counts_that_the_release_before_served(site):
    key = site.summaries[-1].store_keys
    [entry] = [
        path for path in site.folder.glob("work/store/transforms/*/counters") if path.parent.name in key
    ]
    newest = KnownCounts.before(start_of(LAST[2]), str(entry), site.config.counter_layout, keys_of)(
        site.newest
    )
    served = scorer_of(site, 2).counts(site.newest)
    assert newest[0, 0] == served[0, 0]
    # The run has since added an older holdout to the counters, and nothing else.
    ages = slice(7, None, 7)
    assert np.isin(newest[:, ages].round(3), served[:, ages].round(3)).mean() > 0.97
    assert (newest[:, 7] == NEW).mean() == pytest.approx((served[:, 7] == NEW).mean(), abs=0.12)


def test_a_request_holds_raw_columns_only(site):
    scorer = scorer_of(site, 3)
    assert [column.name for column in scorer.columns] == ["item", "hashed", "grown", "time"]
    rows = site.newest[:50]
    as_text = rows.set_column(
        1, "time", pa.array([f"{time.isoformat()}Z" for time in rows["time"].to_pylist()])
    )
    np.testing.assert_allclose(scorer.score(as_text), scorer.score(rows), atol=1e-6)


def test_large_exports_are_compared_one_at_a_time_with_the_same_figures(site, tmp_path, monkeypatch):
    models = {
        name: site.ledger.model_dir(site.ledger.get(at)) for name, at in (("candidate", 3), ("live", 2))
    }
    log = max(
        (ParsedLog(str(path.parent)) for path in site.folder.glob("work/store/days/*/day.json")),
        key=lambda log: log.rows,
    )
    env = replace(Platform(site.config).env("run"), map=inline)
    scoring = Scoring(site.config, env.learner.load, keys_of, models, str(tmp_path), by_novelty=("item",))
    works = [Work(piece, ("all",)) for piece in log.pieces]
    together = scoring.run(works, env)

    alive, held_beside, load = weakref.WeakSet(), [], loaded.load

    def watched(folder):
        held_beside.append(len(alive))
        alive.add(model := load(folder))
        return model

    loaded.release_shared()
    monkeypatch.setattr("transforms.scorer.load", watched)
    monkeypatch.setattr(loaded, "LARGE_BYTES", 0)
    assert scoring.run(works, env) == together
    assert held_beside == [0, 0]
    assert together["all"].overall.live.auc.value != together["all"].overall.candidate.auc.value


def test_a_backtest_agrees_with_the_real_runs_and_touches_nothing(site):
    before = storage.walk(site.config.workdir)
    with open_scratch(site.config.workdir) as scratch:
        result = replay(site.config, 2, scratch, lambda *_: None).result
    assert storage.walk(site.config.workdir) == before
    found = json.loads(json.dumps(result.as_json()))
    assert [(period["name"], period["status"]) for period in found["periods"]] == [
        (n, "released") for n in LAST[1:]
    ]
    real = [summary.served[0].as_json() for summary in site.summaries[1:]]
    for period, served in zip(found["periods"], real, strict=True):
        assert period["metrics"]["auc"] == pytest.approx(served["metrics"]["auc"], abs=0.002)
    assert found["rows"] == sum(served["rows"] for served in real)
    assert f"{found['metrics']['auc']:.4f}" in output.page(result)


def test_a_rollback_takes_counters_and_weights_back_together(site):
    counts = [scorer_of(site, version).counts(site.newest) for version in (2, 3)]
    site.ledger.rollback()
    np.testing.assert_array_equal(scorer_of(site, 4).counts(site.newest), counts[0])
    again = run(load_config(str(site.folder / "config.yaml"), sets=["gate.override=the fault was elsewhere"]))
    assert [check.name for check in again.gate if not check.passed] == ["not_rolled_back"]
    np.testing.assert_array_equal(scorer_of(site, 5).counts(site.newest), counts[1])
    np.testing.assert_allclose(
        scorer_of(site, 5).score(site.newest), scorer_of(site, 3).score(site.newest), atol=1e-6
    )
