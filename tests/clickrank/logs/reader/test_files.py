import gzip
import io

import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from clickrank import storage
from clickrank.errors import DataError
from clickrank.logs import reader
from tests.clickrank.logs.reader.logs import read
from tests.cloud.fixtures import bucket  # noqa: F401


@pytest.fixture
def logs(tmp_path):
    folder = tmp_path / "logs [é]"
    for name in [
        "day_10",
        "day_2",
        "day_2._SUCCESS",
        "_SUCCESS",
        ".hidden",
        "day_3/b.csv",
        "_temporary/a.csv",
    ]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("", ["day_2", "day_3/b.csv", "day_10"]),
        ("day_?", ["day_2", "day_3/b.csv"]),
        ("*/*.csv", ["day_3/b.csv"]),
        ("**/*.csv", ["day_3/b.csv"]),
        ("**", ["day_2", "day_3/b.csv", "day_10"]),
        (".hidden", [".hidden"]),
    ],
)
def test_files_come_in_natural_order_without_markers(logs, pattern, names):
    assert reader.find_files(str(logs / pattern)) == [str(logs / name) for name in names]


def test_a_relative_glob(logs, monkeypatch):
    monkeypatch.chdir(logs)
    assert reader.find_files("day_1*") == ["day_10"]


def test_no_file_is_an_error(logs):
    with pytest.raises(DataError, match="no log file is there"):
        reader.find_files(str(logs / "*.tsv"))


def test_logs_in_a_bucket(bucket):  # noqa: F811
    text = b"click,price,site_id\n" + b"1,2,a\n0,3,b\n" * 5
    parquet = io.BytesIO()
    pq.write_table(pyarrow.csv.read_csv(io.BytesIO(text)), parquet)
    for name, content in {"day_1": text, "day_2": gzip.compress(text), "day_10": parquet.getvalue()}.items():
        storage.write_bytes(f"gs://bucket/logs/{name}", content)
    files = reader.find_files("gs://bucket/logs/day_*")
    assert files == [f"gs://bucket/logs/day_{number}" for number in (1, 2, 10)]
    assert [read(uri, chunk_bytes=25).column("site_id") for uri in files] == [["a", "b"] * 5] * 3
