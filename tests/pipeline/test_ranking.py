"""A log with all that a ranker has, from `synth` and `init` through two runs to `score` and the server."""

import asyncio
import json
from types import SimpleNamespace

import pandas as pd
import pytest

from clickrank.config import Config, load_config
from clickrank.releases.ledger import Ledger
from clickrank.runs.announcement import result_of
from clickrank_app.profile.columns import Hints
from clickrank_app.profile.starter import write_config
from clickrank_app.scoring.job import plan_job, run_job
from clickrank_app.server.export import load_export
from clickrank_app.server.json_request import decode, parse_json_request
from clickrank_app.server.service import Service
from clickrank_app.synth import write_logs
from pipeline.local import run

SCHEMA = """
columns:
  request: {kind: group}
  user: {kind: categorical, cardinality: 50, per_request: true}
  item: {kind: categorical, cardinality: 120, skew: 0.3}
  last_item: {kind: categorical, cardinality: 120}
  price: {kind: dense, min: 1, max: 50}
  history: {kind: sequence, of: item, list_length: {min: 2, max: 8}, separator: " "}
  position: {kind: position, cardinality: 5, effect: 1}
  click: {kind: label}
  buy: {kind: label, given: click, rate: 0.3}
  seconds: {kind: label, mean: 20, missing: 0.2}
planted: {new_tokens: 0}
"""
SETS = [
    "counters.enabled=false",
    "labels={sharing: mmoe, expert_mlp: [16], formula: 'click + buy * price'}",
    "features.crosses=[{columns: [user, price], hash_buckets: 500}]",
    "features.columns={item: {encoding: dynamic}, last_item: {encoding: dynamic, table: item}}",
    "model={batch_norm: true, dropout: 0.1}",
    "training.embedding_l2=0.2",
    "gate={min_group_auc: 0.55, calibration: [0.8, 1.25]}",
]
OUTPUTS = ["probability", "probability_buy", "probability_seconds", "ranking_score"]


def write_items(folder, day, items, brand):
    table = pd.DataFrame({"item": items, "brand": [f"{brand}{at % 7}" for at in range(len(items))]})
    table.assign(tags="a|b").to_csv(folder / "items" / f"2026-03-0{day}.csv", index=False)


@pytest.fixture(scope="module")
def ranker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranking")
    (folder / "schema.yaml").write_text(SCHEMA)
    write_logs(str(folder / "logs"), 12_000, days=3, period="day", profile=folder / "schema.yaml")
    hints = Hints("click", kinds={"buy": "label", "seconds": "label"})
    starter = write_config(str(folder / "logs"), str(folder / "config.yaml"), hints)
    log = pd.read_csv(folder / "logs" / "2026-03-03.csv", dtype=str)
    (folder / "items").mkdir()
    write_items(folder, 1, items := log["item"].unique()[:-5], "old")
    write_items(folder, 4, items, "new")
    columns = "[{name: brand, kind: categorical}, {name: tags, kind: multi_hot, separator: '|'}]"
    sets = [*SETS, f"data.side_tables.items={{path: {folder}/items, key: item, columns: {columns}}}"]

    def config(day, *more):
        return load_config(
            str(folder / "config.yaml"), workdir=str(folder / "work"), as_of=day, sets=[*sets, *more]
        )

    runs = [run(config(day)) for day in ("2026-03-02", "2026-03-03")]
    return SimpleNamespace(folder=folder, starter=starter, runs=runs, config=config, log=log)


@pytest.fixture(scope="module")
def scored(ranker):
    config = ranker.config(None)
    model_dir, out = Ledger(config).model_dir(Ledger(config).live()), ranker.folder / "scores.csv"
    tally = run_job(plan_job(config, model_dir, str(ranker.folder / "logs" / "2026-03-03.csv"), str(out)))
    return SimpleNamespace(model_dir=model_dir, rows=pd.read_csv(out), tally=tally)


