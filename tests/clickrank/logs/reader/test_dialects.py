import gzip

import pyarrow as pa
import pytest

from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs import reader
from clickrank.schema.columns import CRITEO_COLUMNS
from tests.clickrank.logs.reader.logs import CRITEO_HEADER, criteo_cells, criteo_rows, joined, read, save

CELLS = criteo_cells(30)
HEADED = [CRITEO_HEADER, *CELLS]
TSV, CSV = joined(CELLS), joined(HEADED, ",")


def dense(spell):
    return joined([[row[0], *map(spell, row[1:14]), *row[14:]] for row in CELLS])


def numbered(cells, first=0):
    return [[str(number), *row] for number, row in enumerate(cells, first)]


FORMS = {
    "tabs": TSV,
    "commas": joined(CELLS, ","),
    "semicolons": joined(HEADED, ";"),
    "bars": joined(CELLS, "|"),
    "header": CSV,
    "header in capitals": joined([[name.swapcase() for name in CRITEO_HEADER], *CELLS]),
    "header as a comment": "# " + joined(HEADED),
    "header of numbers": joined([list(map(str, range(40))), *CELLS], ","),
    "reversed columns": joined([row[::-1] for row in HEADED], ","),
    "title": "Clicks, March\n\n" + CSV,
    "padded title": "Clicks" + "," * 39 + "\n" + "," * 39 + "\n" + CSV,
    "title and no header": "Clicks of March\n# exported at noon\n" + TSV,
    "sep line": "sep=;\n" + joined(HEADED, ";"),
    "id column": joined([["id", *CRITEO_HEADER], *numbered(CELLS)], ","),
    "unnamed index": joined([["", *CRITEO_HEADER], *numbered(CELLS)], ","),
    "index and no header": joined(numbered(CELLS)),
    "index and numbers": joined([["", *map(str, range(40))], *numbered(CELLS)], ","),
    "bom": "\ufeff" + TSV,
    "bom and header": "\ufeff" + CSV,
    "utf-16": CSV.encode("utf-16"),
    "utf-16 with no mark": TSV.encode("utf-16-be"),
    "utf-32": TSV.encode("utf-32"),
    "crlf": joined(HEADED, ",", "\r\n"),
    "cr": joined(HEADED, ",", "\r"),
    "blank lines": "\n" + joined(CELLS, end="\n  \n\n"),
    "rows of bare delimiters": CSV + ("," * 39 + "\n") * 2,
    "no final newline": TSV[:-1],
    "trailing delimiter": joined(CELLS, end="\t\n"),
    "trailing delimiter and header": joined(HEADED, ",", ",\n"),
    "trailing delimiter below header": joined(HEADED[:1], ",") + joined(CELLS, ",", ",\n"),
    "quoted": joined([[f'"{cell}"' for cell in row] for row in HEADED], ","),
    "quoted and spaced": joined([[f'"{cell}"' for cell in row] for row in HEADED], " , "),
    "spaced": joined(HEADED, ", "),
    "floats": dense(lambda cell: cell and cell + ".0"),
    **{null: dense(lambda cell, null=null: cell or null) for null in ("NULL", "NA", "\\N", "nan", "n/a")},
    "true and false": joined([[["False", "TRUE"][int(row[0])], *row[1:]] for row in CELLS]),
    "joined files": "\ufeff" + joined(HEADED[:9], ",") + "\ufeff" + joined([HEADED[0], *HEADED[9:]], ","),
    "gzip": gzip.compress(TSV.encode()),
    "gzip in two members": gzip.compress(TSV[:999].encode()) + gzip.compress(TSV[999:].encode()),
    "gzip of utf-16": gzip.compress(CSV.encode("utf-16")),
    "zstd": pa.compress(CSV.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(tmp_path, form):
    path = save(tmp_path, FORMS[form])
    result = read(path, CRITEO_COLUMNS)
    assert (result.rows, result.bad) == (criteo_rows(CELLS), [])
    assert reader.sniff(str(path), DataConfig()).is_criteo


@pytest.mark.parametrize(
    ("name", "settings", "rows", "clicks"),
    [
        ("criteo_kaggle_137k.tsv.gz", {}, 137_139, 35_213),
        ("criteo_terabyte_10k.tsv.gz", {}, 10_000, 265),
        ("forms/header_id_crlf.csv", {}, 200, 44),
        ("forms/integers_as_floats.csv", {}, 200, 49),
        ("forms/short_rows.tsv", {"short_rows": "pad"}, 100, 36),
    ],
)
def test_real_logs_give_their_counts(real_data, name, settings, rows, clicks):
    parts = list(reader.read_log(str(real_data / name), DataConfig(**settings)))
    labels = pa.concat_arrays([part.rows["label"] for part in parts]).to_numpy()
    assert (len(labels), labels.sum(), sum(len(part.bad) for part in parts)) == (rows, clicks, 0)


def test_real_short_rows_name_their_setting(real_data):
    result = read(real_data / "forms/short_rows.tsv", CRITEO_COLUMNS)
    assert len(result.bad) == 39
    assert all("data.short_rows: pad" in reason for _, reason in result.bad)


def test_real_unlabelled_rows_are_scored_but_not_trained_on(real_data):
    path = real_data / "forms/unlabelled.tsv"
    rows = read(path, CRITEO_COLUMNS, need_label=False).rows
    assert (len(rows), list(rows[0])) == (200, CRITEO_HEADER[1:])
    with pytest.raises(DataError, match=r"unlabelled\.tsv:1: no label"):
        read(path, CRITEO_COLUMNS)


def test_a_first_row_of_missing_values_keeps_its_place_without_labels(tmp_path):
    cells = [[""] * 39, *(row[1:] for row in CELLS), [""] * 39]
    rows = read(save(tmp_path, joined(cells)), CRITEO_COLUMNS, scoring=True).rows
    assert len(rows) == 32
    assert set(rows[0].values()) == set(rows[-1].values()) == {None}


def test_rows_that_are_short_or_unlabelled_need_a_setting(tmp_path):
    path = save(tmp_path, joined([row[:-1] for row in CELLS]))
    with pytest.raises(DataError, match=r"log:1: 39 fields, expected 40.*data\.labelled"):
        read(path, CRITEO_COLUMNS, scoring=True)
    assert len(read(path, CRITEO_COLUMNS, labelled=True, short_rows="pad").rows) == 30


def test_lists_do_not_pass_for_the_delimiter(tmp_path):
    columns = [{"name": "click", "kind": "label"}, {"name": "ids", "kind": "multi_hot"}]
    assert read(save(tmp_path, "1\t4,5,6\n0\t7,8,9\n"), columns).column("ids") == [list("456"), list("789")]


def test_header_names_match_as_words(tmp_path):
    result = read(save(tmp_path, "Site Id,PRICE ,Click\na,2,1\n"))
    assert result.rows == [{"click": 1, "price": 2.0, "site_id": "a"}]


def test_an_unknown_file_gives_every_column_as_text(tmp_path):
    path = str(save(tmp_path, 'Report\n\n;id;Id;note\n0;007;1.50;"a;b"\n1;008;; x \n2;9\n'))
    layout = reader.sniff(path, DataConfig())
    assert (layout.delimiter, layout.fields, layout.is_criteo) == (";", 4, False)
    (parsed,) = reader.read_columns(layout, DataConfig())
    assert parsed.rows.to_pydict() == {
        "column_1": ["0", "1"],
        "id": ["007", "008"],
        "Id_3": ["1.50", None],
        "note": ["a;b", "x"],
    }
    assert parsed.bad["line"].to_pylist() == [6]


def test_an_unknown_file_without_a_header_has_none(tmp_path):
    layout = reader.sniff(str(save(tmp_path, "1,red,2.5\n0,blue,3\n")), DataConfig())
    assert (layout.header, layout.names) == (None, ["column_1", "column_2", "column_3"])


@pytest.mark.parametrize(
    "text",
    ["Sales, by day, March\nsold,colour\n1,red\n0,blue\n", "sold,colour\n" + "some,red\nfew,blue\n" * 9],
)
def test_an_unknown_header_is_found(tmp_path, text):
    assert reader.sniff(str(save(tmp_path, text)), DataConfig()).header == ("sold", "colour")


@pytest.mark.parametrize(
    "text", [joined([row[1:] for row in CELLS], end="\t\n"), joined(numbered([row[1:] for row in CELLS]))]
)
def test_unlabelled_rows_with_a_field_to_spare_are_not_taken_for_labelled(tmp_path, text):
    result = read(save(tmp_path, text), CRITEO_COLUMNS, scoring=True)
    assert result.rows == [{name: row[name] for name in CRITEO_HEADER[1:]} for row in criteo_rows(CELLS)]


def test_one_long_row_among_stripped_ones_is_only_a_bad_row(tmp_path):
    text = joined([[*CELLS[0], "x"]]) + TSV.replace("\t\n", "\n")
    result = read(save(tmp_path, text), CRITEO_COLUMNS, short_rows="pad")
    assert (result.rows, result.bad_lines) == (criteo_rows(CELLS), [1])
