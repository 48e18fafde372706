"""`join` on Beam, in this process, on a request log of a few rows."""

import dataclasses
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from clickrank.config.load import validate
from clickrank.errors import DataError, InputError
from clickrank.logs import request_log
from clickrank.logs.reader import read_log
from clickrank_app.joining.job import OUTCOMES, run_join
from clickrank_app.joining.plan import plan_join

COLUMNS = [
    {"name": "stars", "kind": "label", "threshold": 4},
    {"name": "request", "kind": "group"},
    {"name": "at", "kind": "time", "zone": "Europe/Paris"},
    {"name": "item", "kind": "categorical"},
    {"name": "place", "kind": "dense", "width": 2},
    {"name": "tags", "kind": "multi_hot", "weight_separator": ":"},
    {"name": "weight", "kind": "weight"},
    {"name": "note", "kind": "ignore"},
]
HEADER = "Request Id,item,clicked_at\n"
CLICKS = [
    "r1,a,2026-03-01T05:11:00Z",
    "r1,a,2026-03-01T05:12:00Z",  # Again.
    "r2,b,2026-03-01T07:10:00+01:00",  # In the next hour.
    "r2,a,2026-03-01T09:00:00Z",  # Late.
    "r1,cut,2026-03-01T05:11:00Z",  # Never shown.
    "r9,a,2026-03-01T05:11:00Z",
    "r3,b,2026-03-02T00:01:00Z",
]


class Site:
    def __init__(self, folder):
        self.folder, self.out = folder, folder / "out"
        self.settings = {"workdir": str(folder / "work"), "data": {"columns": COLUMNS}}
        self.settings["serving"] = {"request_log": {"path": str(folder / "requests")}}
        for request, time in {"r1": "01T05:10", "r2": "01T05:59", "r3": "02T00:00"}.items():
            self.serve(request, datetime.fromisoformat(f"2026-03-{time}Z"))

    def serve(self, request, time, ranks=(1, 0, None)):
        own = {"_request_id": request, "_time": time, "_version": 1, "_score": 0.5}
        rows = [
            own | {"_index": at, "_returned": at < 2 or not any(ranks), "_rank": ranks[at]} for at in range(3)
        ]
        table = pa.Table.from_pylist(rows, request_log.OWN_COLUMNS).append_column("item", [["a", "b", "cut"]])
        table = table.append_column("place", pa.array([[1, 2]] * 3, pa.list_(pa.float32(), 2)))
        table = table.append_column("tags", [[["x:y", "z"]] * 3]).append_column(
            "tags:weights", [[[0.5, 1]] * 3]
        )
        request_log.write_part(str(self.folder / "requests"), table, request)

    def join(self, lines=CLICKS, header=HEADER, partitions=1, **options):
        (self.folder / "clicks.csv").write_text(header + "".join(f"{line}\n" for line in lines))
        paths = str(self.folder / "clicks.csv"), str(self.out)
        plan = plan_join(validate(self.settings), *paths, **options)
        return run_join(dataclasses.replace(plan, partitions=partitions), ["--runner=FnApiRunner"])

    def rows(self, name):
        parts = read_log(str(self.out / name), validate(self.settings).data)
        return [row for parsed in parts for row in parsed.rows.to_pylist()]

    def labels(self, name="2026-03-01.parquet"):
        return {row["request"] + row["item"]: row["stars"] for row in self.rows(name)}

    def files(self):
        found = [path for path in self.folder.rglob("*") if path.is_file() and path.name != "clicks.csv"]
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in found}


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def outcomes(totals):
    return {name: totals.counts[name] for name in ("clicks", *OUTCOMES) if totals.counts[name]}


def statuses(totals):
    return [period.status for period in totals.periods]


def test_clicks_label_the_rows_that_were_shown_and_a_second_join_changes_nothing(site):
    until = datetime(2026, 3, 2, 6, tzinfo=UTC)
    first = site.join(until=until, partitions=3)
    assert outcomes(first) == {
        "clicks": 7,
        "matched": 2,
        "repeated": 1,
        "late": 1,
        "unmatched": 2,
        "waiting": 1,
    }
    assert statuses(first) == ["written", "waiting"]
    assert site.labels() == {"r1a": 1, "r1b": 0, "r2a": 0, "r2b": 1}
    row = site.rows("2026-03-01.parquet")[0]
    assert (row["at"], row["place"], row["weight"]) == (datetime(2026, 3, 1, 5, 10), [1, 2], 1)

    assert (row["tags"], row["tags:weights"]) == (["x:y", "z"], [0.5, 1])

    before, second = site.files(), site.join(until=until)
    assert (second.counts, statuses(second)) == (first.counts, ["unchanged", "waiting"])
    assert site.files() == before