def test_init_finds_what_synth_planted(ranker):
    columns = {column.name: column for column in ranker.starter.config.data.columns}
    assert (columns["history"].kind, columns["history"].of) == ("sequence", "item")
    assert (columns["position"].kind, columns["request"].kind) == ("position", "group")
    assert (columns["buy"].given, columns["seconds"].numeric, columns["seconds"].given) == (
        "click",
        True,
        None,
    )


def test_both_runs_release_and_each_label_has_its_figures(ranker):
    assert [(r.status, r.warm_start) for r in ranker.runs] == [("released", False), ("released", True)], [
        r.reasons for r in ranker.runs
    ]
    result = result_of(ranker.runs[-1], ranker.config(None))
    assert result["labels"]["click"] == result["metrics"]
    assert min(result["metrics"]["group_auc"], result["labels"]["buy"]["auc"]) > 0.6
    assert result["labels"]["seconds"]["r2"] > 0.05
    assert set(result["served"][0]["labels"]) == {"click", "buy", "seconds"}
    with open(result["report"]) as page:
        assert "The label seconds" in page.read()


def test_each_period_joins_the_snapshot_of_its_time(ranker):
    assert any("of the rows have a value of item that" in note for note in ranker.runs[0].notes)
    entries = [ranker.folder / "work/store/days" / key for key in ranker.runs[-1].store_keys]
    samples = [pd.read_parquet(e / "sample.parquet") for e in entries if (e / "sample.parquet").exists()]
    assert {brand[:3] for rows in samples if "brand" in rows for brand in rows["brand"].dropna()} == {"old"}


def test_score_gives_each_label_and_the_formula(ranker, scored):
    rows = scored.rows
    assert list(rows.columns) == [*OUTPUTS, "error"]
    wanted = rows.probability + rows.probability_buy * ranker.log.price.astype(float)
    assert rows.ranking_score.to_numpy() == pytest.approx(wanted.to_numpy(), rel=1e-4)
    assert set(scored.tally.by_label) == {"click", "buy", "seconds"}


def test_a_request_needs_neither_slot_nor_side_columns_and_is_ranked_by_the_formula(ranker, scored):
    rows = ranker.log[:20]
    instances = [
        {
            "user": r.user,
            "item": r.item,
            "last_item": r.last_item,
            "price": float(r.price),
            "history": r.history.split(),
        }
        for r in rows.itertuples()
    ]

    async def ask():
        service = Service(Config())
        service.swap(load_export(scored.model_dir, 2))
        body = json.dumps({"instances": instances, "top_k": 5}).encode()
        answer = await service.answer(
            service.lineup(), parse_json_request(decode(body), service.lineup(), 100)[0]
        )
        service.close()
        return answer

    answer, best = asyncio.run(ask()), scored.rows[:20].nlargest(5, "ranking_score")
    assert answer.indices.tolist() == best.index.tolist()
    for name in OUTPUTS:
        assert answer.outputs[name] == pytest.approx(best[name].to_numpy(), rel=1e-4)


def test_a_log_of_counts_gives_the_probability_of_one_impression(tmp_path):
    (tmp_path / "schema.yaml").write_text(
        "click_rate: 0.05\ncolumns:\n  ad: {kind: categorical, cardinality: 60}\n"
        "  impressions: {kind: weight, min: 1, max: 40, integer: true}\n"
        "  clicks: {kind: label, out_of: impressions}\n"
    )
    write_logs(log := str(tmp_path / "log.csv"), 6000, profile=tmp_path / "schema.yaml")
    assert write_config(log, str(tmp_path / "c.yaml"), Hints()).config.data.label.out_of == "impressions"
    config = load_config(str(tmp_path / "c.yaml"), workdir=str(tmp_path / "work"))
    assert (summary := run(config)).status == "released", summary.reasons
    run_job(plan_job(config, Ledger(config).serving.path(1), log, str(tmp_path / "out.csv")))
    assert pd.read_csv(tmp_path / "out.csv").probability.mean() == pytest.approx(0.05, abs=0.007)
