"""Logs with a row for each request, from `init` to the rows that the reader gives."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from clickrank.errors import DataError
from clickrank.logs import reader
from tests.clickrank_app.profile.tables import feed, init

rng = np.random.default_rng(0)
FLAT = feed(rng, requests=200).rename(columns={"call": "request_id"}).drop(columns="topic")
FLAT = FLAT.assign(price=FLAT.item_id + 0.5)[
    (FLAT.index % 7 > 0) & ~FLAT.duplicated(["request_id", "item_id"])
]
OWN = ["request_id", "when", "user_id", "country"]
LISTS = FLAT.groupby(OWN, sort=False).agg(list).reset_index()
LISTS.columns = [*OWN, "clicks", "items", "prices"]
PAIRS = [list(zip(*lists, strict=True)) for lists in zip(LISTS["items"], LISTS.clicks, strict=True)]
CLICKED = [[item for item, click in pairs if click] for pairs in PAIRS]
OBJECTS = [[{"item_id": item, "click": click} for item, click in pairs] for pairs in PAIRS]
MARKED = [" ".join(f"{item}-{click}" for item, click in pairs) for pairs in PAIRS]
SUBSET = LISTS.drop(columns="clicks").assign(clicked=CLICKED)


def write(table, path, **options):
    if path.suffix == ".jsonl":
        table.to_json(path, orient="records", lines=True, date_format="iso")
    else:
        (table.to_parquet if path.suffix == ".parquet" else table.to_csv)(path, index=False, **options)
    return path


def barred(table):
    return table.map(lambda value: "|".join(map(str, value)) if isinstance(value, list) else value)


def parsed_of(config, **options):
    chunks = reader.plan_log([config.data.path], config.data, **options)
    return [parsed for chunk in chunks for parsed in reader.read_chunk(chunk)]


def rows_of(config, **options):
    return pa.Table.from_batches(parsed.rows for parsed in parsed_of(config, **options)).to_pandas()


FORMS = {
    **{f"parallel.{end}": (LISTS, "clicks", "items", "clicks") for end in ("parquet", "jsonl", "csv")},
    **{f"subset.{end}": (SUBSET, "clicked", "items", "clicked") for end in ("parquet", "jsonl", "csv")},
    "barred.csv": (barred(LISTS), "clicks", "items", "clicks"),
    "barred_subset.csv": (barred(SUBSET), "clicked", "items", "clicked"),
    "objects.parquet": (LISTS[OWN].assign(shown=OBJECTS), "shown", "item_id", "click"),
    "objects.jsonl": (LISTS[OWN].assign(shown=OBJECTS), "shown.click", "item_id", "click"),
    "objects.csv": (LISTS[OWN].assign(shown=[*map(json.dumps, OBJECTS)]), "click", "item_id", "click"),
    "marked.csv": (LISTS[OWN].assign(shown=MARKED), "shown", "item_id", "shown"),
}


@pytest.mark.parametrize("file", FORMS)
def test_each_form_gives_the_rows_of_the_flat_log(tmp_path, file):
    table, named, item, label = FORMS[file]
    found = init(write(table, tmp_path / file), "--label", named)
    rows = rows_of(found.config)
    assert rows[label].tolist() == FLAT.click.tolist()
    assert rows[item].tolist() == FLAT.item_id.astype(str).tolist()
    assert (rows.when.tolist(), rows.request_id.tolist()) == (FLAT.when.tolist(), FLAT.request_id.tolist())
    assert rows.candidate_count.tolist() == FLAT.groupby("request_id").click.transform("size").tolist()
    assert "prices" not in table or rows.prices.tolist() == FLAT.price.tolist()
    kinds = [found.kinds[name] for name in (*OWN, item, "candidate_count", "list_position")]
    assert kinds == ["group", "time", "categorical", "categorical", "categorical", "dense", "ignore"]


def test_a_file_without_a_header_needs_no_option(tmp_path):
    histories = [" ".join(f"N{n}" for n in rng.integers(60, 900, rng.integers(0, 9))) for _ in PAIRS]
    shown = [" ".join(f"N{item}-{click}" for item, click in pairs) for pairs in PAIRS]
    table = pd.DataFrame([rng.permutation(len(PAIRS)), "U" + LISTS.user_id.astype(str), histories, shown]).T
    found = init(write(table, tmp_path / "behaviors.tsv", sep="\t", header=False))
    assert [found.kinds[f"column_{n}"] for n in (1, 2, 3, 4)] == ["group", "categorical", "sequence", "label"]
    assert rows_of(found.config).column_4.tolist() == FLAT.click.tolist()


def test_one_clicked_id_marks_its_candidate(tmp_path):
    table = SUBSET.assign(clicked=pd.array([ids[0] if ids else None for ids in CLICKED], "Int64"))
    rows = rows_of(init(write(table, tmp_path / "log.parquet"), "--label", "clicked").config)
    assert rows["items"][rows.clicked == 1].tolist() == [str(ids[0]) for ids in CLICKED if ids]


def test_a_request_without_an_id_gets_one_that_does_not_depend_on_the_cuts(tmp_path):
    path = write(barred(LISTS.drop(columns="request_id")), tmp_path / "log.csv")
    config = init(path, "--label", "clicks", "--kind", "list_position=position").config
    rows = rows_of(config)
    assert pd.factorize(rows.request_id)[0].tolist() == pd.factorize(FLAT.request_id)[0].tolist()
    assert rows.list_position.astype(int).tolist() == (FLAT.groupby("request_id").cumcount() + 1).tolist()
    assert rows_of(config, chunk_bytes=5000).equals(rows)


@pytest.mark.parametrize(
    ("table", "label", "value", "reason"),
    [
        (LISTS, "clicks", "0|0|0|0|1", "clicks has 5 items, and items has"),
        (SUBSET, "clicked", "999", "clicked has '999', which is not in items"),
    ],
)
def test_lists_that_do_not_fit_make_a_bad_row(tmp_path, table, label, value, reason):
    table = barred(table)
    table.loc[5, label] = value
    found = init(write(table, tmp_path / "log.csv"), "--label", label)
    assert f"log.csv:7: {reason}" in found.warnings[0]
    assert len(rows_of(found.config)) == len(FLAT) - len(PAIRS[5])
    table.loc[:15, label] = value
    with pytest.raises(DataError, match=f"16 of {len(table):,} rows are bad"):
        init(write(table, tmp_path / "log.csv"), "--label", label)


def test_a_list_of_ids_that_belongs_to_no_candidates_is_refused(tmp_path):
    with pytest.raises(DataError, match="no column lists the candidates"):
        init(write(SUBSET.drop(columns=["items", "prices"]), tmp_path / "log.parquet"), "--label", "clicked")
