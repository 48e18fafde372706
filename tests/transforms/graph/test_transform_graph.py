"""Literal rows through counting, the vocabularies and the real tf.Transform graph."""

import math

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
import tensorflow_transform as tft

from clickrank.config import Config
from clickrank.logs.reader import arrow_schema
from clickrank.storage.parquet import read_table
from tests.clickrank.logs.periods.stored_days import piece_of
from transforms.counting.tokens import DayCounts, counted_columns
from transforms.counting.vocabulary import Shortlists, save_vocabulary, tokens_uri
from transforms.encoders import dense
from transforms.encoders.lookup import write_lookup_file
from transforms.graph import transform_graph
from transforms.graph.preprocessing import Preprocessing
from transforms.tensors import string_tensor

ODD_TOKENS = ["00161819", "161819", "12e45678", "18446744073709551617", "é", "広告", "a b", "a\nb", "a\r\nb"]
KINDS = {"y": "label", "x": "dense", "ref": "dense", "tags": "multi_hot"}
KINDS |= dict.fromkeys(["hashed", "odd token", "top", "hex", "id", "user"], "categorical")
CONFIG = Config.model_validate(
    {
        "data": {
            "columns": [
                *(
                    {"name": n, "kind": k} | ({"max_length": 3} if k == "multi_hot" else {})
                    for n, k in KINDS.items()
                ),
                {"name": "vector", "kind": "dense", "width": 2},
                {"name": "friends", "kind": "multi_hot", "max_length": 2},
            ]
        },
        "features": {
            "dense": {"scaling": "log", "buckets": "none"},
            "categorical": {"min_count": 2},
            "columns": {
                "x": {"buckets": "quantile", "max_buckets": 2},
                "ref": {"scaling": "reference", "buckets": "log"},
                "vector": {"scaling": "none"},
                "hashed": {"encoding": "hash", "hash_buckets": 5},
                "top": {"top_k": 1, "unknown_buckets": 3},
                "hex": {"encoding": "hex_modulo", "modulo": 100},
                "id": {"encoding": "identity", "size": 10},
                "user": {"encoding": "dynamic", "table": "people"},
                "friends": {"encoding": "dynamic", "table": "people"},
            },
        },
    }
)


def batch(**columns):
    columns = {name.replace("_", " "): values for name, values in columns.items()}
    rows = max(map(len, columns.values()))
    absent = {"y": 0, "tags": [], "friends": [], "vector": [math.nan] * 2}
    schema = arrow_schema(CONFIG.data)
    filled = {n: (columns.get(n, []) + [absent.get(n)] * rows)[:rows] for n in schema.names}
    return pa.record_batch(filled, schema)


class Fitted:
    def __init__(self, folder):
        days = [
            batch(odd_token=[*ODD_TOKENS, "once"], top=["a", "a", "b", "b"], hex=["65"], x=[0, 0, 1, 5]),
            batch(
                odd_token=ODD_TOKENS,
                top=["b"],
                hex=["C9"],
                tags=[["p", "q", "q", "cut"], ["q", "p", "r", "cut"]],
            ),
        ]
        columns, counts = counted_columns(CONFIG), []
        for number, (rows, partitions) in enumerate(zip(days, (2, 8), strict=True)):
            counts.append(DayCounts(f"{folder}/counts-{number}", partitions, 1, f"{folder}/shares"))
            pieces = [
                piece_of(pa.table(rows[:1]), f"{folder}/head"),
                piece_of(pa.table(rows[1:]), f"{folder}/rest"),
            ]
            counts[-1].count_share(0, pieces, columns)
            for partition in range(partitions):
                counts[-1].merge(partition)
        top_ks = [1 if column.name == "top" else 99 for column in columns]
        shortlists = Shortlists(f"{folder}/short", counts, [2] * len(columns), top_ks)
        for partition in range(8):
            shortlists.draw_up(partition)
        self.vocabularies = dict(
            zip([column.name for column in columns], shortlists.vocabularies(), strict=True)
        )
        scaling = dense.fit(CONFIG, [pa.table(days[0])])
        sizes = {name: len(tokens) for name, tokens in self.vocabularies.items()}
        preprocessing = Preprocessing(CONFIG, sizes, f"{folder}/keys", scaling)
        self.spec = preprocessing.spec
        write_lookup_file(list(self.vocabularies.values()), f"{folder}/keys")
        self.graph_dir = f"{folder}/graph"
        transform_graph.write_graph(preprocessing, self.graph_dir)

    def apply(self, **columns):
        return transform_graph.apply_graph(self.graph_dir, batch(**columns), CONFIG)

    def ids(self, name, values):
        feature = next(feature for feature in self.spec.features if feature.name == name)
        matrix = self.apply(**{name: values})["keys" if self.spec.is_dynamic(feature) else "ids"]
        return (
            matrix[:, feature.start : feature.start + feature.length]
            if feature.multi_hot
            else matrix[:, feature.start]
        ).tolist()


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    return Fitted(tmp_path_factory.mktemp("transform"))


