import pytest

from clickrank import reader
from clickrank.errors import DataError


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
