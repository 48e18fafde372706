import os
from datetime import UTC, datetime, timedelta

import pytest

from clickrank.config.retraining import WindowConfig
from clickrank.errors import InputError
from clickrank.logs.periods.window import choose_window


@pytest.fixture
def window(tmp_path):
    def choose(*names, below="", **settings):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text("x")
        return choose_window(str(tmp_path / below), WindowConfig(**settings))

    return choose


def test_the_newest_day_evaluates_and_numbers_sort_as_numbers(window):
    assert list(window(*(f"day_{n}.gz" for n in range(12)), train_days=3).days) == [
        f"day_{n}" for n in range(8, 12)
    ]


@pytest.mark.parametrize("form", ["{}.tsv", "dt={}/part-0.tsv", "clicks_{}_eu.csv.gz"])
@pytest.mark.parametrize("separator", ["-", "", "/"])
def test_dates_in_files_and_folders(window, form, separator):
    names = [form.format(day.replace("-", separator)) for day in ("2026-02-28", "2026-03-01")]
    assert list(window(*names).days) == ["2026-02-28", "2026-03-01"]


def test_a_pattern_of_ones_own(window):
    names = ["y=2026/m=01/d=31/a", "y=2026/m=02/d=01/a", "y=2026/m=02/d=01/b"]
    days = window(*names, pattern=r"y=(\d+)/m=(\d+)/d=(\d+)").days
    assert {day: len(files) for day, files in days.items()} == {"2026-01-31": 1, "2026-02-01": 2}


def test_a_glob_finds_days(window):
    assert list(window("day_0.tsv", "day_1.tsv", "day_2.txt", below="day_*.tsv").days) == ["day_0", "day_1"]


def test_files_without_days_are_one_log(window):
    assert len(window("part-00000001.tsv", "part-00000002.tsv").undated) == 2


def test_one_named_file_is_one_log_whatever_its_name(window):
    assert len(window("day_3", below="day_3").undated) == 1


@pytest.mark.parametrize("as_of", ["1", "day_1"])
def test_as_of_backfills(window, as_of):
    assert list(window("day_0", "day_1", "day_2", as_of=as_of).days) == ["day_0", "day_1"]


def test_a_day_counts_once_it_has_its_marker(window):
    names = ["day_0/a", "day_0/_SUCCESS", "day_1.tsv", "day_1.tsv._SUCCESS", "day_2/a", "_SUCCESS"]
    assert list(window(*names, marker="_SUCCESS").days) == ["day_0", "day_1"]


def test_a_months_marker_completes_no_day(window):
    with pytest.raises(InputError, match="no complete day"):
        window("2026/01/01/a", "2026/01/02/a", "2026/01/_SUCCESS", marker="_SUCCESS")


def test_a_skipped_day_is_no_hole(window):
    assert list(window("day_0", "day_2", "day_3", skip=("1", "day_3")).days) == ["day_0", "day_2"]


def test_strays_are_left_out_aloud(window):
    chosen = window("day_0", "day_1", "day_2.tmp", "README")
    assert list(chosen.days) == ["day_0", "day_1"]
    assert "2 file(s)" in chosen.notes[0]


@pytest.mark.parametrize(
    ("names", "settings", "message"),
    [
        (["day_0", "day_2"], {}, "hole: day_1"),
        (["day_0", "day_9"], {}, "hole: day_2"),
        (["day_0"], {}, "no day before day_0"),
        (["day_0", "day_1"], {"as_of": "5"}, "no complete day_5"),
        (["day_0", "day_1"], {"as_of": "soon"}, "window.as_of"),
        (["log.tsv"], {"as_of": "1"}, "holds no days"),
        (["day_0", "2026-01-01"], {}, "mixes"),
        (["day_0", "day_1", "day_1.gz"], {}, "same rows twice"),
        (["2020-01-01", "2020-01-02"], {"max_age_hours": 48}, "2020-01-02, is .* hours old"),
    ],
)
def test_a_wrong_window_is_a_loud_error(window, names, settings, message):
    with pytest.raises(InputError, match=message):
        window(*names, **settings)


def test_yesterday_is_fresh(window):
    names = [f"{datetime.now(UTC) - timedelta(days=back):%Y-%m-%d}" for back in (2, 1)]
    assert list(window(*names, max_age_hours=25).days) == names


def test_a_numbered_day_is_as_old_as_its_file_unless_it_is_backfilled(window, tmp_path):
    window("day_0", "day_1", max_age_hours=1)
    os.utime(tmp_path / "day_1", (0, 0))
    with pytest.raises(InputError, match="max_age_hours"):
        window(max_age_hours=1)
    assert len(window(max_age_hours=1, as_of="1").days) == 2