def test_tf_transform_opens_the_graph(fitted):
    assert tft.TFTransformOutput(fitted.graph_dir).transformed_feature_spec().keys() == {
        "dense",
        "ids",
        "keys",
    }


def test_any_token_survives_the_vocabulary(fitted, tmp_path):
    save_vocabulary(fitted.vocabularies["odd token"], str(tmp_path), 0)
    tokens = read_table(tokens_uri(str(tmp_path), 0))["token"].to_pylist()
    assert sorted(tokens) == sorted(ODD_TOKENS)
    assert fitted.ids("odd token", tokens) == list(range(2, 2 + len(tokens)))


def test_missing_rare_and_unseen_tokens(fitted):
    assert fitted.ids("odd token", [None, "once", "never", "b"]) == [0, 1, 1, 1]


def test_top_k_counts_over_all_days_and_unknown_tokens_spread(fitted):
    assert fitted.ids("top", ["b"]) == [4]
    assert set(fitted.ids("top", ["a", *map(str, range(50))])) == {1, 2, 3}


def test_hashing(fitted):
    assert fitted.ids("hashed", [None]) == [0]
    assert set(fitted.ids("hashed", list(map(str, range(99))))) == {1, 2, 3, 4, 5}


def test_hex_ids_are_counted_and_looked_up_modulo_the_cap(fitted):
    largest = f"{(2**64 - 1) // 100 * 100 + 1:x}"
    assert fitted.ids("hex", ["65", "c9", "00000001", largest, "66", "xyz", None]) == [2, 2, 2, 2, 1, 1, 0]


def test_numbered_ids(fitted):
    assert fitted.ids("id", ["0", "9", "10", "-1", "x", "9" * 30, None]) == [2, 11, 1, 1, 1, 1, 0]


def test_lists_are_capped_and_padding_is_no_token(fitted):
    assert fitted.vocabularies["tags"]["token"].to_pylist() == ["q", "p"]
    lists = [[], ["p"], ["q", "new", "p", "q"], ["", "p", ""]]
    assert fitted.ids("tags", lists) == [[-1, -1, -1], [3, -1, -1], [2, 1, 3], [3, -1, -1]]


def test_columns_that_share_a_dynamic_table_share_keys(fitted):
    ann, missing = fitted.ids("user", ["ann", None])
    assert fitted.ids("friends", [["ann"]]) == [[ann, -1]]
    assert min(ann, missing) >= 0


def test_missing_differs_from_zero_and_any_number_is_safe(fitted):
    found = fitted.apply(x=[None, 0, -3, -3e38, 3e38, math.inf])["dense"]
    seen = np.log1p([0, 0, 1, 5])
    expected = (np.array([0, -np.log(4)]) - seen.mean()) / seen.std()
    np.testing.assert_allclose(found[:, 0], [0, *expected, -10, 10, 10], rtol=1e-5)
    assert found[:, 4].tolist() == [1, 0, 0, 0, 0, 0]


def test_the_references_scaling_and_vectors(fitted):
    found = fitted.apply(ref=[-3, 9], vector=[[1.5, math.nan]])["dense"]
    np.testing.assert_allclose(found[:, 1], [0, np.log(10)], rtol=1e-6)
    assert found[0, [2, 3, 6, 7]].tolist() == [1.5, 0, 0, 1]


def test_buckets(fitted):
    assert fitted.ids("x", [None, -5, 0, 0.5, 99]) == [0, 1, 1, 2, 2]
    values = [3, 5, 100, 123456]
    assert fitted.ids("ref", [-9, 0, 2, *values]) == [1, 4, 6, *(6 + int(math.log(v) ** 2) for v in values)]


@pytest.mark.parametrize("repeats", [1, 400])
@pytest.mark.parametrize("values", [["a", None, "é\0b", "", "last"], [None, None]])
def test_strings_reach_tensorflow_unchanged_from_a_slice(values, repeats):
    strings = pa.array(["skipped", *values * repeats], pa.string())[1:]
    assert string_tensor(strings).numpy().tolist() == [(value or "").encode() for value in values] * repeats
    assert string_tensor(strings[:0]).dtype == tf.string
