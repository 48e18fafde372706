"""Verdicts on made-up models: the true logits, plus an error that all seeds share and one of their own."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from clickrank.config.retraining import GateConfig
from clickrank.errors import InputError
from clickrank_app.experiments.statistics import CONFIDENCE, conclude, over_seeds, paired
from tests.clickrank.judging.scored_rows import evaluate, sigmoid, world

GATE = GateConfig(confidence=CONFIDENCE)


def trial(seed, seeds=1, lacks=(0, 0), rows=15_000):
    """The evaluation of two recipes. `lacks` is the error that only the candidate, or the baseline, has."""
    random, logits, labels = world(rows, seed)
    shared, lacked = random.normal(0, 0.4, rows), random.normal(0, 1, rows)

    def trained(lack):
        own = random.normal(0, 0.12 * random.lognormal(0, 0.15), rows)  # Some seeds give a worse model.
        return sigmoid(logits + shared + lack * lacked + own)

    return over_seeds([evaluate(labels, *map(trained, lacks), gate=GATE, pieces=1) for _ in range(seeds)])


def verdict(evaluation, seeds=1):
    return conclude(evaluation, seeds, GATE)[0]


@pytest.mark.parametrize("seeds", [1, 3])
def test_equal_recipes_are_called_different_in_at_most_one_of_twenty_trials(seeds):
    assert sum(verdict(trial(seed, seeds), seeds) != "cannot tell" for seed in range(20)) <= 1


@pytest.mark.parametrize("seeds", [1, 3])
def test_a_planted_gain_of_half_a_point_is_found(seeds):
    trials = [trial(seed, seeds, lacks=(0, 0.252), rows=30_000) for seed in range(10)]
    assert np.mean([one.overall.auc_change.value for one in trials]) == pytest.approx(0.005, abs=0.0005)
    assert Counter(verdict(one, seeds) for one in trials)["better"] >= 9


def test_the_same_loss_is_worse_and_few_rows_cannot_tell():
    assert verdict(trial(0, lacks=(0.252, 0), rows=30_000)) == "worse"
    few = Counter(verdict(trial(seed, lacks=(0.252, 0), rows=500)) for seed in range(10))
    assert (few.most_common()[0][0], few["better"]) == ("cannot tell", 0)


def test_a_gain_that_only_one_seed_shows_is_not_believed():
    steady, erratic = ([trial(0, lacks=(0, lack)) for lack in lacks] for lacks in ([0.3] * 3, (0, 0, 0.6)))
    assert over_seeds(erratic).overall.auc_change.value > over_seeds(steady).overall.auc_change.value
    assert [verdict(over_seeds(found), 3) for found in (steady, erratic)] == ["better", "cannot tell"]


def test_better_ranks_with_worse_probabilities_are_worse():
    random, logits, labels = world(20_000)
    found = evaluate(labels, sigmoid(logits + 1), sigmoid(logits + random.normal(0, 0.5, 20_000)), gate=GATE)
    outcome, reasons = conclude(found, 1, GATE)
    assert (outcome, reasons[-1]) == ("worse", "One figure gains, but the other surely loses.")


def test_a_slice_that_loses_is_named_though_the_whole_gains():
    random, logits, labels = world(30_000)
    sites, noise = np.where(np.arange(30_000) < 3000, "small", "big"), random.normal(0, 1, 30_000)
    scores = (sigmoid(logits + noise * (sites == site)) for site in ("small", "big"))
    outcome, reasons = conclude(evaluate(labels, *scores, sites, GATE), 1, GATE)
    assert (outcome, reasons[-1]) == ("better", "It is surely worse where site=small.")


def test_scores_are_paired_however_they_are_cut_and_other_rows_are_refused():
    table = pa.table({"label": np.int8([0, 1, 1, 0, 1]), "candidate": np.float32([1, 2, 3, 4, 5])})
    both = pa.concat_tables(paired([table[:1], table[1:]], [table[:3], table[3:]]))
    assert both["live"] == both["candidate"]
    for ours, theirs in ([table], [table[:4]]), ([table[:4]], [table]), ([table[:4]], [table[1:]]):
        with pytest.raises(InputError, match="different rows"):
            list(paired(ours, theirs))
