import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs import reader
from tests.clickrank.logs.reader.logs import SHOP, read


def store(folder, columns, **options):
    pq.write_table(pa.table(columns), folder / "log", **options)
    return folder / "log"


@pytest.mark.parametrize(
    ("values", "tokens"),
    [
        (pa.array([260, None, -1]), ["260", None, "-1"]),
        (pa.array([2**64 - 1, 0, 1], pa.uint64()), ["18446744073709551615", "0", "1"]),
        (pa.array([260.0, float("nan"), 123456789012.0]), ["260", None, "123456789012"]),
        (pa.array([0.1, None, -0.0], pa.float32()), ["0.1", None, "0"]),
        (pa.array([Decimal("260.00"), None, Decimal("1.25")]), ["260", None, "1.25"]),
        (pa.array([True, False, None]), ["true", "false", None]),
        (pa.array([" a ", "", "é"], pa.large_string()), ["a", None, "é"]),
        (pa.array(["a", None, "a"]).dictionary_encode(), ["a", None, "a"]),
        (pa.array([b"a", b"", None]), ["a", None, None]),
        (pa.array([datetime.date(2024, 1, 2), None, None]), ["2024-01-02", None, None]),
        (pa.nulls(3), [None] * 3),
        (pa.array([[7], [], None]), ["7", None, None]),
    ],
)
def test_any_type_gives_the_tokens_of_a_text_file(tmp_path, values, tokens):
    path = store(tmp_path, {"Site_ID": values, "price": ["1.5", "NA", None], "click": [True, False, True]})
    result = read(path)
    assert (result.column("site_id"), result.column("price")) == (tokens, [1.5, None, None])
    assert (result.column("click"), result.warnings) == ([1, 0, 1], {})


def test_lists_and_vectors(tmp_path):
    columns = [SHOP[0], {"name": "a.b", "kind": "multi_hot"}, {"name": "v", "kind": "dense", "width": 2}]
    stored = {"click": [0, 1, 0, 1], "a.b": [[1, None, 2], None, [], [3]], "v": [[1, 2], None, [1], [3, 4]]}
    result = read(store(tmp_path, stored), columns)
    assert result.column("a.b") == [["1", "2"], [], ["3"]]
    assert str(result.column("v")) == "[[1.0, 2.0], [nan, nan], [3.0, 4.0]]"
    assert result.bad_lines == [3]


def test_row_groups_are_chunks_and_a_line_is_a_row(tmp_path):
    stored = {"click": [0, 1, 2, 1, None], "price": [1, float("inf"), 3, 4, 5], "site_id": list("abcde")}
    path = store(tmp_path, stored, row_group_size=2)
    assert len(reader.plan_chunks(str(path), DataConfig(columns=SHOP), chunk_bytes=1)) == 3
    result = read(path, chunk_bytes=1)
    assert (result.column("site_id"), result.bad_lines) == (["a", "d"], [2, 3, 5])


def test_a_type_that_cannot_serve_is_refused(tmp_path):
    path = store(tmp_path, {"click": [1], "price": [{"net": 1}], "site_id": ["a"]})
    with pytest.raises(DataError, match="'price' is stored as struct"):
        read(path)
    (parsed,) = reader.read_columns(reader.sniff(str(path), DataConfig()), DataConfig())
    assert parsed.rows.to_pylist() == [{"click": 1, "price": {"net": 1}, "site_id": "a"}]


def test_ids_that_a_float_rounded_are_counted(tmp_path):
    result = read(store(tmp_path, {"click": [1, 0], "price": [1, 2], "site_id": [1e18, 5.0]}))
    assert list(result.warnings.values()) == [1]
