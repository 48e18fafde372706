import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clickrank.schema.columns import Column
from clickrank_app.profile.frequencies import Frequencies
from clickrank_app.profile.hashing import hash_numbers, hash_tokens
from clickrank_app.profile.tallies import NumberTally, TokenTally


@given(st.lists(st.text("ab\0é", min_size=1, max_size=30), min_size=2, max_size=40))
def test_tokens_hash_alike_only_if_they_are_equal(tokens):
    hashes = hash_tokens(pa.array(tokens)).tolist()
    assert len(set(hashes)) == len(set(tokens)) == len(set(zip(tokens, hashes, strict=True)))
    assert hash_tokens(pa.array(tokens)[1:]).tolist() == hashes[1:]


def test_a_token_of_eight_bytes_hashes_alike_in_any_company():
    alone, mixed = pa.array(["a", "68fd1e64", "80e26c9b"])[1:], pa.array(["68fd1e64", "80e26c9b", "a"])
    assert hash_tokens(alone).tolist() == hash_tokens(mixed).tolist()[:2]


def test_swapped_words_hash_apart():
    a, b, c = "a" * 8, "b" * 8, "c" * 8
    assert len(set(hash_tokens(pa.array([a + b + c, a + c + b, b + a + c, c + b + a])))) == 4


def counted(values, limit):
    frequencies = Frequencies(limit)
    for part in np.array_split(values, 40):
        frequencies.add(hash_numbers(part))
    return frequencies


@pytest.mark.parametrize("skew", [0, 0.6, 1.1])
def test_the_sketch_agrees_with_exact_counts(skew):
    weights = np.arange(1, 100_001.0) ** -skew
    values = np.random.default_rng(0).choice(100_000, 600_000, p=weights / weights.sum())
    counts = np.unique(values, return_counts=True)[1]
    exact, sketch = counted(values, 1 << 17), counted(values, 1 << 13)
    assert (exact.estimated, exact.cardinality()) == (False, len(counts))
    assert exact.cardinality(min_count=10) == np.sum(counts >= 10)
    assert exact.coverage(10) == pytest.approx(counts[counts >= 10].sum() / len(values))
    assert sketch.estimated
    assert sketch.cardinality() == pytest.approx(len(counts), rel=0.05)
    assert sketch.coverage(10) == pytest.approx(exact.coverage(10), abs=0.04)
    assert exact.skew() == pytest.approx(skew, abs=0.06)
    assert sketch.skew() == pytest.approx(skew, abs=0.15 if skew == 0 else 0.06)


def test_number_figures_match_numpy_across_batches():
    values = (1e6 + np.random.default_rng(0).standard_normal(50_000) * 5 + np.arange(50_000) / 1000).astype(
        "f4"
    )
    tally = NumberTally(Column(name="x", kind="dense"), limit=8192)
    for part in np.array_split(values, 7):
        tally.add(pa.array(part))
    tally.add(pa.nulls(12_500, pa.float32()))
    found, wide = tally.profile(), values.astype(float)
    assert (np.float32(found.min), np.float32(found.max)) == (values.min(), values.max())
    assert (found.missing, found.mean, found.std) == pytest.approx((0.2, wide.mean(), wide.std()), rel=1e-9)
    assert found.quantiles[0.5] == pytest.approx(np.median(wide), abs=1.5)
    assert not found.integer


def test_list_figures_by_hand():
    tally = TokenTally(Column(name="x", kind="multi_hot", separator="|"), limit=64)
    tally.add(pa.array([["é", "abc"], []]))
    tally.add(pa.array([["abc"], ["abc", "de", "é"]]))
    found = tally.profile()
    assert (found.missing, found.cardinality, found.alphabet, found.separator) == (0.25, 3, "text", "|")
    assert found.list_length.model_dump() == {"min": 1, "max": 3, "mean": 2}
    assert (found.token_length.min, found.token_length.max) == (1, 3)
