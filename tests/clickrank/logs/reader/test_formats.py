import bz2
import gzip
import json
import lzma
import pickle
import random
import tarfile
import zlib

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs import reader
from clickrank.schema.columns import CRITEO_COLUMNS
from tests.clickrank.logs.reader import fuzz
from tests.clickrank.logs.reader.logs import SHOP, criteo_cells, criteo_rows, joined, read, save

ROWS = [{"click": at % 2, "price": at / 2, "site_id": f"é{at % 3}"} for at in range(40)]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
CSV = joined(criteo_cells(50), ",").encode()


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        "\ufeff" + LINES.replace("\n", "\r\n\r\n").rstrip(),
        LINES.encode("utf-16"),
        gzip.compress(LINES.encode()),
    ],
    ids=["plain", "windows", "utf-16", "gzip"],
)
def test_json_lines(tmp_path, content):
    result = read(save(tmp_path, content), chunk_bytes=500)
    assert (result.rows, result.bad) == (ROWS, [])


def test_json_lines_as_services_log_them(tmp_path):
    lines = [
        '{"click": true, "site_id": 7, "user": {"age": 30}, "tags": ["a", 1]}',
        '{"site_id": "x", "click": 0, "price": NaN, "user": null}',
        '{"click": 1, "site_id": ',
        "[1]",
        '{"click": 1, "site_id": 18446744073709551617, "price": "2.5", "user": {}, "tags": []}',
    ]
    more = [{"name": "user.age", "kind": "dense"}, {"name": "tags", "kind": "multi_hot"}]
    path = save(tmp_path, "\n".join(lines) + "\n")
    result = read(path, [*SHOP, *more, {"name": "typo", "kind": "dense"}])
    assert [list(row.values()) for row in result.rows] == [
        [1, None, "7", 30, ["a", "1"], None],
        [0, None, "x", None, [], None],
        [1, 2.5, "18446744073709551617", None, [], None],
    ]
    assert [(line, reason[:20]) for line, reason in result.bad] == [
        (3, "the line is not JSON"),
        (4, "the line is no JSON "),
    ]
    assert result.warnings == {"typo: the first rows of the file lack this key, so it may be misspelt": 3}
    (parsed,) = reader.read_columns(reader.sniff(str(path), DataConfig()), DataConfig())
    assert parsed.rows.schema.names == ["click", "site_id", "user.age", "tags", "price"]


def test_orc_is_read_by_stripe(tmp_path):
    rows = [*ROWS * 100, {"click": 2, "price": 1, "site_id": "a"}]
    path = tmp_path / "log"
    pyarrow.orc.write_table(pa.Table.from_pylist(rows), path, stripe_size=1024, batch_size=1000)
    assert len(reader.plan_chunks(str(path), DataConfig(columns=SHOP), chunk_bytes=1)) > 1
    result = read(path, chunk_bytes=1)
    assert (result.rows, result.bad_lines) == (ROWS * 100, [4001])
    with pytest.raises(DataError, match="the ORC file is truncated"):
        read(save(tmp_path, path.read_bytes()[:-40]))


FOREIGN = [
    ("1 3:1 17:0.5\n-1 qid:4 8:1\n" * 9, "libsvm's format. Convert"),
    ("+1 3:1\n", "libsvm's format"),
    ("1 " + " ".join(f"{at}:0.25" for at in range(2000)) + "\n", "libsvm's format"),
    ("1 0:3:1 1:17:0.5\n0 0:4:1 1:2:1\n" * 9, "libffm's format. Convert"),
    ("1 |a a3 |s s1 price:2.5\n-1 |a a4 |s s2 price:1\n" * 9, "Vowpal Wabbit's format. Convert"),
    ("1 2.0 'first|user u1 |item i2\n0 | price:.23 sqft:.25\n" * 9, "Vowpal Wabbit's format"),
    (gzip.compress(b"1 3:1 17:0.5\n" * 9), "libsvm's format"),
    (b"Obj\x01\x04\x14avro.codec", "an Avro file. Export"),
    (gzip.compress(tarfile.TarInfo("log.csv").tobuf() + CSV), "a tar archive. Unpack"),
    (bz2.compress(CSV), "bzip2. Decompress"),
    (lzma.compress(CSV), "xz. Decompress"),
    (lzma.compress(CSV, lzma.FORMAT_ALONE), "LZMA. Decompress"),
    (zlib.compress(CSV), "zlib"),
    (pa.compress(CSV, "lz4", asbytes=True), "LZ4. Decompress"),
    (pa.compress(CSV, "brotli", asbytes=True), "a compression or a binary format that is not read"),
    (random.Random(0).randbytes(999), "a compression or a binary format that is not read"),
    (pickle.dumps(ROWS), "a Python pickle"),
    (json.dumps(ROWS, indent=1), "not JSON Lines. Write one object to a line"),
    (json.dumps({"click": {"0": 1}, "price": {"0": 2}}), "not JSON Lines"),
]


