"""Purchases that arrive up to two days late, in an export that rewrites the last days."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from clickrank.errors import ConfigError
from tests.clickrank_steps.shop import START, config_of, day, deliver
from tests.simulation.quick import QuickLearner, quick_run

BUY = {"name": "buy", "kind": "label", "given": "click", "delay": "2d"}


def as_exported(number, today):
    rows, rng = day(number), np.random.default_rng([1, number])
    bought = rows.click * (rng.random(len(rows)) < 0.4)
    arrival = rows.time + pd.to_timedelta(rng.uniform(0, 2, len(rows)), "D")
    return rows.assign(buy=bought * (arrival < START + pd.Timedelta(days=today + 1)))


@pytest.fixture
def taught(monkeypatch):
    """By label: how often each request's rows have reached training with a weight, and the labels' sum."""
    times, positives, encode = {"click": Counter(), "buy": Counter()}, Counter(), QuickLearner.encode

    def recording(self, folder, piece, shards, config, *rest):
        encode(self, folder, piece, shards, config, *rest)
        outcomes = np.concatenate([np.load(shard.uri)["outcomes"] for shard in shards], axis=-1)
        for name, (values, weights) in zip(times, outcomes, strict=True):
            times[name].update(set(piece.read()["request"].filter(weights > 0).to_pylist()))
            positives[name] += values @ weights

    monkeypatch.setattr(QuickLearner, "encode", recording)
    return times, positives


@pytest.mark.parametrize("one_file", [False, True])
def test_clicks_are_learnt_at_once_and_purchases_once_they_are_in(tmp_path, taught, one_file):
    config, (times, positives) = config_of(tmp_path, BUY), taught
    for today in range(3, 8):
        days = [as_exported(number, today) for number in range(today + 1)]
        if one_file:
            (tmp_path / "logs").mkdir(exist_ok=True)
            pd.concat(days).to_csv(tmp_path / "logs/all.csv", index=False)
        for number, rows in enumerate(() if one_file else days):
            deliver(tmp_path, number, rows)
        summary = quick_run(config)
        assert (summary.status, summary.warm_start, summary.quarantined) == ("released", today > 3, {})
        assert summary.trained_through == str(days[-1].time[0].date())
        newest = [max(int(request[1]) for request in times[label]) for label in ("click", "buy")]
        assert newest == [today, today - 2]
        mature = [it for it in summary.days if it.name < str(days[-2].time[0].date())]
        judged = sum(it.rows for it in mature if it.role in ("eval", "reserve"))
        assert summary.evaluation.labels["buy"].overall.rows == judged > 0
    assert {*times["click"].values(), *times["buy"].values()} == {1}
    complete = pd.concat([as_exported(number, 99) for number in range(6)])
    assert 4 * len(times["buy"]) + judged == len(complete)
    assert positives["buy"] == complete.buy[complete.request.isin(times["buy"])].sum()


def test_an_export_that_only_adds_purchases_changes_nothing(tmp_path):
    config = config_of(tmp_path, BUY)
    for today, status in ((3, "released"), (4, "unchanged")):
        for number in range(4):
            deliver(tmp_path, number, as_exported(number, today))
        assert quick_run(config).status == status


def test_the_first_labels_delay_holds_its_rows_back(tmp_path):
    assert config_of(tmp_path, sets=["data.columns.click.delay=30m"]).window.label_delay_seconds == 1800


@pytest.mark.parametrize(("delay", "message"), [("6d", "train_days.* at least 8"), ("3", "with its unit")])
def test_a_delay_that_cannot_work_is_refused(tmp_path, delay, message):
    with pytest.raises(ConfigError, match=message):
        config_of(tmp_path, BUY | {"delay": delay})
