import gzip
import math

import pytest

from clickrank.config.data import DataConfig
from clickrank.config.retraining import ChecksConfig
from clickrank.judging.data_checks import Norm, Season, check_period
from clickrank.judging.figures import measure
from clickrank_app.synth import write_logs
from tests.clickrank.logs.periods.stored_days import cut_into_days, store_day


def check_day(name, day, before, data, limits):
    usual = [measure(earlier, before[:at][::-1], data) for at, earlier in enumerate(before)]
    return [
        found.check for found in check_period(name, measure(day, before[::-1], data), Norm(usual), limits)
    ]


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("days")
    write_logs(str(folder / "logs"), 3000, days=3)
    before = [store_day(folder / f"logs/day_{n}", folder / str(n)) for n in range(2)]
    return before, [line.split("\t") for line in (folder / "logs/day_2").read_text().splitlines()]


@pytest.fixture
def failures(history, tmp_path):
    def check(rows, **limits):
        (tmp_path / "log").write_text("".join("\t".join(row) + "\n" for row in rows))
        day = store_day(tmp_path / "log", tmp_path / "day")
        checks = check_day("day_2", day, history[0], DataConfig(), ChecksConfig(**limits))
        return {(check.name, check.subject): check.message for check in checks if not check.passed}

    return check


def changed(rows, field, change):
    return [[*row[:field], change(row[field]), *row[field + 1 :]] for row in rows]


def test_an_ordinary_day_passes(history, failures):
    assert failures(history[1]) == {}


@pytest.mark.parametrize("rate, passes", [(0.29, True), (0.04, False)])
def test_a_lasting_change_among_like_periods_does_not_widen_the_limit(rate, passes):
    def days(*rates):
        return [{"click_rate": (math.log(rate), 0.03)} for rate in rates]

    norm = Norm(days(0.3, 0.29, 0.3, 0.31), before=days(0.14, 0.14, 0.3, 0.3))
    [found] = check_period("day_9", days(rate)[0], norm, ChecksConfig())
    assert found.check.passed == passes


def test_a_short_day(history, failures):
    assert failures(history[1][:600], max_volume_ratio=3) == {
        (
            "max_volume_ratio",
            "day_2",
        ): "day_2: 600 rows against 3,000, a factor of 5.00; checks.max_volume_ratio is 3."
    }


def test_by_default_a_short_day_is_a_fault_and_a_long_one_is_none(history, failures):
    assert list(failures(history[1][:600])) == [("max_volume_ratio", "day_2")]
    assert ("max_volume_ratio", "day_2") not in failures(history[1] * 5)
    assert ("max_volume_ratio", "day_2") in failures(history[1] * 5, max_volume_ratio=3)


@pytest.mark.parametrize(
    ("field", "change", "expected"),
    [
        (0, lambda _: "0", ("max_click_rate_ratio", "day_2")),
        (14, lambda _: "", ("max_missing_change", "day_2, column C1")),
        (12, lambda _: "", ("max_missing_change", "day_2, column I12")),
        (14, lambda token: f"new{token}", ("max_unknown_rise", "day_2, column C1")),
        (15, lambda _: "same", ("max_drift", "day_2, column C2")),
        (5, lambda value: value and value + "000", ("max_drift", "day_2, column I5")),
    ],
)
def test_a_broken_column_is_named(history, failures, field, change, expected):
    found = failures(changed(history[1], field, change))
    assert expected in found
    assert {subject for _, subject in found} == {expected[1]}


def test_a_check_can_be_turned_off_or_spare_a_column(history, failures):
    rows = changed(history[1], 14, lambda token: f"new{token}")[:600]
    assert failures(rows, ignore=("C1",), max_volume_ratio=None) == {}


def test_the_defaults_do_not_cry_wolf_on_real_days(real_data, tmp_path):
    lines = gzip.decompress((real_data / "criteo_kaggle_137k.tsv.gz").read_bytes()).splitlines(keepends=True)
    logs = cut_into_days(lines, tmp_path / "logs")
    days = [store_day(logs / f"day_{n}", tmp_path / str(n)) for n in range(7)]
    checks = [
        c for n in range(1, 7) for c in check_day(f"day_{n}", days[n], days[:n], DataConfig(), ChecksConfig())
    ]
    assert len(checks) > 600
    assert [check.message for check in checks if not check.passed] == []


@pytest.mark.parametrize(("clicks", "failed"), [(200, []), (0, [False]), (20, [False]), (60, [True])])
def test_a_dead_label_sets_no_norm_and_cannot_last(clicks, failed):
    def day(count):
        return {"click_rate": (math.log((count + 0.5) / 2000), (count + 0.5) ** -0.5)}

    findings = check_period("day_9", day(clicks), Norm([day(0), day(0), day(0), day(210)]), ChecksConfig())
    assert [finding.may_last for finding in findings if not finding.check.passed] == failed


@pytest.mark.parametrize(("hour", "rows", "passes"), [(3, 400, True), (12, 4000, True), (12, 400, False)])
def test_an_hours_volume_is_compared_with_the_same_hour_of_other_days(hour, rows, passes):
    def usual(at):
        return {"rows": (math.log(400 if at % 24 < 6 else 4000), 0)}

    season = Season([usual(hour)] * 2, [(usual(at), usual(at)) for at in range(24)])
    [found] = check_period(
        "now", {"rows": (math.log(rows), 0)}, Norm(list(map(usual, range(48))), [season]), ChecksConfig()
    )
    assert found.check.passed == passes
