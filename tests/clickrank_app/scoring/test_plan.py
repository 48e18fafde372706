import pytest

from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.schema.columns import Column
from clickrank_app.scoring.plan import columns_to_read, plan_file
from tests.clickrank.logs.reader.logs import SHOP, save
from transforms import logs

FULL = [
    {"name": "id", "kind": "key"},
    *SHOP,
    {"name": "w", "kind": "weight"},
    {"name": "land", "kind": "slice"},
]


def inputs(folder, content, told=(), columns=SHOP, **trained):
    chunks = plan_file(str(save(folder, content)), DataConfig(columns=columns, **trained), told, 1 << 20)
    rows = [row for chunk in chunks for parsed in logs.read_chunk(chunk) for row in parsed.rows.to_pylist()]
    return [(row["price"], row["site_id"]) for row in rows]


@pytest.mark.parametrize(
    ("trained", "content"),
    [
        ({"delimiter": ";", "header": True}, "1.5\té\n2\tb\n"),
        ({"format": "parquet"}, "site_id,price\né,1.5\nb,2\n"),
        ({"header": False, "skip_lines": 1}, "1,1.5,é\n0,2,b\n"),
        ({"header": False, "skip_lines": 1}, "x,y,z\n1,1.5,é\n0,2,b\n"),
        ({"delimiter": " "}, "1 1.5 é\n0 2 b\n"),
        ({"encoding": "cp1252"}, "1,1.5,é\n0,2,b\n".encode("cp1252")),
        ({"decimal": ","}, "1;1,5;é\n0;2;b\n"),
        ({"decimal": ","}, "1,1.5,é\n0,2,b\n"),
    ],
)
def test_a_log_may_share_the_training_dialect_or_not(tmp_path, trained, content):
    assert inputs(tmp_path, content, **trained) == [(1.5, "é"), (2, "b")]


def test_the_encoding_holds_for_a_log_that_starts_in_ascii(tmp_path, monkeypatch):
    monkeypatch.setattr("clickrank.logs.reader.text.BLOCK_BYTES", 64)
    content = ("0,2,b\n" * 50 + "1,1.5,é\n").encode("cp1252")
    assert inputs(tmp_path, content, encoding="cp1252")[-1] == (1.5, "é")


def test_a_setting_given_for_this_log_holds(tmp_path):
    assert inputs(tmp_path, "1,1.5,a\n0,2,b\n", told=["skip_lines"], skip_lines=1) == [(2, "b")]


@pytest.mark.parametrize("content", ["price,site_id\n1.5,a\n", "1.5,a\n", "k,1,1.5,a,2,es\n", "k,1.5,a\n"])
def test_only_the_inputs_must_be_there(tmp_path, content):
    assert inputs(tmp_path, content, columns=FULL) == [(1.5, "a")]


def test_an_absent_input_is_an_error(tmp_path):
    with pytest.raises(DataError, match="no column is named 'price'"):
        inputs(tmp_path, "click,site_id\n1,a\n")


def test_an_older_model_brings_its_own_inputs():
    older = [Column(name="price", kind="categorical"), Column(name="age", kind="dense")]
    data = columns_to_read(DataConfig(columns=FULL), older, ["LAND", "ad"])
    assert " ".join(f"{column.name}:{column.kind}" for column in data.columns) == (
        "id:key click:label price:categorical site_id:ignore w:weight land:key age:dense ad:key"
    )
