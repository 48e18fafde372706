import numpy as np
import pandas as pd
import pytest

from clickrank.errors import DataError
from clickrank.logs import reader
from clickrank_app.profile import row_sample
from tests.clickrank_app.profile.in_process import clickrank, clickrank_json
from tests.clickrank_app.profile.tables import ads, feed, init, save

rng = np.random.default_rng(0)
FEED = feed(rng)
SECONDS = FEED.when.astype("int64") // 10**9


def first_time(config):
    return next(iter(reader.read_log(config.data.path, config.data))).rows[config.data.time.name][0].as_py()


def by_day(table, folder, days):
    for day, rows in table.groupby(days):
        save(rows, folder / "logs" / f"{day}.csv")
    return folder / "logs"


SPELLINGS = {
    "iso.csv": FEED.when,
    "utc.csv": FEED.when.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
    "seconds.csv": SECONDS,
    "fractions.csv": SECONDS + 0.0,
    "milliseconds.csv": SECONDS * 1000,
    "microseconds.parquet": SECONDS * 10**6,
    "timestamps.parquet": FEED.when,
    "zoned.parquet": FEED.when.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
    "day_first.csv": FEED.when.dt.strftime("%d/%m/%Y %H:%M:%S"),
    "month_first.csv": FEED.when.dt.strftime("%m/%d/%Y %I:%M:%S %p"),
}


@pytest.mark.parametrize("file", SPELLINGS)
def test_the_time_and_the_request_are_found_by_their_values(tmp_path, file):
    found = init(save(FEED.assign(when=SPELLINGS[file]), tmp_path / file))
    assert (found.kinds["when"], found.kinds["call"], found.kinds["user_id"]) == (
        "time",
        "group",
        "categorical",
    )
    assert first_time(found.config) == FEED.when[0]
    assert "zone: " in found.text and not found.warnings


def test_a_shuffled_log_still_shows_both(tmp_path):
    table = FEED.assign(when=SECONDS).sample(frac=1, random_state=0)
    found = init(save(table, tmp_path / "log.csv"))
    assert (found.kinds["when"], found.kinds["call"]) == ("time", "group")


@pytest.mark.parametrize("owner", ["item_id", "user_id"])
def test_the_time_of_an_item_or_a_user_is_not_the_rows(tmp_path, owner):
    theirs = pd.Timestamp("2026-03-01") + pd.to_timedelta(FEED[owner] * 997, "s")
    table = FEED.assign(stamp=theirs, when=FEED.when.dt.floor("h"))
    assert init(save(table, tmp_path / "log.csv")).config.data.time.name == "when"
    assert init(save(table.drop(columns="when"), tmp_path / "log.csv")).config.data.time is None


def test_ids_of_the_size_of_epoch_seconds_are_no_time(tmp_path):
    table = ads(rng).assign(
        a=1_700_000_000 + rng.integers(0, 150, 4000) * 977, b=rng.integers(10**9, 2 * 10**9, 4000)
    )
    assert (
        init(save(table.assign(c=1_700_000_000 + np.arange(4000)), tmp_path / "log.csv")).config.data.time
        is None
    )


@pytest.mark.parametrize(
    ("hours", "zone"), [(0, "UTC"), (8, "Etc/GMT-8"), (-5, "Etc/GMT+5"), (5.5, "Asia/Kolkata")]
)
def test_the_zone_follows_from_where_the_days_begin(tmp_path, hours, zone):
    days = (FEED.when + pd.Timedelta(hours=hours)).dt.date
    table = FEED.assign(when=SECONDS, date=[int(f"{day:%Y%m%d}") for day in days])
    for log in (save(table, tmp_path / "log.csv"), by_day(table.drop(columns="date"), tmp_path, days)):
        found = init(log)
        assert (found.config.data.time.name, found.config.data.time.zone) == ("when", zone)
        assert found.kinds.get("date", "ignore") == "ignore"


def test_a_wall_clock_that_is_shifted_against_the_files_is_pointed_out(tmp_path):
    found = init(by_day(FEED, tmp_path, (FEED.when + pd.Timedelta(hours=8)).dt.date))
    assert found.config.data.time.zone == "UTC" and "begin at 16:00" in found.warning_on("when")


def test_packed_hours_are_the_time_only_of_a_log_that_they_cut(tmp_path):
    table = FEED.drop(columns="when").assign(hour=FEED.when.dt.strftime("%y%m%d%H"))
    found = init(save(table, tmp_path / "log.csv"))
    assert (found.config.data.time.format, found.config.checks.ignore) == ("%y%m%d%H", ())
    assert first_time(found.config) == FEED.when[0].floor("h")
    assert init(save(table.head(1000), tmp_path / "log.csv")).kinds["hour"] == "categorical"