def test_a_click_or_a_request_that_arrives_later_is_added_and_none_is_ever_lost(site):
    site.join()
    site.serve("r4", datetime(2026, 3, 1, 6, tzinfo=UTC))
    assert statuses(site.join(["r1,b,2026-03-01T06:00:00Z"])) == ["written", "waiting"]
    expected = {"r1a": 1, "r1b": 1, "r2a": 0, "r2b": 1, "r4a": 0, "r4b": 0}
    assert site.labels() == expected
    next(site.folder.glob("requests/*/*r1.parquet")).unlink()
    site.join()
    assert site.labels() == expected


def test_hours_with_markers_by_other_names_and_without_times(site):
    site.settings["window"] = {"marker": "_SUCCESS", "period": "1h"}
    lines, keys = ["r1,1,5", "r2,0,3"], ["rid=request_id", "slot=index"]
    site.join(lines, "rid,slot,stars\n", keys=keys)
    assert site.labels("2026-03-01T06.parquet") == {"r1a": 0, "r1b": 1, "r2a": 0, "r2b": 0}
    assert (site.out / "2026-03-02T01.parquet._SUCCESS").exists()


def test_an_old_period_is_not_read_again(site):
    site.join()
    site.serve("r5", datetime(2026, 3, 20, tzinfo=UTC))
    totals = site.join([*CLICKS, "r5,a,2026-03-20T00:01:00Z"])
    assert [period.name for period in totals.periods] == ["2026-03-20"]
    assert outcomes(totals) == {"clicks": 8, "settled": 7, "matched": 1}


@pytest.mark.parametrize(
    ("header", "line", "message"),
    [
        (HEADER, "r1,A,2026-03-01T05:11:00Z", "None of 1 clicks matches"),
        ("request_id,time\n", "r1,2026-03-01T05:11:00Z", "several rows of a request"),
        (HEADER, "r1,a,2026-03-01 00:11:00-01:00", "before their requests"),
        (HEADER, "r1,a,noon", "clicks.csv:2: clicked_at is 'noon'"),
        ("who,what\n", "r1,a", "shares no key"),
    ],
)
def test_clicks_that_would_give_wrong_labels_write_nothing(site, header, line, message):
    with pytest.raises(InputError, match=message):
        site.join([line], header, until=datetime(2026, 4, 1, tzinfo=UTC))
    assert not site.out.exists()


@pytest.mark.parametrize("name", ["2026-03-01.parquet", "2026-03-01.csv"])
def test_a_users_own_file_is_neither_replaced_nor_doubled(site, name):
    site.out.mkdir()
    (site.out / name).write_text("mine")
    with pytest.raises(InputError, match="another --out"):
        site.join()
    assert [path.read_text() for path in site.out.iterdir()] == ["mine"]


def test_a_damaged_request_file_is_named(site):
    next(site.folder.glob("requests/*/*r1.parquet")).write_bytes(b"PAR1")
    with pytest.raises(DataError, match=r"r1\.parquet is damaged"):
        site.join()


DONE = {"until": datetime(2026, 4, 1, tzinfo=UTC)}


def with_columns(site, *columns):
    site.settings["data"] = {"columns": [*COLUMNS, *columns]}


def column(site, name):
    return {row["request"] + row["item"]: row[name] for row in site.rows("2026-03-01.parquet")}


def test_without_top_k_the_user_must_say_what_was_shown(site):
    site.serve("r4", datetime(2026, 3, 1, 6, tzinfo=UTC), ranks=[None] * 3)
    with pytest.raises(DataError, match=r"(?s)1 logged requests had no top_k.*--shown PATH.*--all-shown"):
        site.join()
    assert not site.out.exists()
    site.join(all_shown=True)
    assert len(site.labels()) == 7


