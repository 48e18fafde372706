"""The export's second signature."""

import numpy as np
import pyarrow as pa
import pytest

from clickrank.live.counts import live_block, tally
from clickrank.live.keys import live_keys
from clickrank.live.shipped import load_shipped
from tests.trainer.live_export import START, write_live_export
from transforms.scorer import Scorer

NOW = START // 60_000 + 1440 + 30
ROWS = pa.record_batch(
    {"user": ["u1"] * 2, "item": ["i0", "i1"], "time": pa.array([NOW * 60_000] * 2, pa.timestamp("ms"))}
)


@pytest.fixture(scope="module")
def model_dir(tmp_path_factory):
    return write_live_export(str(tmp_path_factory.mktemp("live")))


@pytest.fixture(scope="module")
def scorer(model_dir):
    return Scorer(model_dir)


def test_without_live_counts_both_signatures_agree(scorer):
    assert set(scorer.signature.structured_input_signature[1]) == {"user", "item", "time"}
    np.testing.assert_allclose(scorer.predict_live(ROWS), scorer.predict(ROWS), rtol=1e-6)


def test_a_clicked_item_rises_and_the_gate_sees_the_same_scores(scorer, model_dir):
    keys = live_keys({name: ROWS[name] for name in ("user", "item")}, scorer.live.counters, 2)
    others = live_keys({"user": pa.array(["u7"]), "item": ROWS["item"]}, scorer.live.counters, 2)
    for clicked in np.eye(2):
        recent = tally(others, np.full(2, NOW - 2), np.array([5, 5]) + 40 * (1 - clicked), 4 * clicked)
        block = live_block([load_shipped(model_dir).buckets, recent], keys, NOW)
        scores = scorer.predict_live(ROWS, block)
        assert scores[0] @ clicked > 2 * scores[0] @ (1 - clicked)
        np.testing.assert_allclose(scorer.predict_with_counts(ROWS, scorer.counts(ROWS), block), scores, 1e-6)


@pytest.mark.parametrize(
    ("name", "stored", "other"),
    [
        ("price", pa.array([1, None], pa.float32()), pa.array([9, None], pa.float32())),
        ("brand", ["a", None], ["b", None]),
        ("tags", [["x", "y", "0"], ["0"]], [["z"], []]),
        ("item_history", pa.array([[], []], pa.list_(pa.string())), [["i3"], []]),
    ],
)
def test_an_optional_value_in_the_request_wins(scorer, name, stored, other):
    [usual], [same], [changed] = (
        scorer.predict_live(rows) for rows in (ROWS, *(ROWS.append_column(name, x) for x in (stored, other)))
    )
    np.testing.assert_allclose(same, usual, rtol=1e-6)
    assert (changed[0] != usual[0], changed[1]) == (True, pytest.approx(usual[1], rel=1e-6))


def test_looking_each_distinct_id_up_once_gives_the_signature_s_scores(scorer, monkeypatch):
    ids = {"user": ["u1", None, "u1", "u2", "new"], "item": ["i0", "i1", None, "i0", "i1"]}
    rows = pa.record_batch(ids | {"time": ROWS["time"].take([0] * 5)})
    expected = scorer.signature(**scorer.tensors(rows))["probability"]
    assert len(set(expected.numpy())) == 5
    np.testing.assert_allclose(scorer.score(rows), expected, rtol=1e-6)
    monkeypatch.delattr(scorer._model, "score_coded")  # As in an export of an earlier release.
    np.testing.assert_allclose(scorer.score(rows), expected, rtol=1e-6)
