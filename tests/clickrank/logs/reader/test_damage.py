import gzip

import pyarrow as pa
import pytest

from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs import reader
from clickrank.logs.reader.parsed import BadRow
from clickrank.logs.reader.records import MAX_LINE_BYTES
from clickrank.schema.columns import CRITEO_COLUMNS
from tests.clickrank.logs.reader.logs import SHOP, criteo_cells, joined, read, save

HEAD = "click,price,site_id\n"
ROWS = "1,2,a\n0,3,b\n"
LONG = joined(criteo_cells(2000)).encode()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "log: the file is empty"),
        ("\ufeff\n \n", "log: the file is empty"),
        (gzip.compress(b"", mtime=0), "log: the file is empty"),
        (HEAD, "log: the file has no rows"),
        ("price,site_id\n2,a\n", "log:1: no label"),
        ("Title\nclick,price,site_idd\n" + ROWS, r"log:2: no column is named 'site_id' \(is it 'site_idd'"),
        ("a,b,c\n" + ROWS, "log:1: no column is named 'click'.*clickrank init"),
        ("click,price,site_id,price\n1,2,a,3\n", "log:1: more than one column is named 'price'"),
        (HEAD + "7,1,2,a\n8,0,3,b\n", r"log:1: the header is shorter.*line 2.*data\.index_column"),
        (ROWS + HEAD + ROWS, r"log:3: this header has what look like rows above it.*data\.skip_lines: 2"),
        ("1,2,a,b,c\n", "log:1: 5 fields, expected 3"),
        (b"PK\x03\x04" + bytes(99), "zip archive"),
        ('[{"click": 1}]\n', "this is one JSON document, not JSON Lines"),
        (bytes(range(256)) + bytes(99), "not a text file"),
        (b"PAR1\x15\x00\x15", "Parquet file is truncated"),
        ((HEAD + ROWS).encode("utf-16")[:-1], "log:3: the text is cut off"),
        ("1," * 20_000 + "\n", "log:1: 20,001 fields, and the limit is 10,000"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_is_wrong_with_a_file_is_named(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        read(save(tmp_path, content))


@pytest.mark.parametrize("codec", ["gzip", "zstd"])
@pytest.mark.parametrize("kept", [20, -1000, -1])
def test_truncated_compression(tmp_path, codec, kept):
    path = save(tmp_path, pa.compress(LONG, codec, asbytes=True)[:kept])
    with pytest.raises(DataError, match=rf"log:\d+: the {codec} data is truncated"):
        read(path, CRITEO_COLUMNS)


def test_settings_settle_the_top_of_a_file(tmp_path):
    assert len(read(save(tmp_path, HEAD + "7,1,2,a\n8,0,3,b\n"), index_column=True).rows) == 2
    assert len(read(save(tmp_path, ROWS + HEAD + ROWS), skip_lines=2).rows) == 2
    assert len(read(save(tmp_path, "a,b,c\n" + ROWS), skip_lines=1, header=False).rows) == 2
    assert len(read(save(tmp_path, "1 2 a\n0  b\n"), delimiter=" ").rows) == 2


def test_bad_rows_have_their_line_place_and_text(tmp_path):
    text = (
        "Title\n" + HEAD + '1,2,"a\nb"\n\n1,2\n1,2,a,b\n0,3,c\n1,2,a\0\n1,2,a\r0,3,b\n' + ROWS * 9 + '1,2,"a'
    )
    (*parts,) = reader.read_log(str(save(tmp_path, text)), DataConfig(columns=SHOP))
    bad = pa.concat_tables(part.bad for part in parts).to_pydict()
    assert bad["line"] == [6, 7, 9, 10, 29]
    assert bad["position"][:4] == [1, 2, 4, 5]
    assert bad["text"][:3] == ["1,2", "1,2,a,b", "1,2,a?"]
    starts = ["2 fields, expected 3", "4 fields", "the row holds a NUL", "5 fields", "a quote is not closed"]
    assert all(map(str.startswith, bad["reason"], starts))
    assert sum(part.lines for part in parts) == 29


def test_stray_quotes_swallow_no_rows(tmp_path):
    text = '1\t2\t"a\n0\t3\tb\n1\t4\tc"\n0\t5\t"d"e\n'
    assert read(save(tmp_path, text)).column("site_id") == ['"a', "b", 'c"', '"d"e']
    commas = save(tmp_path, text.replace("\t", ","))
    assert (read(commas).column("site_id"), read(commas).bad_lines) == (["b", 'c"'], [1, 4])
    assert read(commas, quotes=False).column("site_id") == ['"a', "b", 'c"', '"d"e']


def test_prose_with_commas_may_span_lines(tmp_path):
    result = read(save(tmp_path, 'site_id,price,click\n"Yes, no, maybe\nso",2,1\n'))
    assert result.column("site_id") == ["Yes, no, maybe\nso"]


def test_a_damaged_first_row_is_not_taken_for_a_title(tmp_path):
    cells = criteo_cells(9)
    for first in (cells[0][-3:], ["x", *cells[0][1:]], ["1"], cells[0][20:]):
        result = read(save(tmp_path, joined([first, *cells[1:]])), CRITEO_COLUMNS)
        assert (len(result.rows), bool(result.bad_lines == [1] or result.warnings)) == (8, True)


@pytest.mark.parametrize("chunk_bytes", [100_000, 1 << 30])
def test_a_line_over_the_limit_is_refused(tmp_path, chunk_bytes):
    path = save(tmp_path, LONG + b"x" * (3 * MAX_LINE_BYTES) + b"\n" + LONG)
    with pytest.raises(DataError, match="log:2001: the line is longer than the limit of 1 MiB"):
        read(path, CRITEO_COLUMNS, chunk_bytes=chunk_bytes)


def test_a_list_over_the_limit_is_a_bad_row(tmp_path):
    columns = [SHOP[0], {"name": "tags", "kind": "multi_hot"}]
    result = read(save(tmp_path, "1\ta\n1\t" + "a," * 10_000 + "a\n"), columns)
    assert result.bad == [(2, "tags has 10001 items, and the limit is 10,000")]


def test_a_file_that_shrinks_is_noticed(tmp_path):
    path = save(tmp_path, LONG)
    chunks = reader.plan_chunks(str(path), DataConfig(), chunk_bytes=100_000)
    path.write_bytes(LONG[: LONG.index(b"\n", 150_000) + 1])
    with pytest.raises(DataError, match="shrank"):
        [list(reader.read_chunk(chunk)) for chunk in chunks]


def test_the_budget():
    first = BadRow(file="logs/day_3.tsv", line=1042, reason="38 fields, expected 40")
    reader.check_budget(DataConfig(), 99, 1, first)
    with pytest.raises(DataError) as caught:
        reader.check_budget(DataConfig(), 61, 39, first)
    assert str(caught.value) == (
        "logs/day_3.tsv:1042: 38 fields, expected 40. 39 of 100 rows are bad and the limit is 1%.\n"
        "Mend the rows, or raise data.max_bad_fraction."
    )
    with pytest.raises(DataError, match="5 of 5 rows"):
        reader.check_budget(DataConfig(max_bad_fraction=1), 0, 5, first)
