"""Columns and files as their owners keep them."""

import uuid
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from clickrank.errors import DataError
from clickrank.logs import reader
from tests.clickrank_app.profile.tables import ads, feed, init, save

rng = np.random.default_rng(0)
FEED, ADS = feed(rng, requests=150), ads(rng, 2000)


def rows_of(found):
    config = found.config
    return pa.Table.from_batches(parsed.rows for parsed in reader.read_log(config.data.path, config.data))


def test_a_score_a_propensity_and_a_sampling_rate_are_no_inputs(tmp_path):
    log = ADS.assign(
        old_score=rng.random(len(ADS)),
        propensity=rng.random(len(ADS)),
        sample_rate=np.where(ADS.click, 1, 0.2),
        sample_weight=np.where(np.arange(len(ADS)) < 3, -1, 2.0),
    )
    found = init(save(log, tmp_path / "log.csv"))
    assert [*found.kinds.values()][3:] == ["baseline", "propensity", "sampling_rate", "weight"]
    assert "Bad rows left out: 3" in found.warnings[0]
    task = found.config.task
    values, weights, _ = task.outcome(rows_of(found), task.label)
    assert weights == pytest.approx(np.where(values, 2, 10))


def test_one_rate_in_the_config_weighs_the_rows_without_a_click(tmp_path):
    found = init(save(ADS, tmp_path / "log.csv"), "--set", "data.columns.click.negative_sampling_rate=0.25")
    task = found.config.task
    assert task.outcome(rows_of(found), task.label).weights == pytest.approx(np.where(ADS.click, 1, 4))


def test_a_later_file_may_lack_the_baseline(tmp_path):
    save(ADS.assign(prod_score=rng.random(len(ADS))), tmp_path / "logs/a.csv")
    save(ADS, tmp_path / "logs/b.csv")
    assert rows_of(init(tmp_path / "logs"))["prod_score"].null_count == len(ADS)


@pytest.mark.parametrize("pad", ["0", "<PAD>"])
def test_padding_is_no_item_of_a_history(tmp_path, pad):
    seen = [[str(item) for item in rng.integers(1, 120, rng.integers(1, 6))] for _ in FEED.index]
    log = FEED.assign(history=["|".join([pad] * (12 - len(items)) + items) for items in seen])
    found = init(save(log, tmp_path / "log.csv"))
    assert (found.kinds["history"], rows_of(found)["history"].to_pylist()) == ("sequence", seen)


@pytest.mark.parametrize(
    "spelt",
    [
        FEED.when.dt.strftime("%d %b %Y %H:%M:%S"),
        FEED.when.dt.strftime("%A, %B %d, %Y %I:%M:%S %p"),
        FEED.when.dt.strftime("%d-%b-%y %H:%M:%S"),
        FEED.when.dt.strftime("%d/%b/%Y:%H:%M:%S +0000"),
        (FEED.when - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1),
    ],
    ids=lambda spelt: str(spelt[0]),
)
def test_month_names_and_serial_dates_are_times(tmp_path, spelt):
    found = init(save(FEED.drop(columns="when").assign(time=spelt), tmp_path / "log.csv"))
    assert rows_of(found)["time"].to_pylist() == FEED.when.tolist()


def test_rows_dated_in_the_future_leave_the_periods_alone(tmp_path):
    log = FEED.assign(when=FEED.when.mask(FEED.index % 30 < 3, FEED.when + pd.DateOffset(years=70)))
    found = init(save(log, tmp_path / "log.csv"))
    assert found.config.window.learn_newest and "in the future" in found.warning_on("when")


def test_a_duration_is_seconds_and_raw_bytes_are_an_id(tmp_path):
    ids = [uuid.uuid5(uuid.NAMESPACE_OID, ad) for ad in ADS.ad]
    waits = rng.integers(0, 10**7, len(ADS))
    log = ADS.assign(ad=[it.bytes for it in ids], wait=pd.to_timedelta(waits, "ms"))
    rows = rows_of(init(save(log, tmp_path / "log.parquet")))
    assert rows["ad"].to_pylist() == [*map(str, ids)]
    assert rows["wait"].to_numpy() == pytest.approx(waits / 1000)


def test_a_flag_that_only_rows_without_a_click_raise_is_an_outcome(tmp_path):
    log = ADS.assign(closed=(1 - ADS.click) * (rng.random(len(ADS)) < 0.1))
    assert init(save(log, tmp_path / "log.csv")).kinds["closed"] == "ignore"


@pytest.mark.parametrize("marks", [",", ",.", ", ", ".,"])
def test_decimal_commas_and_grouped_thousands_need_no_setting(tmp_path, marks):
    prices = ADS.price * 33.3
    spelt = prices.map("{:,.2f}".format).str.translate({ord("."): marks[0], ord(","): marks[1:]})
    ADS.assign(price=spelt).to_csv(tmp_path / "log.csv", sep=";", index=False)
    assert rows_of(init(tmp_path / "log.csv"))["price"].to_numpy() == pytest.approx(prices, abs=0.01)


def test_a_zip_of_one_table_is_read_and_one_of_two_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "log.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/log.csv", ADS.to_csv(index=False))
        archive.writestr("__MACOSX/export/._log.csv", "")
    assert rows_of(init(tmp_path / "log.zip"))["ad"].to_pylist() == ADS.ad.tolist()
    with zipfile.ZipFile(tmp_path / "log.zip", "a") as archive:
        archive.writestr("more.csv", ADS.to_csv(index=False))
    with pytest.raises(DataError, match="zip archive of 2 files"):
        init(tmp_path / "log.zip")


@pytest.mark.parametrize(("days", "delay"), [(0, None), (1, "2d"), (3, "3d")])
def test_a_label_that_falls_off_towards_the_newest_days_gets_a_delay(tmp_path, days, delay):
    log = feed(rng := np.random.default_rng(1), days=7, requests=1500)
    arrival = log.when + pd.to_timedelta(rng.uniform(0, days, len(log)), "D")
    log["buy"] = log.click * (rng.random(len(log)) < 0.4) * (arrival <= log.when.max())
    found = init(save(log, tmp_path / "log.parquet"), "--label", "click", "--label", "buy")
    assert (found.column("click").delay, found.column("buy").delay) == (None, delay)
