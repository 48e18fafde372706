import numpy as np
import pytest

from clickrank.config.load import load_config
from tests.clickrank_app.profile.tables import ads, feed, init, save

rng = np.random.default_rng(0)
FEED = feed(rng)


def in_files(table, folder, names):
    for name, rows in table.groupby(names):
        save(rows, folder / "logs" / f"{name}.csv")
    return folder / "logs"


def follows(config):
    return config.window.period, config.window.learn_newest, config.counters.enabled


@pytest.mark.parametrize(
    ("period", "floor", "name"),
    [
        ("day", "D", "%Y-%m-%d"),
        ("day", "D", "clicks_%Y%m%d120000"),
        ("day", "D", "day_%-d"),
        ("6h", "6h", "%Y-%m-%dT%H"),
        ("1h", "h", "%Y/%m/%d/%H/part-0"),
    ],
)
@pytest.mark.parametrize("only_the_first", [False, True])
def test_named_periods_switch_on_all_that_they_need(tmp_path, period, floor, name, only_the_first):
    table = feed(rng, days=2, requests=2000 if only_the_first else 300)
    names = table.when.dt.floor(floor).dt.strftime(name)
    table = table[names == names[0]] if only_the_first else table
    found = init(in_files(table, tmp_path, names))
    assert follows(found.config) == (period, True, True)
    assert (found.kinds["when"], found.config.data.time.zone, found.warning_on("when")) == (
        "time",
        "UTC",
        None,
    )
    assert ("For hourly runs" in found.text) == (period == "day")


def test_one_file_of_several_days_has_periods_too(tmp_path):
    config = init(save(FEED, tmp_path / "log.parquet")).config
    assert follows(config) == ("day", True, True) and config.checks == load_config().checks
    assert config.counters.columns == ("user_id", "item_id")
    assert config.counters.pairs == (("user_id", "topic"),)
    assert config.live_layout.counters[-1] == ("user_id", "item_id")
    assert config.live_layout.history.column.of == "item_id"


def test_times_without_minutes_get_no_live_counts(tmp_path):
    counters = init(save(FEED.assign(when=FEED.when.dt.floor("h")), tmp_path / "log.parquet")).config.counters
    assert (counters.enabled, counters.live) == (True, False)


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (ads(rng), ()),
        (feed(rng, days=1, requests=1500), ()),
        (feed(rng, days=200, requests=10), ()),
        (FEED, ("--set", "window.learn_newest=false")),
    ],
    ids=["no time", "one day", "thin days", "told"],
)
def test_a_log_without_periods_gets_none_of_it(tmp_path, table, options):
    config, default = init(save(table, tmp_path / "log.csv"), *options).config, load_config()
    assert (config.window, config.counters) == (default.window, default.counters)


def test_ids_are_counted_and_copies_or_columns_with_few_values_never(tmp_path):
    flags = {f"flag_{n}": rng.choice(["a", "b", "c"], len(FEED)) for n in range(10)}
    table = FEED.assign(
        **flags, title=[f"t{n}" for n in FEED.item_id], shop=[f"s{n}" for n in rng.choice(99, len(FEED))]
    )
    counters = init(save(table.assign(same="x"), tmp_path / "log.csv")).config.counters
    assert counters.columns == ("user_id", "item_id", "shop")
    assert len(counters.pairs) == 3 and counters.pairs[0] == ("user_id", "topic")


def test_the_user_is_whoever_stays_the_same_in_a_request(tmp_path):
    table = FEED.assign(user_id=[f"u{n}" for n in FEED.user_id]).rename(columns={"user_id": "who"})
    assert init(save(table, tmp_path / "log.csv")).config.counters.pairs == (("who", "topic"),)


def test_a_log_of_numbers_alone_has_nothing_to_count(tmp_path):
    table = ads(rng).drop(columns="ad")
    assert follows(init(in_files(table, tmp_path, "day_" + (table.index % 2).astype(str))).config) == (
        "day",
        True,
        False,
    )
