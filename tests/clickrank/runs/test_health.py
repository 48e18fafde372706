from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from clickrank.config import Config
from clickrank.judging.results import Comparison, Estimate, Scores, Served, Verdict
from clickrank.releases.verdicts import Verdicts
from clickrank.runs import health
from tests.clickrank.releases.fake_releases import candidate, ledger_in


def around(value, margin=0.003):
    return Estimate(value=value, low=value - margin, high=value + margin)


@pytest.fixture
def alerts(tmp_path):
    def after(aucs, *, against_older=None, day="day_99", **window):
        ledger = ledger_in(tmp_path)
        ledger.push(candidate(ledger, "a").model_copy(update={"eval_day": day, "train_days": [day]}))
        verdicts = Verdicts(ledger.workdir)
        for number, auc in enumerate(aucs):
            overall = Comparison(
                rows=9000, clicks=900, candidate=Scores(auc=around(auc)), auc_change=against_older
            )
            served = Served(
                period=f"day_{number}",
                version=9,
                fresh=True,
                overall=overall,
                older_version=against_older and 4,
            )
            verdicts.add(Verdict(period=served.period, fingerprint="", trusted=True, served=served))
        return health.alerts(Config(workdir=str(tmp_path), window=window), ledger, [])

    return after


NOISE = np.random.default_rng(0).normal(0, 0.002, 60)


def test_steady_figures_raise_no_alarm(alerts):
    assert alerts(0.75 + NOISE, against_older=around(0.001)) == []


def test_a_slide_too_slow_for_any_gate_shows(alerts):
    [alert] = alerts(0.75 + NOISE - 0.0005 * np.arange(60))
    assert "in decline" in alert
    assert "clickrank backtest" in alert


def test_an_older_release_that_does_better_is_named(alerts):
    [alert] = alerts(0.75 + NOISE[:3], against_older=around(-0.01))
    assert "clickrank rollback 4" in alert


def test_data_is_stale_by_the_users_limit(alerts):
    [alert] = alerts([], day=f"{datetime.now(UTC) - timedelta(days=9):%Y-%m-%d}", max_age_hours=36)
    assert "stale" in alert


def test_a_model_is_stale_once_three_periods_have_brought_no_release(alerts, monkeypatch):
    class Later(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days=4)

    monkeypatch.setattr(health, "datetime", Later)
    [alert] = alerts([])
    assert "released 96 hours ago" in alert
