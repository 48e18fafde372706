from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from clickrank.config import Config
from clickrank.judging.results import Comparison, Estimate, Scores, Served, Verdict
from clickrank.logs.periods.names import period_name
from clickrank.releases.ledger import Ledger
from clickrank.releases.verdicts import Overrule, Verdicts
from clickrank.runs import health
from clickrank.runs.summary import RunSummary
from tests.clickrank.releases.fake_releases import candidate, ledger_in


def around(value, margin=0.003):
    return Estimate(value=value, low=value - margin, high=value + margin)


@pytest.fixture
def alerts(tmp_path):
    def after(aucs, *, against_older=None, day="day_99", now=None, **window):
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
        return health.alerts(Config(workdir=str(tmp_path), window=window), ledger, [], now)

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


def test_a_model_is_stale_once_three_periods_have_brought_no_release(alerts):
    [alert] = alerts([], now=datetime.now(UTC) + timedelta(days=4))
    assert "released 96 hours ago (the limit is 72 hours)" in alert


@pytest.mark.parametrize(
    ("window", "period", "limit"),
    [
        ({"learn_newest": True}, "2026-03-01", 96),
        ({}, "2026-03-01", 120),
        ({"learn_newest": True, "period": "1h", "label_delay": "2h"}, "2026-03-01T23", 15),
    ],
)
def test_data_is_stale_by_a_limit_that_follows_from_the_period(tmp_path, window, period, limit):
    config, end = Config(workdir=str(tmp_path), window=window), datetime(2026, 3, 2, tzinfo=UTC)
    ledger = Ledger(config, clock=lambda: end + timedelta(hours=limit - 2))
    days = {"eval_day": period, "train_days": [period], "period_hours": config.window.hours}
    ledger.push(candidate(ledger, "a").model_copy(update=days))
    assert health.alerts(config, ledger, [], end + timedelta(hours=limit - 1)) == []
    [alert] = health.alerts(config, ledger, [], end + timedelta(hours=limit + 1))
    assert f"its data ends with {period}" in alert


@pytest.mark.parametrize(
    ("period", "statuses", "alerted"),
    [
        ("day", ["released", "waiting", "waiting"], False),
        ("day", ["waiting", "held", "waiting"], True),
        ("day", ["waiting"] * 3 + ["released"], False),
        ("1h", ["waiting"] * 11, False),
        ("1h", ["waiting"] * 12, True),
        ("1h", ["held", "waiting", "failed", "held"], True),
    ],
)
def test_runs_that_wait_count_as_runs_without_a_release(tmp_path, period, statuses, alerted):
    config = Config(workdir=str(tmp_path), window={"period": period})
    runs = [
        RunSummary(run_id="r", started=datetime.now(UTC), status=status, fingerprints={"data": str(at)})
        for at, status in enumerate(statuses)
    ]
    assert len(health.alerts(config, Ledger(config), runs)) == alerted
    assert health.alerts(config, Ledger(config), runs[-1:] * 15) == []


def fade_alerts(folder, rates, rows, hours=24, seed=0):
    """For each period in turn, whether there is an alert once its verdict is in."""
    config = Config(workdir=str(folder), window={"period": "day" if hours == 24 else f"{hours}h"})
    ledger, random = Ledger(config), np.random.default_rng(seed)
    ledger.push(candidate(ledger, "a").model_copy(update={"eval_day": "day_0", "train_days": ["day_0"]}))
    verdicts, found = Verdicts(ledger.workdir), []
    for at, rate in enumerate(np.repeat(rates, 24 // hours)):
        clicks = random.binomial(rows, rate * (1 + 0.4 * np.sin(at * hours * np.pi / 12))) + 0.5
        figures = {"click_rate": (np.log(clicks / rows), clicks**-0.5)}
        verdicts.add(
            Verdict(period=period_name(at * hours, hours), fingerprint="", trusted=True, figures=figures)
        )
        found += [health.alerts(config, ledger, [])] if (at + 1) * hours % 24 == 0 else []
    return found, lambda: health.alerts(config, ledger, []), verdicts


@pytest.mark.parametrize(("loss", "hours", "within"), [(0.1, 24, 5), (0.03, 24, 14), (0.1, 6, 5)])
def test_a_fading_label_raises_an_alert_until_the_fall_is_accepted(tmp_path, loss, hours, within):
    rates = [0.12] * 8 + [0.12 * (1 - loss) ** day for day in range(1, within + 1)]
    found, again, verdicts = fade_alerts(tmp_path, rates, 8000 * hours // 24, hours)
    assert not any(found[:9]) and "label is fading" in found[-1][0]
    last = found[-1][0].partition("clickrank accept ")[2].split()[0]
    verdicts.add(Overrule(period=last, fingerprint="", trusted=True, reason="a new layout"))
    assert again() == []


@pytest.mark.parametrize(("rate", "rows"), [(0.12, 8000), (0.003, 4000)])
def test_weekends_and_noise_are_no_fade(tmp_path, rate, rows):
    rates = [rate * (0.72 if day % 7 >= 5 else 1) for day in range(40)]
    assert not any(fade_alerts(tmp_path, rates, rows)[0])