def test_a_date_that_repeats_the_files_name_is_no_feature(tmp_path):
    table = FEED.drop(columns="when").assign(dt=FEED.when.dt.date)
    assert init(by_day(table, tmp_path, table.dt)).kinds["dt"] == "ignore"


def test_a_time_that_many_rows_lack_is_not_used(tmp_path):
    found = init(save(FEED.assign(when=FEED.when.where(FEED.index % 20 > 0)), tmp_path / "log.csv"))
    assert found.kinds["when"] == "key" and "5.0% of its values" in found.warning_on("when")


def test_a_time_that_is_named_gets_its_format_or_a_clear_refusal(tmp_path):
    log = save(FEED.assign(last_seen=SPELLINGS["day_first.csv"]), tmp_path / "log.csv")
    found = init(log, "--kind", "last_seen=time")
    assert (found.config.data.time.format, found.kinds["when"]) == ("%d/%m/%Y %H:%M:%S", "key")
    with pytest.raises(DataError, match="'topic' holds 't"):
        init(log, "--kind", "topic=time")


def test_a_user_is_no_request_however_the_rows_are_sorted(tmp_path):
    table = FEED.drop(columns="call").assign(who=[f"u{n}" for n in FEED.user_id]).drop(columns="user_id")
    days = FEED.when.dt.date
    logs = [
        save(table.sort_values("who"), tmp_path / "sorted.csv"),
        save(table.drop(columns="when"), tmp_path / "untimed.csv"),
        by_day(table.drop(columns="when").sort_values("who"), tmp_path, days),
    ]
    assert [init(log).kinds["who"] for log in logs] == ["categorical"] * 3


def test_a_user_who_comes_back_only_after_the_first_rows_is_no_request(tmp_path, monkeypatch):
    monkeypatch.setattr(row_sample, "MAX_ROWS", 2000)
    table = FEED.assign(call=[f"c{n}" for n in FEED.index // 3 % 1200])
    for part, start in enumerate(range(0, len(table), 1200)):
        save(table[start : start + 1200], tmp_path / "logs" / f"part-{part}.csv")
    assert init(tmp_path / "logs").kinds["call"] == "categorical"


def test_a_session_is_no_feature_of_a_log_with_periods(tmp_path):
    table = FEED.assign(session_id=FEED.user_id + 1000 * FEED.when.dt.day)
    kinds = init(by_day(table, tmp_path, FEED.when.dt.date)).kinds
    assert (kinds["session_id"], kinds["call"]) == ("key", "group")


def test_requests_may_be_numbered_anew_each_day(tmp_path):
    days = FEED.when.dt.date
    table = FEED.drop(columns=["when", "call"]).assign(impression_id=FEED.groupby(days).cumcount() // 3)
    assert init(by_day(table, tmp_path, days)).kinds["impression_id"] == "group"


def test_inspect_agrees_with_init_and_reads_its_config(tmp_path):
    log = save(FEED, tmp_path / "log.csv")
    assert "when is time" in clickrank("init", log, "--out", tmp_path / "config.yaml").stderr
    guessed = clickrank_json("inspect", log)
    assert (guessed["columns"]["when"]["kind"], guessed["columns"]["call"]["cardinality"]) == ("time", 1600)
    assert clickrank_json("inspect", "--config", tmp_path / "config.yaml") == guessed


def test_a_few_rows_without_a_time_are_pointed_out(tmp_path):
    found = init(save(FEED.assign(when=SECONDS.where(FEED.index % 200 > 0, 0)), tmp_path / "log.csv"))
    assert found.kinds["when"] == "time" and "0.50% of the rows" in found.warning_on("when")


def test_two_rows_years_apart_are_no_periods(tmp_path):
    (tmp_path / "log.csv").write_text("click,ts,site\n1,1772000000,a\n0,1972000001,b\n")
    found = init(tmp_path / "log.csv")
    assert (found.kinds["ts"], found.config.window.learn_newest) == ("time", False)


@pytest.mark.parametrize(
    ("file", "zone"), [("a.parquet", "America/Vancouver"), ("a.csv", "America/Los_Angeles")]
)
def test_a_zone_with_summer_time_is_kept_across_the_clock_change(tmp_path, file, zone):
    around_the_change = FEED.when - FEED.when.mean() + pd.Timestamp("2026-03-08 10:00")
    log = FEED.assign(when=around_the_change.dt.floor("s").dt.tz_localize("UTC").dt.tz_convert(zone))
    assert init(save(log, tmp_path / file)).config.data.time.zone == zone
