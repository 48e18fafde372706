import csv
import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clickrank.errors import InputError
from clickrank_app.scoring.output import check_target, output_schema, writing

KEYS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "-5", "007", 'a,"b"\nc']


def write(path):
    schema = output_schema(["=id"])
    with writing(str(path), schema) as add:
        add(pa.record_batch([KEYS, [0.25] * 7, [None] * 7], schema=schema))
    return path


@pytest.mark.parametrize(("name", "opener"), [("scores.csv", open), ("scores.CSV.gz", gzip.open)])
def test_formulas_stay_text_in_a_csv(tmp_path, name, opener):
    with opener(write(tmp_path / name), "rt", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=id", "probability", "error"]
    assert rows == [[key, "0.25", ""] for key in ["'" + key for key in KEYS[:4]] + KEYS[4:]]


def test_parquet_keeps_keys_as_they_are(tmp_path):
    assert pq.read_table(write(tmp_path / "scores.parquet"))["=id"].to_pylist() == KEYS


def test_a_key_gives_way_to_the_scores():
    assert output_schema(["Probability", "error"]).names == [
        "key_Probability",
        "key_error",
        "probability",
        "error",
    ]


def test_a_failure_leaves_the_old_file(tmp_path):
    before = write(tmp_path / "scores.csv").read_bytes()
    with pytest.raises(KeyboardInterrupt), writing(str(tmp_path / "scores.csv"), output_schema([])):
        raise KeyboardInterrupt
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(
    ("out", "message"),
    [("log", "among the files"), ("link", "among the files"), ("", "a folder"), ("scores.xlsx", r"\.csv")],
)
def test_targets_that_are_refused(tmp_path, out, message):
    (tmp_path / "log").touch()
    (tmp_path / "link").symlink_to("log")
    with pytest.raises(InputError, match=message):
        check_target(str(tmp_path / out), [str(tmp_path / "log")])
