import json

import numpy as np
import pyarrow as pa
import pytest

from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs.periods.parsed_log import BAD_ROWS_FILE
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
    return pa.concat_tables(piece.read(["a.b"]) for piece in day.pieces)["a.b"].to_pylist()


def test_rows_keep_their_order_and_statistics_are_exact_over_many_chunks(tmp_path):
    day = store_day(write(tmp_path / "log"), tmp_path / "day", DATA, chunk_bytes=1000)
    assert len(day.pieces) > 5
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


def test_the_content_of_the_first_rows_is_that_of_a_file_with_only_those(tmp_path):
    day = store_day(log := write(tmp_path / "log"), tmp_path / "day", DATA, chunk_bytes=1000)
    lines = log.read_text().splitlines(keepends=True)
    found = []
    for name, kept in (("head", lines[:857]), ("swapped", [lines[1], lines[0], *lines[2:857]])):
        (tmp_path / name).write_text("".join(kept))
        found.append(store_day(tmp_path / name, tmp_path / f"{name}-parsed", DATA).content())
    assert found[0] == day.content(857) != found[1]
