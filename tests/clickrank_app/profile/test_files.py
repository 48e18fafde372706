"""Logs as other programs write them."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from clickrank.errors import DataError
from clickrank.logs import reader
from tests.clickrank_app.profile.in_process import clickrank_json
from tests.clickrank_app.profile.tables import ads, init, save

rng = np.random.default_rng(0)
LOG = ads(rng, 1000)
KINDS = {"click": "label", "ad": "categorical", "price": "dense"}
TAGS = [rng.choice(40, rng.integers(1, 6), replace=False) for _ in LOG.index]


def rows_of(config):
    return pa.Table.from_batches([it.rows for it in reader.read_log(config.data.path, config.data)])


LISTS = {
    "numpy": str,
    "python": lambda tags: str(tags.tolist()),
    "python text": lambda tags: str(tags.astype(str).tolist()),
    "json": lambda tags: json.dumps(tags.astype(str).tolist()),
    "postgres": lambda tags: "{" + ",".join(map(str, tags)) + "}",
    "tuple": lambda tags: str(tuple(tags.tolist())),
    "group separator": lambda tags: "\x1d".join(map(str, tags)),
    "hive": lambda tags: "\x02".join(map(str, tags)),
}


@pytest.mark.parametrize("spelling", LISTS)
def test_a_list_gives_its_tokens_however_it_is_printed(tmp_path, spelling):
    found = init(save(LOG.assign(tags=list(map(LISTS[spelling], TAGS))), tmp_path / "log.csv"))
    assert rows_of(found.config)["tags"].to_pylist() == [tags.astype(str).tolist() for tags in TAGS]
    assert not found.warnings and found.column("tags").weight_separator is None


WEIGHTED = {
    "bar": lambda tags: "|".join(f"{tag}:{(tag + 1) / 8}" for tag in tags),
    "space": lambda tags: " ".join(f"{tag}:{(tag + 1) / 8}" for tag in tags),
    "json object": lambda tags: json.dumps({str(tag): (tag + 1) / 8 for tag in tags}),
    "stored list": lambda tags: [f"{tag}:{(tag + 1) / 8}" for tag in tags],
    "stored map": lambda tags: [(str(tag), (tag + 1) / 8) for tag in tags],
}


@pytest.mark.parametrize("spelling", WEIGHTED)
def test_weights_are_told_from_their_ids(tmp_path, spelling):
    kind = pa.map_(pa.string(), pa.float64()) if spelling == "stored map" else None
    tags = pa.array(list(map(WEIGHTED[spelling], TAGS)), kind)
    pq.write_table(pa.table(LOG).append_column("tags", tags), tmp_path / "log.parquet")
    rows = rows_of(init(tmp_path / "log.parquet").config)
    assert rows["tags"].to_pylist() == [tags.astype(str).tolist() for tags in TAGS]
    assert rows["tags:weights"].to_pylist() == [((tags + 1) / 8).tolist() for tags in TAGS]


@pytest.mark.parametrize(
    ("item", "separator"), [("{}:3", ":"), ("genre:{}", None), ("{:02d}:05", None), ("id:x{}", None)]
)
def test_a_whole_number_after_a_colon_is_a_weight_only_after_an_id(tmp_path, item, separator):
    table = LOG.assign(tags=["|".join(map(item.format, tags)) for tags in TAGS])
    assert init(save(table, tmp_path / "log.csv")).column("tags").weight_separator == separator


def test_printed_fractions_are_a_vector_and_a_word_in_brackets_is_a_token(tmp_path):
    vectors = rng.random((len(LOG), 3)).round(3)
    table = LOG.assign(a=list(map(str, vectors)), b=[str(it.tolist()) for it in vectors])
    found = init(save(table.assign(c=rng.choice(["[deleted]", "[none]"], len(LOG))), tmp_path / "log.csv"))
    rows = rows_of(found.config)
    np.testing.assert_allclose([rows["a"].to_pylist(), rows["b"].to_pylist()], [vectors, vectors], rtol=1e-6)
    assert found.kinds["c"] == "categorical"


def test_one_table_gives_one_config_and_the_same_tokens_in_every_format(tmp_path):
    table = LOG.assign(
        mobile=rng.random(len(LOG)) < 0.5, shop_id=pd.array(rng.choice([7, 8, None], len(LOG)), "Int64")
    )
    table.to_json(tmp_path / "log.jsonl", orient="records", lines=True)
    pyarrow.orc.write_table(pa.table(table), tmp_path / "log.orc")
    logs = [save(table, tmp_path / "log.csv"), save(table, tmp_path / "log.parquet")]
    first, *others = [init(log).config for log in (*logs, tmp_path / "log.jsonl", tmp_path / "log.orc")]
    assert set(rows_of(first)["mobile"].to_pylist()) == {"true", "false"}
    assert all(it.data.columns == first.data.columns and rows_of(it) == rows_of(first) for it in others)


def test_versions_that_differ_in_a_zero_stay_apart(tmp_path):
    found = init(
        save(LOG.assign(app_version=rng.choice(["1.1", "1.10", "1.9"], len(LOG))), tmp_path / "log.csv")
    )
    assert set(rows_of(found.config)["app_version"].to_pylist()) == {"1.1", "1.10", "1.9"}


def test_a_header_may_hold_numbers(tmp_path):
    table = LOG[["click"]].assign(
        sale=LOG.click * (LOG.price > 25), **{n: rng.integers(0, 6, len(LOG)) for n in ("11", "12", "21")}
    )
    result = clickrank_json("init", save(table, tmp_path / "log.csv"), "--out", tmp_path / "config.yaml")
    assert (list(result["columns"]), result["rows"]) == (["click", "sale", "11", "12", "21"], 1000)


def test_a_type_in_the_header_gives_the_kind(tmp_path):
    columns = {"label:float": LOG.click, "n:token": rng.poisson(30, 1000), "zip:float": rng.poisson(30, 1000)}
    table = pd.DataFrame(columns | {"words:token_seq": rng.choice(["a b", "b c d"], 1000)})
    found = init(save(table, tmp_path / "log.csv"))
    assert found.kinds == {"label": "label", "n": "categorical", "zip": "dense", "words": "multi_hot"}
    assert found.column("words").separator == " "


def test_partitions_are_columns_unless_they_name_the_period(tmp_path):
    table = LOG.assign(year=2026, month=3, day=LOG.index % 2 + 1, shop=rng.choice([10, 20, 30], len(LOG)))
    table.to_parquet(tmp_path / "logs", partition_cols=["year", "month", "day", "shop"], index=False)
    found = init(tmp_path / "logs")
    assert found.kinds == KINDS | {
        "year": "ignore",
        "month": "ignore",
        "day": "ignore",
        "shop": "categorical",
    }
    assert sorted(rows_of(found.config)["shop"].to_pylist()) == sorted(table.shop.astype(str))
    assert found.config.window.learn_newest


@pytest.mark.parametrize("empty", [0, 1])
def test_a_part_with_no_rows_is_passed_over(tmp_path, empty):
    save(LOG.head(0).astype({"ad": "string"}), tmp_path / "logs" / f"part-{empty}.parquet")
    save(LOG, tmp_path / "logs" / f"part-{1 - empty}.parquet")
    result = clickrank_json("init", tmp_path / "logs", "--out", tmp_path / "config.yaml")
    assert (result["rows"], result["columns"]) == (1000, KINDS)


@pytest.mark.parametrize(
    ("line", "name"), [("{} 3:1 17:0.5\n", "libsvm"), ("{} |a x7 |s y2 price:1.5\n", "Vowpal")]
)
@pytest.mark.parametrize("command", ["init", "inspect"])
def test_another_tools_format_is_refused_by_name(tmp_path, line, name, command):
    (tmp_path / "log.txt").write_text("".join(map(line.format, LOG.click)))
    with pytest.raises(DataError, match=name):
        clickrank_json(command, tmp_path / "log.txt", "--out", tmp_path / "out.yaml")


@pytest.mark.parametrize(
    "names",
    [
        [
            "label",
            *(f"integer_feature_{n}" for n in range(1, 14)),
            *(f"categorical_feature_{n}" for n in range(1, 27)),
        ],
        [f"_c{n}" for n in range(40)],
    ],
    ids=["terabyte", "placeholders"],
)
def test_criteos_columns_are_known_under_other_names(tmp_path, names):
    tokens = [[f"{n * 7_654_321:08x}" for n in rng.integers(0, 99, 1000)] for _ in range(26)]
    table = pd.DataFrame(dict(zip(names, [LOG.click, *rng.integers(0, 4, (13, 1000)), *tokens], strict=True)))
    for day in (15, 16):
        save(table, tmp_path / "logs" / f"day=2015-02-{day}" / "part-0.parquet")
    kinds = init(tmp_path / "logs").kinds
    assert list(kinds.values()) == ["label", *["dense"] * 13, *["categorical"] * 26, "ignore"]


def test_a_layout_that_all_files_share_is_written_down(tmp_path):
    (tmp_path / "logs").mkdir()
    LOG.to_csv(tmp_path / "logs" / "a.csv", sep=";", index=False)
    data = init(tmp_path / "logs").config.data
    assert (data.delimiter, data.header) == (";", True)
    LOG.to_csv(tmp_path / "logs" / "b.csv", index=False)
    config = init(tmp_path / "logs").config
    assert (config.data.delimiter, config.data.header, len(rows_of(config))) == (None, None, 2000)
