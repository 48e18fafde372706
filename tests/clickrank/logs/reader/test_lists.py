import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.clickrank.logs.reader.logs import read

LABEL, TAGS = {"name": "click", "kind": "label"}, {"name": "tags", "kind": "multi_hot"}
WEIGHTED = TAGS | {"separator": "|", "weight_separator": ":"}
IDS = [[3, 17, 8], [5], [], list(range(100, 140))]
WORDS = [["New York", "it's", 'a "b", c'], ["é😀"], [], ["[x]", "a\\b"]]


def postgres(items):
    return "{" + ",".join(json.dumps(item, ensure_ascii=False) for item in items) + "}"


def lists(folder, cells, column=TAGS):
    pd.DataFrame({"click": 1, "tags": cells}).to_csv(folder / "log", index=False)
    return read(folder / "log", [LABEL, column])


@pytest.mark.parametrize("items", [IDS, WORDS], ids=["ids", "words"])
@pytest.mark.parametrize(
    "spell",
    [
        repr,
        json.dumps,
        postgres,
        lambda items: str(np.array(items)),
        lambda items: repr(np.array(items)),
        lambda items: repr(list(np.array(items))),
        lambda items: repr(tuple(items)),
        lambda items: repr([*items, None]),
    ],
)
def test_a_printed_list_gives_its_items(tmp_path, items, spell):
    result = lists(tmp_path, list(map(spell, items)))
    assert (result.column("tags"), result.warnings) == ([list(map(str, row)) for row in items], {})


@pytest.mark.parametrize("neighbour", ["[c]", "['c']"])
def test_a_backslash_outside_quotes_stays_whatever_the_next_row_holds(tmp_path, neighbour):
    assert lists(tmp_path, ["[a\\tb]", neighbour]).column("tags") == [["a\\tb"], ["c"]]


@pytest.mark.parametrize(
    ("cell", "settings", "tokens"),
    [
        ("[ 3. 17.]", {}, ["3", "17"]),
        ("[New York, Paris]", {}, ["New York", "Paris"]),
        ("[New York]", {}, ["New York"]),
        ('{O\'Brien,NULL,"NULL"}', {}, ["O'Brien", "NULL"]),
        ("WrappedArray(a, b)", {}, ["a", "b"]),
        ('c("a", "b")', {}, ["a", "b"]),
        ("[a|b]", {"separator": "|"}, ["a", "b"]),
        ("[3, 17]", {"separator": "|"}, ["3", "17"]),
        ("[a]|[b]", {"separator": "|"}, ["[a]", "[b]"]),
        ("(no genres listed)", {"separator": "|"}, ["(no genres listed)"]),
        *((f"3{control}17", {}, ["3", "17"]) for control in "\x01\x02\x1d\x1f"),
        ("3\x1d17", {"separator": "\x1d"}, ["3", "17"]),
        ("[3, 17]", {"canonical": False}, ["[3", "17]"]),
    ],
)
def test_other_spellings(tmp_path, cell, settings, tokens):
    assert lists(tmp_path, [cell] * 9, TAGS | settings).column("tags") == [tokens] * 9


@pytest.mark.parametrize(
    ("cell", "reason"),
    [(str(np.arange(2000)), "NumPy shortened"), ("[[1, 2], [3]]", "nested"), ("[1, 2, 3", "cut off")],
)
def test_a_list_that_is_not_all_there_is_a_bad_row(tmp_path, cell, reason):
    ((line, told),) = lists(tmp_path, ["[1]", cell]).bad
    assert (line, reason in told) == (3, True)


@pytest.mark.parametrize("cell", ["[0.5 2. ]", "[0.5, 2]", "{0.5,2}", "(0.5, 2)", "[5.e-01 2.e+00]"])
def test_a_printed_vector(tmp_path, cell):
    vector = {"name": "tags", "kind": "dense", "width": 2}
    assert lists(tmp_path, [cell], vector).column("tags") == [[0.5, 2]]


@pytest.mark.parametrize(
    "cell",
    ["3:0.5|a:b:2|17", "['3:0.5', 'a:b:2', '17']", '{"3": 0.5, "a:b": 2, "17": 1}', "3 : .5||a:b:2|17:1"],
)
def test_weights_come_beside_their_ids(tmp_path, cell):
    result = lists(tmp_path, [cell, None, "3:heavy"], WEIGHTED)
    assert result.column("tags") == [["3", "a:b", "17"], []]
    assert result.column("tags:weights") == [[0.5, 2, 1], []]
    assert result.bad == [(4, "a weight in tags is 'heavy', not a finite number")]


def test_a_map_is_a_weighted_list(tmp_path):
    tags = pa.array([[(3, 0.5), (17, 2.0)], None, [(8, 1.0)]], pa.map_(pa.int64(), pa.float64()))
    pq.write_table(pa.table({"click": [1, 0, 1], "tags": tags}), tmp_path / "log")
    result = read(tmp_path / "log", [LABEL, WEIGHTED])
    assert result.column("tags") == [["3", "17"], [], ["8"]]
    assert result.column("tags:weights") == [[0.5, 2], [], [1]]


def test_weights_that_the_config_does_not_expect_give_a_warning(tmp_path):
    assert "weight_separator" in next(iter(lists(tmp_path, ["3:0.5,17:0.9"]).warnings))