DAY_FORMS = [
    "clicks_day_{d}.csv",
    "Day_{d}.csv",
    "year=2026/month=3/day={d}/part-0.parquet",
    "day=2026-03-0{d}/a.parquet",
]
DAY_FORMS += [
    "clicks_2026030{d}120000.csv",
    "clicks.2026.03.0{d}.csv",
    "data2026030{d}.csv",
    "2026-3-{d}.csv",
]
HOUR_FORMS = [
    "2026-03-0{d}T{h:02}.csv",
    "year=2026/month=3/day={d}/hour={h}/part-0.parquet",
    "2026/03/0{d}/{h:02}/a",
]
HOUR_FORMS += [
    "clicks_2026030{d}{h:02}0000.csv",
    "clicks.2026.03.0{d}.{h:02}.csv",
    "dt=2026-03-0{d}/hr={h:02}/a",
]
HOUR_FORMS += ["clicks_day_{d}_hour_{h}.csv", "Day_{d}/h{h:02}.csv"]


@pytest.mark.parametrize("form", DAY_FORMS)
def test_ordinary_names_are_days(window, form):
    days = window(*(form.format(d=day) for day in (1, 2, 3))).days
    assert [name[-1] for name in days] == ["1", "2", "3"]
    assert list(days) in (["day_1", "day_2", "day_3"], ["2026-03-01", "2026-03-02", "2026-03-03"])


@pytest.mark.parametrize("form", HOUR_FORMS)
def test_hourly_names_are_hours_or_parts_of_a_longer_period(window, form):
    hours = window(
        *(form.format(d=day, h=hour) for day in (1, 2) for hour in (0, 5, 7, 23)), period="1h"
    ).days
    assert [name[-4:] for name in hours] == [f"{day}T{hour:02}" for day in (1, 2) for hour in (0, 5, 7, 23)]
    assert [len(files) for files in window(period="6h").days.values()] == [2, 1, 1] * 2
    assert [len(files) for files in window().days.values()] == [4, 4]


@pytest.mark.parametrize(
    "name", ["03-01-2026.csv", "1.3.26.csv", "Mar_01.csv", "week_3.csv", "2026-13-45.csv", "2026-03.csv"]
)
def test_a_name_like_a_period_that_cannot_be_read_is_told_of(window, name):
    chosen = window(name, f"eu/{name}", marker="_SUCCESS")
    assert len(chosen.undated) == 2
    assert "cannot be read as one" in chosen.notes[0]
    assert "no effect from window.marker" in chosen.notes[1]


def test_random_ids_in_names_are_no_periods(window):
    names = [f"part-0000{n}-ab3c2026030{n}-4f1e-a000.c000.snappy.parquet" for n in (1, 2)]
    assert (len(window(*names).undated), window().notes) == (2, [])


def test_hours_take_markers_skips_and_as_of_and_may_be_absent(window):
    names = [f"2026-03-01T{hour:02}/{name}" for hour in (1, 2, 6, 7) for name in ("a", "_SUCCESS")]
    settings = {"period": "1h", "marker": "_SUCCESS"}

    def hours(**more):
        return [int(name[-2:]) for name in window(**settings, **more).days]

    window(*names, "2026-03-01T08/a", **settings)
    assert hours() == hours(as_of="2026-03-01") == [1, 2, 6, 7]
    assert hours(skip=("2026-03-01T06",)) == [1, 2, 7]
    assert hours(as_of="2026-03-01T04") == [1, 2]
    assert hours(label_delay="30m") == [1, 2, 6]
    with pytest.raises(InputError, match=r"2026-03-01T07, is .* hours old"):
        hours(max_age_hours=3)


def test_a_day_whose_hours_still_arrive_is_not_complete(window):
    now = datetime.now(UTC)
    names = [f"{now - timedelta(days=back):%Y-%m-%d}T{hour:02}" for back in (2, 1, 0) for hour in (0, 1)]
    assert list(window(*names).days) == [name[:10] for name in names[:4:2]]


def test_hours_need_hourly_names_or_a_time_column(window):
    with pytest.raises(InputError, match="named by day"):
        window("day_0", "day_1", period="1h")


def test_learning_from_the_newest_outlives_a_hole(window):
    chosen = window("day_0", "day_2", learn_newest=True)
    assert (list(chosen.days), "day_1 missing" in chosen.notes[0]) == (["day_0", "day_2"], True)
