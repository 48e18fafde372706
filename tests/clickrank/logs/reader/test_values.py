import math

import pytest

from clickrank.errors import DataError
from tests.clickrank.logs.reader.logs import SHOP, read, save

HEAD = "click\tprice\tsite_id\n"


def prices(folder, *values, **settings):
    return read(save(folder, HEAD + "".join(f"1\t{value}\ta\n" for value in values)), **settings)


def test_tokens_stay_text(tmp_path):
    tokens = ["00161819", "12e45678", "18446744073709551617", "é", "東京", "a b", "NA", "null", '5" disk']
    text = HEAD + "".join(f"0\t1\t{token}\n" for token in tokens) + '0\t1\t"x\r\ny ""z"""\n0\t1\t \n'
    result = read(save(tmp_path, text))
    assert (result.column("site_id"), result.warnings) == ([*tokens, 'x\ny "z"', None], {})


@pytest.mark.parametrize("value", ["inf", "-Infinity", "1e39", "12 kg", "#DIV/0!", "(5)", "5-", "0x1f", "１"])
def test_what_is_no_finite_number_is_a_bad_row(tmp_path, value):
    result = prices(tmp_path, "1", value, "−2.5")
    assert result.column("price") == [1, -2.5]
    assert result.bad == [(3, f"price is '{value}', not a finite number")]


@pytest.mark.parametrize(
    ("value", "settings"),
    [
        ("1234,5", {"decimal": ","}),
        ("1,234.5", {"thousands": ","}),
        ("1.234,5", {"decimal": ",", "thousands": "."}),
        ("1\u00a0234,5", {"decimal": ",", "thousands": " "}),
        ("1'234.5", {"thousands": "'"}),
    ],
)
def test_marks_in_numbers_need_their_setting(tmp_path, value, settings):
    assert "data.decimal or data.thousands" in prices(tmp_path, value).bad[0][1]
    assert prices(tmp_path, value, "7", **settings).column("price") == [1234.5, 7]


def test_a_mark_out_of_place_is_not_dropped(tmp_path):
    assert prices(tmp_path, "1,5", thousands=",").bad_lines == [2]
    assert prices(tmp_path, "1.5", decimal=",", thousands=".").bad_lines == [2]


def test_points_that_may_group_thousands_need_a_setting(tmp_path):
    values = ["12", "1.234", "950", "20.500", "3.000"]
    with pytest.raises(DataError, match=r"log:3: price is '1\.234'.*data\.decimal"):
        prices(tmp_path, *values)
    assert prices(tmp_path, *values, decimal=".").column("price")[3] == 20.5
    assert prices(tmp_path, *values, decimal=",", thousands=".").column("price")[3] == 20500


def test_labels(tmp_path):
    labels = ["1", "0.0", "True", "no", "-1", "2", "", "0.5", "Total"]
    path = save(tmp_path, HEAD + "".join(f"{label}\t1\ta\n" for label in labels))
    result = read(path)
    assert (result.column("click"), result.bad_lines) == ([1, 0, 1, 0], [6, 7, 8, 9, 10])
    assert "threshold" in result.bad[0][1]
    rated = [SHOP[0] | {"threshold": 0.5}, *SHOP[1:]]
    assert read(path, rated).column("click") == [1, 0, 1, 0, 0, 1, 1]
    assert read(path, scoring=True).column("click") == [1, 0, 1, 0, None]


def test_weights_lists_and_vectors(tmp_path):
    columns = [
        SHOP[0],
        {"name": "w", "kind": "weight"},
        {"name": "tags", "kind": "multi_hot", "separator": "|", "max_length": 1},
        {"name": "v", "kind": "dense", "width": 2, "separator": " "},
        {"name": "unused", "kind": "ignore"},
    ]
    text = (
        b"1,2,a| b||c,1 2,x\n0,0,,,\xff\n0,-1,a,1 2,x\n0,,a,1 2,x\n0,1,a,1,x\n0,1,a|\xff,1 2,x\n0,1,a,1 z,x\n"
    )
    result = read(save(tmp_path, text + b"1,1,|,NULL,x\n"), columns)
    assert result.rows[0] == {"click": 1, "w": 2, "tags": ["a", "b", "c"], "v": [1, 2]}
    assert result.column("tags")[1:] == [[], []]
    assert all(math.isnan(number) for vector in result.column("v")[1:] for number in vector)
    assert result.bad_lines == [3, 4, 5, 6, 7]
    assert result.bad[2][1] == "v has 1 numbers, expected 2"


def test_rounded_ids_are_counted(tmp_path):
    result = read(save(tmp_path, HEAD + "1\t1E+3\t2.42E+05\n1\t1\t1E+18\n1\t1\t12e45678\n"))
    assert result.column("site_id") == ["2.42E+05", "1E+18", "12e45678"]
    ((message, count),) = result.warnings.items()
    assert (count, message.startswith("site_id: ids that a spreadsheet")) == (2, True)


def test_tokens_kept_as_written_warn_of_floats_until_told(tmp_path):
    path = save(tmp_path, HEAD + "1\t1\t260.0\n1\t1\t1.05\n")
    as_written = SHOP[2] | {"canonical": False}
    assert "whole_numbers" in next(iter(read(path, [*SHOP[:2], as_written]).warnings))
    result = read(path, [*SHOP[:2], as_written | {"whole_numbers": True}])
    assert (result.column("site_id"), result.warnings) == (["260", "1.05"], {})


def test_another_encoding_needs_its_setting(tmp_path):
    path = save(tmp_path, (HEAD + "1\t1\tcafé\n0\t1\ttea\n").encode("cp1252"))
    ((line, reason),) = read(path).bad
    assert (line, "data.encoding" in reason) == (2, True)
    assert read(path, encoding="cp1252").column("site_id") == ["café", "tea"]


def test_the_encoding_that_is_set_wins(tmp_path):
    # In cp1252 this text starts with the bytes of UTF-16's mark.
    marked = read(save(tmp_path, "ÿþ\t1\n".encode("cp1252")), [SHOP[2], SHOP[0]], encoding="cp1252")
    assert marked.column("site_id") == ["ÿþ"]
    result = read(save(tmp_path, HEAD + "1\t1\tcafé\n"), encoding="cp1252")
    assert result.column("site_id") == ["cafÃ©"]
    assert result.warnings == {"the text looks like UTF-8, and data.encoding is cp1252": 1}


def test_a_reason_holds_nothing_that_a_terminal_obeys(tmp_path):
    assert prices(tmp_path, "\x1b[2J" + "x" * 99).bad == [
        (2, f"price is '?[2J{'x' * 36}', not a finite number")
    ]
