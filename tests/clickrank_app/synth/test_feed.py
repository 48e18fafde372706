import datetime
import hashlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from clickrank.errors import ConfigError, InputError
from clickrank_app.synth import generator, write_logs
from tests.clickrank_app.profile.in_process import clickrank_json
from tests.clickrank_app.profile.tables import init

ROWS, DAYS = 12_000, 4


def read(files):
    return pd.concat(
        [pd.read_csv(it, dtype={"item_id": str}, parse_dates=["time"]) for it in files], ignore_index=True
    )


@pytest.fixture(scope="module")
def hours(tmp_path_factory):
    out = tmp_path_factory.mktemp("feed") / "logs"
    return clickrank_json(
        "synth", "--profile", "feed", "--rows", ROWS, "--days", DAYS, "--period", "1h", "--out", out
    )


@pytest.fixture(scope="module")
def log(hours):
    return read(hours["files"])


def test_each_hour_has_a_file_of_its_own_rows_and_the_nights_are_quiet(hours, log):
    names = [Path(it).name for it in hours["files"]]
    assert (len(names), names[5], names[-1]) == (24 * DAYS, "2026-03-01T05.csv", "2026-03-04T23.csv")
    assert set(read(hours["files"][5:6]).time.dt.strftime("%Y-%m-%dT%H")) == {"2026-03-01T05"}
    assert len(log) == hours["rows"] == ROWS * DAYS and log.time.is_monotonic_increasing
    by_hour = log.groupby(log.time.dt.hour).size()
    assert by_hour[20] / by_hour[4] == pytest.approx(12, rel=0.02)
    assert (log.click.mean(), hours["best_auc"]) == pytest.approx((0.1, 0.8), abs=0.012)


@pytest.mark.parametrize(("period", "second"), [("6h", "2026-03-01T06.csv"), ("day", "2026-03-02.csv")])
def test_the_rows_do_not_depend_on_the_period(tmp_path, log, period, second):
    files = write_logs(tmp_path, ROWS, days=2, profile="feed", period=period).files
    assert Path(files[1]).name == second and read(files).equals(log.head(2 * ROWS))


def test_a_request_has_one_time_and_one_user_and_never_comes_back(log):
    requests = log.groupby("request_id")
    assert (requests[["time", "user_id", "device"]].nunique() == 1).all(axis=None)
    assert (log.request_id != log.request_id.shift()).sum() == requests.ngroups
    assert requests.size().mean() == pytest.approx(8, rel=0.05)


def test_an_attribute_stays_with_its_owner(log):
    assert log.groupby("item_id").topic.nunique().max() == log.groupby("user_id").country.nunique().max() == 1
    assert log.topic.nunique() == 15


def test_items_are_born_and_fade(log):
    first = log.groupby("item_id").time.transform("min")
    last_day = log.time >= "2026-03-04"
    new = first >= "2026-03-04"
    assert 0.45 < new[last_day].mean() < 0.7
    # Of the day's 200 births; an item from the archive is also seen for a first time, but only once or twice.
    assert 150 < (log.item_id[new].value_counts() >= 5).sum() <= 210
    age = (log.time - first)[last_day] / pd.Timedelta(hours=8)
    by_age = log.click[last_day].groupby(np.minimum(age // 1, 2)).agg(["size", "mean"])
    assert by_age["size"][1] / by_age["size"][0] == pytest.approx(0.5, abs=0.12)
    assert by_age["mean"][0] > 1.5 * by_age["mean"][2]


def test_hours_without_a_row_have_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(generator, "BATCH_ROWS", 7)
    files = write_logs(
        tmp_path, 30, profile="feed", period="1h", files=2, start=datetime.date(2027, 1, 31)
    ).files
    assert len(read(files)) == 30 and all(len(read([it])) for it in files)
    assert files[0] == str(tmp_path / "2027-01-31T00" / "part-00000.csv")
    assert not (tmp_path / "2027-01-31T04").exists()


def test_the_profile_of_a_feed_gives_logs_with_the_same_kinds(tmp_path):
    write_logs(tmp_path / "log.csv", 5000, profile="feed")
    clickrank_json("inspect", tmp_path / "log.csv", "--out", tmp_path / "profile.json")
    write_logs(tmp_path / "again.parquet", 5000, profile=tmp_path / "profile.json")
    kinds = init(tmp_path / "log.csv").kinds
    assert (kinds["time"], kinds["request_id"]) == ("time", "group")
    assert init(tmp_path / "again.parquet").kinds == kinds
    assert pd.read_parquet(tmp_path / "again.parquet").request_id.nunique() == pytest.approx(625, rel=0.12)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("{kind: categorical, half_life_hours: 3}", "half_life_hours: needs births"),
        ("{kind: categorical, births: 9, cardinality: 5}", "cardinality: does not apply to a column with"),
        ("{kind: dense, births: 9}", "births: does not apply to a dense column"),
        ("{kind: dense, per_request: true}", "per_request: needs a column of kind group"),
        ("{kind: categorical, of: other}", "of: must name a categorical column"),
        ("{kind: categorical, of: x}", "of: must name a categorical column"),
        ("{kind: group, group_size: {min: 0, max: 3}}", "group_size: a request has 1 to"),
    ],
)
def test_a_feed_that_cannot_be_met_names_its_key(tmp_path, column, message):
    (tmp_path / "schema.yaml").write_text(f"columns: {{x: {column}, other: {{kind: dense}}}}")
    with pytest.raises(ConfigError, match=f"columns.x.{message}"):
        write_logs(tmp_path / "log", 10, profile=tmp_path / "schema.yaml")


def test_options_that_would_do_nothing_are_refused(tmp_path):
    with pytest.raises(InputError, match="choose from day, 6h, 1h"):
        write_logs(tmp_path, 10, period="2h")
    with pytest.raises(InputError, match="--start"):
        write_logs(tmp_path, 10, start=datetime.date(2026, 1, 1))


@pytest.mark.parametrize(
    ("profile", "digest"),
    [
        (None, "029609be3cda2892"),
        (Path(__file__).parents[2] / "formats/version_1/profile.json", "d42fdef21ef659b0"),
    ],
)
def test_the_first_releases_logs_are_generated_byte_for_byte(tmp_path, profile, digest):
    files = write_logs(tmp_path, 500, days=2, profile=profile).files
    assert hashlib.sha256(b"".join(Path(it).read_bytes() for it in files)).hexdigest()[:16] == digest