@pytest.mark.parametrize(("content", "message"), FOREIGN, ids=[message for _, message in FOREIGN])
def test_a_format_that_is_not_read_is_named(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        reader.sniff(str(save(tmp_path, content)), DataConfig())


def test_hadoop_snappy_is_named_by_its_suffix(tmp_path):
    packed = pa.compress(CSV, "snappy", asbytes=True)
    path = save(tmp_path, len(CSV).to_bytes(4) + len(packed).to_bytes(4) + packed, "000000_0.snappy")
    with pytest.raises(DataError, match="compressed with Snappy"):
        read(path)


@pytest.mark.parametrize(
    "text", ["1 | 2 | a b\n0 | 3 | c\n", "1|2|New York\n0|3|Los Angeles\n", "1\t2\t3:1 4:1\n0\t3\t5:1\n"]
)
def test_a_table_is_not_taken_for_one_of_those(tmp_path, text):
    assert read(save(tmp_path, text)).column("price") == [2, 3]


@pytest.mark.parametrize("header", ["click,sale,11,12,21", "click,11,12,21,22", "click,7,sale,2024,1"])
def test_a_header_may_hold_numbers(tmp_path, header):
    draw = random.Random(0)
    rows = joined([[str(draw.randrange(most)) for most in (2, 2, 6, 30, 6)] for _ in range(200)], ",")
    assert reader.sniff(str(save(tmp_path, f"{header}\n{rows}")), DataConfig()).names == header.split(",")
    assert reader.sniff(str(save(tmp_path, f"x{rows}")), DataConfig()).header is None


def test_a_header_may_give_types(tmp_path):
    path = save(tmp_path, "site_id:token\tprice:float\tclick:int64\tseen:token_seq\na\t2\t1\t3 4\n")
    layout = reader.sniff(str(path), DataConfig())
    assert layout.declared == {"site_id": "token", "price": "number", "click": "whole", "seen": "tokens"}
    assert read(path).rows == [{"click": 1, "price": 2, "site_id": "a"}]
    in_full = [SHOP[0] | {"name": "click:int64"}, SHOP[1] | {"name": "price:float"}]
    assert read(path, in_full).rows == [{"click:int64": 1, "price:float": 2}]
    assert reader.sniff(str(save(tmp_path, "click,event:id,n\n1,2,3\n")), DataConfig()).names[1] == "event:id"


def numbered(stem, first, count):
    return [f"{stem}{number}" for number in range(first, first + count)]


@pytest.mark.parametrize(
    "names",
    [
        ["label", *numbered("integer_feature_", 1, 13), *numbered("categorical_feature_", 1, 26)],
        ["click", *numbered("int_", 0, 13), *numbered("cat_", 0, 26)],
        ["label", *numbered("I", 0, 13), *numbered("C", 0, 26)],
        ["target", *numbered("f", 1, 39)],
        *(numbered(stem, first, 40) for stem, first in [("_c", 0), ("_col", 0), ("C", 1), ("V", 1), ("", 0)]),
    ],
    ids=lambda names: names[1],
)
def test_criteo_under_other_names_needs_no_config(tmp_path, names):
    cells = criteo_cells(30)
    rows = criteo_rows(cells)
    pq.write_table(pa.Table.from_pylist(rows).rename_columns(names), tmp_path / "log")
    assert read(tmp_path / "log", CRITEO_COLUMNS).rows == rows
    assert read(save(tmp_path, joined([names, *cells], ",")), CRITEO_COLUMNS).rows == rows


def test_counts_are_not_read_as_clicks_without_a_word(tmp_path):
    path = save(tmp_path, "click,price,site_id\n0,2,a\n3,2,a\n")
    assert "for counts" in read(path).bad[0][1]
    assert "counts above 1" in next(iter(read(path, [SHOP[0] | {"threshold": 1}, *SHOP[1:]]).warnings))


def test_the_first_seeds_of_the_fuzzer(tmp_path):
    for seed in [*range(20), 205]:
        fuzz.try_seed(seed, tmp_path / "log")
