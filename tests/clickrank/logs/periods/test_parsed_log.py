import json

import numpy as np
import pyarrow as pa
import pytest

from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs.periods.parsed_log import BAD_ROWS_FILE, ParsedLog
from clickrank.storage.parquet import read_table
from tests.clickrank.logs.periods.stored_days import store_day

COLUMNS = [
    {"name": "y", "kind": "label"},
    {"name": "a.b", "kind": "dense"},
    {"name": "t", "kind": "categorical"},
]
DATA = DataConfig(columns=COLUMNS)


def write(path, bad=()):
    path.write_text(
        "".join("oops\t1\tx\n" if n + 1 in bad else f"{n % 2}\t{n or ''}\tt{n % 7}\n" for n in range(1000))
    )
    return path


def numbers(day):
    return pa.concat_tables(read_table(uri, ["a.b"]) for uri in day.files)["a.b"].to_pylist()


def test_rows_keep_their_order_and_statistics_are_exact_over_many_chunks(tmp_path):
    day = store_day(write(tmp_path / "log"), tmp_path / "day", DATA, chunk_bytes=1000)
    assert len(day.files) > 5
    assert numbers(day) == [None, *range(1, 1000)]
    found = day.statistics["a.b"]
    assert (found.present, found.minimum, found.maximum, found.total) == (999, 1, 999, np.arange(1000).sum())
    assert len(day.sample) == 1000


def test_bad_rows_are_set_aside_under_their_lines_in_the_file(tmp_path):
    log = write(tmp_path / "log", bad=(3, 640, 1000))
    day = store_day(log, tmp_path / "day", DATA, chunk_bytes=1000)
    aside = [json.loads(line) for line in (tmp_path / "day" / BAD_ROWS_FILE).read_text().splitlines()]
    assert [(row["file"], row["line"]) for row in aside] == [(str(log), line) for line in (3, 640, 1000)]
    assert all("oops" in row["reason"] for row in aside)
    assert (day.rows, day.manifest.bad_rows) == (997, 3)


def test_too_many_bad_rows_are_an_error(tmp_path):
    with pytest.raises(DataError, match=r"(?s)log:700.*max_bad_fraction"):
        store_day(write(tmp_path / "log", bad=range(700, 720)), tmp_path / "day", DATA, chunk_bytes=1000)


def test_a_cut_takes_exactly_its_rows(tmp_path):
    day = store_day(write(tmp_path / "log"), tmp_path / "day", DATA, chunk_bytes=1000)
    piece = ParsedLog(str(tmp_path / "piece"))
    day.cut(150, 857, piece)
    assert numbers(piece) == list(range(150, 857))
    assert (piece.statistics["a.b"].minimum, piece.statistics["a.b"].maximum) == (150, 856)