def test_only_shown_rows_are_written_with_their_slots_and_they_outlast_the_log_of_impressions(site):
    with_columns(site, {"name": "pos", "kind": "position"})
    site.serve("r4", datetime(2026, 3, 1, 6, tzinfo=UTC), ranks=[None] * 3)
    site.join(all_shown=True, **DONE)
    (shown := site.folder / "shown.csv").write_text("request_id,item,slot\nr1,a,7\nr4,cut,2\nr4,cut,2\n")
    totals = site.join(CLICKS[:2], shown=str(shown), **DONE)
    assert statuses(totals) == ["written", "waiting"] and totals.shown["repeated"] == 1
    assert (site.labels(), column(site, "pos")) == ({"r1a": 1, "r4cut": 0}, {"r1a": "7", "r4cut": "2"})
    assert statuses(site.join(CLICKS[:2], shown=str(shown), **DONE))[0] == "unchanged"
    shown.write_text("request_id,item,slot\nr2,b,1\n")
    site.join(CLICKS[2:3], shown=str(shown), partitions=2, **DONE)
    assert site.labels() == {"r1a": 1, "r2b": 1, "r4cut": 0} and column(site, "pos")["r1a"] == "7"


@pytest.mark.parametrize("first", [0, 1])
def test_the_position_is_the_rank_in_the_answer_counted_as_the_training_log_counts(site, first):
    with_columns(site, {"name": "pos", "kind": "position"})
    (log := site.folder / "log.csv").write_text(
        f'stars,request,at,item,place,tags,weight,pos\n1,q,2026-02-01T00:00:00,a,"1,2",x:1,1,{first}\n'
    )
    site.settings["data"]["path"] = str(log)
    site.join()
    assert [column(site, "pos")[row] for row in ("r1b", "r1a")] == [str(first), str(first + 1)]


def test_an_event_may_be_only_a_purchase_and_a_label_that_no_event_has_is_missing(site):
    with_columns(site, {"name": "buy", "kind": "label", "given": "stars"}, {"name": "like", "kind": "label"})
    site.join(["r1,a,5,", "r1,a,,1", "r1,b,5,", "r2,a,0,1"], "request_id,item,stars,buy\n", **DONE)
    assert site.labels() == {"r1a": 1, "r1b": 1, "r2a": 1, "r2b": 0}
    assert column(site, "buy") == {"r1a": 1, "r1b": 0, "r2a": 1, "r2b": 0}
    assert set(column(site, "like").values()) == {None}


def test_an_id_that_both_the_request_and_its_click_lack_is_no_mismatch(site):
    with_columns(site, {"name": "user", "kind": "categorical"})
    own = {"_request_id": "r5", "_time": datetime(2026, 3, 1, 22), "_index": 0, "_returned": True, "_rank": 0}
    rows = pa.Table.from_pylist([own], request_log.OWN_COLUMNS).append_column("item", [["a"]])
    request_log.write_part(
        str(site.folder / "requests"), rows.append_column("user", pa.nulls(1, "string")), "5"
    )
    assert outcomes(site.join(["r5,a,"], "request_id,item,user\n", **DONE)) == {"clicks": 1, "matched": 1}


def test_many_late_clicks_write_nothing_unless_the_user_allows_them(site):
    lines = [CLICKS[0]] * 11 + [CLICKS[3]] * 9
    with pytest.raises(DataError, match="9 of 20 events of 'stars' came over 60 minutes"):
        site.join(lines)
    assert not site.out.exists()
    assert outcomes(site.join(lines, max_late=0.5))["late"] == 9


def test_a_label_with_a_delay_of_its_own_may_come_that_much_later(site):
    with_columns(site, {"name": "buy", "kind": "label", "given": "stars", "delay": "3d"})
    site.settings["window"] = {"learn_newest": True}
    lines = ["r1,a,,1,2026-03-03T00:00:00Z", "r1,b,,1,2026-03-05T00:00:00Z", "r2,a,5,,2026-03-03T00:00:00Z"]
    totals = site.join(lines, "request_id,item,stars,buy,time\n", **DONE)
    assert totals.counts["late"] == 2 and column(site, "buy") == {"r1a": 1, "r1b": 0, "r2a": 0, "r2b": 0}
