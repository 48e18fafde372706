from datetime import UTC, date, datetime

import pyarrow as pa
import pytest
from pydantic import ValidationError

from clickrank.config.data import DataConfig
from clickrank.logs.reader import parse_times
from tests.clickrank.logs.reader.logs import SHOP, read, save

NOON, MIDNIGHT = datetime(2026, 3, 1, 12), datetime(2026, 3, 1)
EPOCH = int(NOON.replace(tzinfo=UTC).timestamp())
TIMED = [*SHOP, {"name": "at", "kind": "time"}, {"name": "request", "kind": "group"}]
SPELLINGS = {
    NOON: [
        *("2026-03-01T12:00:00", "2026-03-01 12:00", "2026-03-01T12", "2026-03-01T12:00:00Z"),
        *("2026-03-01 13:00:00+01", "2026-03-01T06:30-05:30", "2026-03-01 14:00:00 +0200"),
        *("2026-03-01 12:00:00 UTC", "2026/3/1 12:00", "2026.03.01 12:00:00", "2026-03-01 12:00 PM"),
        *("20260301120000", "202603011200", "2026030112", "20260301T120000Z", "20260301120000.0"),
        *(EPOCH, EPOCH * 10**3, EPOCH * 10**6, EPOCH * 10**9, float(EPOCH), EPOCH * 1e9, f" {EPOCH} "),
        *(20260301120000, f"{EPOCH}.0", f"{EPOCH:.9e}", NOON, NOON.replace(tzinfo=UTC)),
    ],
    NOON.replace(microsecond=123_000): [
        *("2026-03-01 12:00:00.123", "2026-03-01T12:00:00.123456789Z", "2026-03-01 12:00:00,123"),
        *(EPOCH + 0.123, EPOCH * 1000 + 123, str(EPOCH * 10**9 + 123_456_789), "20260301120000123"),
    ],
    MIDNIGHT: ["2026-03-01", "2026/03/01", "20260301", 20260301, date(2026, 3, 1), "2026-03-01 12:00 am"],
    None: [
        *("", "soon", "03/04/2026", "25/04/2026", "2026-02-30", "2026-03-01 25:00", "9999-12-31", "1e999"),
        *(14102100, 0, 86_400, -EPOCH, float("inf"), True, [1], b"\xff"),
    ],
}


@pytest.mark.parametrize(("value", "time"), [(v, t) for t, values in SPELLINGS.items() for v in values])
def test_a_spelling_gives_its_instant(value, time):
    times = parse_times(pa.array([value, None]))
    assert (times.type, times.to_pylist()) == (pa.timestamp("ms"), [time, None])


def test_a_value_does_not_depend_on_its_neighbours():
    pairs = [(v, time) for time, values in SPELLINGS.items() for v in values if isinstance(v, str)]
    assert parse_times(pa.array([value for value, _ in pairs])).to_pylist() == [time for _, time in pairs]


@pytest.mark.parametrize(
    ("value", "utc"),
    [
        ("2026-03-01 13:00", NOON),
        ("2026/03/01 13:00", NOON),
        (datetime(2026, 3, 1, 13), NOON),
        ("2026-03-01T12:00Z", NOON),
        (NOON.replace(tzinfo=UTC), NOON),
        (EPOCH, NOON),
        ("2026-03-29 02:30", datetime(2026, 3, 29, 1)),
        ("2026-10-25 02:30", datetime(2026, 10, 25, 0, 30)),
    ],
)
def test_the_zone_is_for_times_that_state_no_offset(value, utc):
    assert parse_times(pa.array([value, None]), "Europe/Paris").to_pylist() == [utc, None]


@pytest.mark.parametrize(
    ("value", "format", "time"),
    [
        (14102100, "%y%m%d%H", datetime(2014, 10, 20, 22)),
        ("01/03/2026 13:00", "%d/%m/%Y %H:%M", NOON),
        ("01/Mar/2026:07:00:00 -0500", "%d/%b/%Y:%H:%M:%S %z", NOON),
        ("2026-03-01T12:00Z", "%d/%m/%Y", NOON),
        ("30/02/2026", "%d/%m/%Y", None),
        (60, "%s", datetime(1970, 1, 1, 0, 1)),
    ],
)
def test_a_format_reads_other_spellings(value, format, time):
    assert parse_times(pa.array([value, None]), "Europe/Paris", format).to_pylist() == [time, None]


def test_training_needs_a_time_and_scoring_does_not(tmp_path):
    path = save(tmp_path, "click,price,site_id,at,request\n1,2,a,2026-03-01,7\n1,2,a,,7\n1,2,a,03/04/2026,\n")
    trained = read(path, TIMED)
    assert (trained.column("at"), trained.column("request")) == ([MIDNIGHT], ["7"])
    assert trained.bad_lines == [3, 4]
    assert "the day or the month may come first (give the column a format" in trained.bad[1][1]
    assert read(path, TIMED, scoring=True).column("at") == [MIDNIGHT, None]
    bare = read(save(tmp_path, "price,site_id\n2,a\n"), TIMED, scoring=True)
    assert bare.rows == [{"price": 2, "site_id": "a", "at": None}]


def test_time_and_group_are_no_inputs():
    data = DataConfig(columns=TIMED)
    assert (data.time.name, data.group.name, len(data.inputs)) == ("at", "request", 2)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"kind": "time"}, "one of kind time; received 2"),
        ({"kind": "group"}, "one of kind group; received 2"),
        ({"kind": "time", "zone": "Paris"}, "an IANA zone"),
        ({"kind": "time", "format": "dd/mm/yyyy"}, "a strptime pattern"),
        ({"kind": "dense", "zone": "Europe/Paris"}, "only a time has a zone"),
    ],
)
def test_wrong_settings_are_refused(column, message):
    with pytest.raises(ValidationError, match=message):
        DataConfig(columns=[*TIMED, {"name": "other", **column}])
