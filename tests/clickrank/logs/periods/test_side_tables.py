import pyarrow as pa
import pytest

from clickrank.config.load import validate
from clickrank.errors import DataError
from clickrank.logs.periods.names import start_of
from clickrank.logs.periods.side_tables import Join, read_snapshot
from clickrank.runs.snapshots import Snapshots
from clickrank.storage.parquet import read_table, write_table
from clickrank.storage.workdir import Workdir


def config_of(folder, path):
    columns = [
        {"name": "brand", "kind": "categorical"},
        {"name": "tags", "kind": "multi_hot", "separator": "|"},
        {"name": "size", "kind": "dense", "width": 2, "separator": "|"},
    ]
    table = {"path": str(path), "key": "item", "key_column": "id", "columns": columns}
    logged = [{"name": "click", "kind": "label"}, {"name": "item", "kind": "categorical"}]
    return validate(
        {"workdir": str(folder / "work"), "data": {"columns": logged, "side_tables": {"items": table}}}
    )


def snapshot(folder, text):
    (path := folder / "items.csv").write_text(text)
    return read_snapshot([str(path)], config_of(folder, path).data, "items")


def test_an_unmatched_or_missing_key_gets_missing_values(tmp_path):
    table = snapshot(tmp_path, "Brand;note;ID;tags;size\nacme;x;7.0;a|b;1|2\nzeta;y;8;;3|4\n")
    write_table(table, uri := f"{tmp_path}/stored")
    joined, unmatched = Join("items", "item", uri)(pa.table({"item": ["8", "9", None, "7"]}))
    assert unmatched == 1
    assert joined["brand"].to_pylist() == ["zeta", None, None, "acme"]
    assert joined["tags"].to_pylist() == [[], [], [], ["a", "b"]]
    assert str(joined["size"].to_pylist()) == "[[3.0, 4.0], [nan, nan], [nan, nan], [1.0, 2.0]]"


def test_a_repeated_key_is_an_error(tmp_path):
    with pytest.raises(DataError, match="the key id repeats: '7' has 2 rows"):
        snapshot(tmp_path, "id,brand,tags,size\n7,a,,1|2\n8,b,,1|2\n7,c,,1|2\n")


def test_a_period_gets_the_newest_snapshot_that_is_not_after_it(tmp_path):
    (folder := tmp_path / "items").mkdir()
    for day in ("02", "05"):
        (folder / f"2026-03-{day}.csv").write_text(f"id,brand,tags,size\n7,{day},,1|2\n")
    snapshots = Snapshots(config_of(tmp_path, folder))
    chosen = [snapshots.as_of(start_of(f"2026-03-0{day}"))[0] for day in (1, 2, 4, 5, 9)]
    brands = [read_table(one.uri(Workdir(f"{tmp_path}/work")))["brand"][0].as_py() for one in chosen]
    assert brands == ["02", "02", "02", "05", "05"]
    [note] = snapshots.notes(start_of("2026-03-01"), start_of("2026-03-09"), "2026-03-01")
    assert "items has no snapshot as old as 2026-03-01" in note
