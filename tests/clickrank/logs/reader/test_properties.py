import contextlib
import csv
import gzip
import io
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs import reader
from clickrank.logs.reader import block, text
from tests.clickrank.logs.reader.logs import SHOP, read, save

EVERY_KIND = [
    *SHOP,
    {"name": "tags", "kind": "multi_hot", "separator": "|"},
    {"name": "v", "kind": "dense", "width": 2, "separator": "|"},
    {"name": "w", "kind": "weight"},
]
HEAD = b"click,price,site_id\n"
PIECES = [
    *(bytes([byte]) for byte in b',,,\n\n""\t\r;| 01a.\0\xff#'),
    *(b"1,2,a\n", b'0,,"', b'"\n', b"\r\n", b"NA", b"inf", "\ufeff".encode(), "é".encode(), HEAD),
]
messes = st.lists(st.sampled_from(PIECES), max_size=40).map(b"".join)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("logs")


@settings(max_examples=100)
@given(
    rows=st.lists(
        st.tuples(
            st.integers(0, 1),
            st.none() | st.floats(width=32, allow_nan=False, allow_infinity=False),
            st.text('ab,;\t"\né 0', max_size=6),
        ),
        min_size=1,
        max_size=8,
    ),
    delimiter=st.sampled_from(",;\t"),
    end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    chunk_bytes=st.integers(1, 80),
)
def test_what_a_csv_writer_wrote_is_read_back(folder, rows, delimiter, end, quoting, chunk_bytes):
    # Lines of a field that have as many delimiters as a row are taken for rows after a stray quote.
    assume(not any("\n" in text and text.count(delimiter) > 1 for *_, text in rows))
    out = io.StringIO()
    writer = csv.writer(out, delimiter=delimiter, lineterminator=end, quoting=quoting)
    writer.writerows([("site_id", "price", "click"), *(row[::-1] for row in rows)])
    result = read(save(folder, out.getvalue()), chunk_bytes=chunk_bytes)
    assert result.rows == [{"click": c, "price": p, "site_id": s.strip() or None} for c, p, s in rows]
    assert (result.bad, result.lines) == ([], out.getvalue().count("\n"))


@settings(max_examples=150)
@given(mess=messes, chunk_bytes=st.integers(1, 60), block_bytes=st.integers(1, 60))
def test_cuts_and_the_fast_path_change_nothing(folder, mess, chunk_bytes, block_bytes):
    path = save(folder, HEAD + b"1,2,a\n" * 45 + mess + b"\n0,3,b")
    with mock.patch.object(block, "_is_regular", return_value=False):
        whole = read(path)
    assert whole.lines == mess.count(b"\n") + 48
    assert read(path, chunk_bytes=270 + chunk_bytes) == whole
    with mock.patch.object(text, "BLOCK_BYTES", 270 + block_bytes):
        assert read(path) == whole


def test_a_cut_at_every_offset(folder):
    content = HEAD + b'1,2,a\r\n\nx,2,b\n0,"3",c\n0,4\n1,5,"d\ne"\n0,6,f'
    path = save(folder, content)
    whole = read(path)
    assert (whole.column("site_id"), whole.bad_lines) == (["a", "c", "d\ne", "f"], [4, 6])
    for chunk_bytes in range(1, len(content)):
        assert read(path, chunk_bytes=chunk_bytes) == whole


def test_cuts_resume_past_a_field_of_several_lines(folder):
    row = b"1,2," + b"a" * 995 + b"\n"
    path = save(folder, HEAD + row * 300 + b'1,2,"a\nb"\n' + row * 2000)
    chunks = reader.plan_chunks(str(path), DataConfig(columns=SHOP), chunk_bytes=500_000)
    counts = [sum(len(parsed.rows) for parsed in reader.read_chunk(chunk)) for chunk in chunks]
    assert counts == [1381, 0, 0, 460, 460]


def _parquet():
    out = io.BytesIO()
    columns = {"click": [0, 1], "price": [1.5, None], "site_id": ["a", "é"], "tags": [["x"], []]}
    pq.write_table(pa.table(columns | {"v": [[1, 2], None], "w": [1, 2]}), out, compression="none")
    return out.getvalue()


@st.composite
def mutated(draw, content):
    at = draw(st.integers(0, len(content)))
    return content[:at] + draw(st.binary(max_size=3)) + content[at + draw(st.integers(0, 3)) :]


WHOLE = b"click,price,site_id,tags,v,w\n1,2,a,x|y,1|2,1\n0,,b,,,2\n"
STARTS = [b"", b"\xff\xfe", b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"PAR1", b"sep=", HEAD, WHOLE]


@settings(max_examples=400)
@given(
    content=st.tuples(st.sampled_from(STARTS), messes | st.binary()).map(b"".join)
    | st.sampled_from([WHOLE, gzip.compress(WHOLE, mtime=0), WHOLE.decode().encode("utf-16")]).flatmap(
        mutated
    )
    | mutated(_parquet()),
    columns=st.sampled_from([SHOP, SHOP[::2], EVERY_KIND]),
    scoring=st.booleans(),
    told=st.fixed_dictionaries(
        {},
        optional={
            "header": st.booleans(),
            "skip_lines": st.integers(0, 3),
            "short_rows": st.just("pad"),
            "index_column": st.booleans(),
            "labelled": st.booleans(),
            "quotes": st.just(False),
            "decimal": st.just(","),
        },
    ),
)
def test_any_bytes_give_rows_or_a_data_error(folder, content, columns, scoring, told):
    path = save(folder, content)
    with contextlib.suppress(DataError):
        result = read(path, columns, scoring=scoring, chunk_bytes=64, **told)
        assert len(result.rows) + len(result.bad) <= result.lines
    with contextlib.suppress(DataError):
        layout = reader.sniff(str(path), DataConfig(**told))
        for parsed in reader.read_columns(layout, DataConfig(**told)):
            parsed.rows.validate(full=True)
            assert parsed.rows.schema.names == layout.names
