"""Each distribution passes a goodness-of-fit test, and the same test refuses a wrong distribution."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from clickrank_app.profile.document import Profile
from clickrank_app.synth.generator import Generator
from clickrank_app.synth.spelling import Spelling, capacity


def draw(rows, day=0, **column):
    batches = Generator(Profile(columns={"x": column}), seed=1).day(day, rows)
    return pa.Table.from_batches(list(batches))["x"].combine_chunks()


def counts_by_rank(tokens, cardinality):
    """The tokens' ranks are read off a much more skewed column, which spells them in the same way."""
    ranked = draw(400_000, kind="categorical", cardinality=cardinality, skew=2).value_counts().to_pylist()
    seen = {it["values"]: it["counts"] for it in tokens.value_counts().to_pylist()}
    head = [seen.pop(it["values"]) for it in sorted(ranked, key=lambda it: -it["counts"])[:20]]
    return np.array([*head, sum(seen.values())])


def fit(observed, weights):
    return stats.chisquare(observed, weights / weights.sum() * observed.sum()).pvalue


def power_law(cardinality, skew):
    weights = np.arange(1, cardinality + 1.0) ** -skew
    return np.array([*weights[:20], weights[20:].sum()])


@pytest.mark.parametrize(("skew", "wrong"), [(0, 0.1), (0.7, 0.75), (1.2, 1.15), (1.2, 0)])
def test_tokens_follow_their_power_law(skew, wrong):
    observed = counts_by_rank(draw(100_000, kind="categorical", cardinality=200, skew=skew), 200)
    assert fit(observed, power_law(200, skew)) > 0.01
    assert fit(observed, power_law(200, wrong)) < 1e-6


def test_uniform_tokens_are_uniform_past_the_ranks_that_have_a_bin_each():
    def p_value(skew):
        tokens = draw(200_000, kind="categorical", cardinality=5000, skew=skew)
        return stats.chisquare(tokens.value_counts().field("counts").to_numpy()).pvalue

    assert p_value(0) > 0.01
    assert p_value(0.1) < 1e-6


@pytest.mark.parametrize(
    ("column", "right", "wrong"),
    [
        ({"min": -2, "max": 6}, stats.uniform(-2, 8), stats.norm(2, 2.3)),
        ({"min": 0, "max": 1, "mean": 0.2, "std": (0.16 / 11) ** 0.5}, stats.beta(2, 8), stats.beta(1, 4)),
        (
            {"min": 0, "max": 10, "quantiles": {0.5: 1}},
            stats.rv_histogram(([1, 1], [0, 1, 10]), density=False),
            stats.expon(0, 1.44),
        ),
    ],
)
def test_dense_values_follow_their_distribution(column, right, wrong):
    values = draw(20_000, kind="dense", **column).to_numpy()
    assert stats.kstest(values, right.cdf).pvalue > 0.01
    assert stats.kstest(values, wrong.cdf).pvalue < 1e-6


def test_whole_numbers_reach_both_ends_as_often_as_the_middle():
    counts = np.bincount(draw(20_000, kind="dense", min=0, max=4, integer=True).to_numpy())
    assert fit(counts, np.ones(5)) > 0.01
    assert fit(counts, np.array([1, 2, 2, 2, 1.0])) < 1e-6


def test_list_lengths_are_geometric_within_their_range():
    weights = 0.7 ** np.arange(2, 10)
    mean = weights @ np.arange(2, 10) / weights.sum()
    lists = draw(30_000, kind="multi_hot", list_length={"min": 2, "max": 9, "mean": mean})
    counts = np.bincount(lists.value_lengths().to_numpy())
    assert list(counts[:2]) == [0, 0]
    assert fit(counts[2:], weights) > 0.01
    assert fit(counts[2:], stats.binom.pmf(np.arange(8), 7, (mean - 2) / 7)) < 1e-6


@pytest.mark.parametrize("classes", [2, 5, 40])
def test_labels_take_each_value_in_its_share(classes):
    shares = np.linspace(1, 3, classes) / np.linspace(1, 3, classes).sum()
    label = {"kind": "label", "shares": dict(enumerate(shares.tolist()))}
    profile = Profile(columns={"y": label, "x": {"kind": "dense"}, "c": {"kind": "categorical"}})
    labels = pa.Table.from_batches(list(Generator(profile, seed=1).day(0, 20_000)))["y"]
    counts = np.bincount(labels.to_numpy())
    assert fit(counts, shares) > 0.01
    assert fit(counts, np.ones(classes)) < 1e-6


@given(
    rows=st.integers(1, 3000),
    share=st.floats(0, 1),
    skew=st.sampled_from([0, 1, 3, 20]),
    missing=st.sampled_from([0, 0.3]),
    day=st.sampled_from([0, 9]),
)
def test_cardinality_and_missing_share_are_exact(rows, share, skew, missing, day):
    filled = rows - round(rows * missing)
    cardinality = max(round(filled * share), 1)
    tokens = draw(rows, day, kind="categorical", cardinality=cardinality, skew=skew, missing=missing)
    assert (len(tokens), tokens.null_count) == (rows, rows - filled)
    assert pc.count_distinct(tokens).as_py() == cardinality


@pytest.mark.parametrize("cardinality", [69_000, 70_000])
def test_cardinality_is_exact_across_batches(cardinality):
    tokens = draw(100_000, kind="categorical", cardinality=cardinality, skew=1.5, missing=0.3)
    assert pc.count_distinct(tokens).as_py() == cardinality
    lists = draw(40_000, kind="multi_hot", cardinality=cardinality, skew=1.5)
    assert pc.count_distinct(lists.flatten()).as_py() == cardinality


@given(
    alphabet=st.sampled_from(["digits", "hex", "text"]),
    shortest=st.integers(1, 30),
    spread=st.integers(0, 4),
    wanted=st.integers(2, 5000),
)
def test_tokens_are_distinct_and_use_both_ends_of_their_lengths(alphabet, shortest, spread, wanted):
    count = min(wanted, capacity(shortest, shortest + spread))
    tokens = Spelling(alphabet, shortest, shortest + spread, count, salt=7)(np.arange(count)).to_pylist()
    assert len(set(tokens)) == count
    assert (min(map(len, tokens)), max(map(len, tokens))) == (shortest, shortest + spread)


def test_vectors_have_their_width_and_go_missing_whole():
    vectors = draw(1000, kind="dense", width=3, min=-1, max=1, missing=0.25)
    assert vectors.null_count == 250
    numbers = np.array(vectors.drop_null().to_pylist())
    assert numbers.shape == (750, 3)
    assert -1 <= numbers.min() < -0.99 < 0.99 < numbers.max() <= 1
    assert abs(np.corrcoef(numbers.T)[0, 1]) < 0.15
