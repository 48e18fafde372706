import numpy as np
import pyarrow as pa
import pytest

from clickrank.config.retraining import GateConfig
from clickrank.judging.gate import Circumstances, blocking, judge
from clickrank.judging.metrics.comparison import compare
from clickrank.judging.results import Estimate
from tests.clickrank.judging.scored_rows import evaluate, sigmoid, world

_, LOGITS, LABELS = world(20_000)
GOOD = sigmoid(LOGITS)


def failures(labels, candidate, live=None, sites=None, override=None, gate=None, **facts):
    gate = gate or GateConfig()
    facts = Circumstances(**{"live_version": None if live is None else 1} | facts)
    checks = judge(evaluate(labels, candidate, live, sites, gate), facts, gate)
    return {f"{check.name} {check.subject}".strip() for check in blocking(checks, override)}


def blurred(amount, seed, logits=LOGITS):
    return sigmoid(logits + np.random.default_rng(seed).normal(0, amount, len(logits)))


def test_a_good_first_model_and_a_better_one_pass():
    assert failures(LABELS, GOOD) == failures(LABELS, GOOD, blurred(0.5, 1)) == set()


def test_noise_does_not_block_an_equally_good_model():
    assert not any(failures(LABELS, blurred(0.2, seed), blurred(0.2, seed + 50)) for seed in range(12))


def test_a_worse_model_is_held():
    assert failures(LABELS, blurred(0.4, 1), GOOD) == {"max_auc_drop", "max_log_loss_rise"}


def test_a_changed_recipe_that_is_surely_worse_is_held_however_little():
    _, logits, labels = world(400_000)
    scores = labels, blurred(0.06, 1, logits), sigmoid(logits)
    assert failures(*scores) == set()
    assert failures(*scores, changed_recipe=True) == {"worse_recipe"}
    assert failures(*scores, changed_recipe=True, override="it is smaller") == set()
    allowed = GateConfig(max_auc_drop=0.005, max_log_loss_rise=0.01)
    assert failures(*scores, changed_recipe=True, gate=allowed) == set()
    assert failures(LABELS, blurred(0.2, 1), blurred(0.2, 2), changed_recipe=True) == set()


def test_rows_too_few_to_rule_out_harm_pass_nothing():
    few = slice(150)
    assert "max_possible_auc_drop" in failures(LABELS[few], blurred(0.8, 1)[few], blurred(0.8, 2)[few])


def test_shuffled_labels_are_held():
    assert "min_auc" in failures(np.random.default_rng(0).permutation(LABELS), GOOD)


@pytest.mark.parametrize(
    "value, low, limit, passes",
    [
        (0.57, 0.53, 0.55, True),
        (0.57, 0.51, 0.55, False),
        (0.54, 0.53, 0.55, False),
        (0.57, 0.53, 0.56, False),
    ],
    ids=["beats chance", "may be noise", "too weak", "the user's floor"],
)
def test_the_default_floor_passes_a_weak_model_that_surely_beats_chance(value, low, limit, passes):
    evaluation = evaluate(LABELS, GOOD)
    evaluation.overall.candidate.auc = Estimate(value=value, low=low, high=2 * value - low)
    held = blocking(judge(evaluation, Circumstances(), GateConfig(min_auc=limit)), None)
    assert [check.name for check in held] == ([] if passes else ["min_auc"])


@pytest.mark.parametrize("shift", [-0.4, 0.4])
def test_a_miscalibrated_model_is_held(shift):
    assert failures(LABELS, sigmoid(LOGITS + shift)) == {"calibration"}


def test_one_nan_is_held_even_with_an_override():
    scores = np.where(np.arange(len(GOOD)) == 7, np.nan, GOOD)
    assert failures(LABELS, scores, GOOD, override="please") == {"finite_scores"}


@pytest.mark.parametrize("label", [0, 1])
def test_one_class_is_held_even_with_an_override(label):
    assert failures(np.full_like(LABELS, label), GOOD, override="please") == {"both_classes"}


def test_an_empty_gate_is_held():
    evaluation = evaluate(LABELS, GOOD)
    evaluation.overall = evaluation.overall.model_copy(update={"rows": 0, "clicks": 0})
    assert blocking(judge(evaluation, Circumstances(), GateConfig()), "please")


def test_too_few_rows_or_clicks_are_held():
    assert {"min_rows", "min_clicks"} <= failures(LABELS[:20], GOOD[:20])


def test_a_baseline_that_should_exist_must_score():
    assert failures(LABELS, GOOD, live_version=3, live_fault="gone") == {"baseline"}
    assert failures(LABELS, GOOD, live_version=3) == {"baseline"}
    assert failures(LABELS, GOOD, GOOD * np.nan) == {"baseline"}


@pytest.mark.parametrize("who", ["candidate_saw_rows", "live_saw_rows"])
def test_rows_that_a_model_trained_on_prove_nothing(who):
    assert failures(LABELS, GOOD, GOOD, **{who: True}) == {"unseen_rows"}


def test_a_rolled_back_model_returns_only_with_an_override():
    assert failures(LABELS, GOOD, GOOD, rolled_back=2) == {"not_rolled_back"}
    assert failures(LABELS, GOOD, GOOD, rolled_back=2, override="the fault was elsewhere") == set()


def test_harm_to_one_slice_is_held_unless_the_slice_is_too_small_to_judge():
    sites = np.where(np.arange(len(LABELS)) < 1500, "small", "large")
    live = blurred(0.45, 3)
    candidate = np.where(sites == "small", blurred(1.5, 4), GOOD)
    assert failures(LABELS, candidate, live) == set()
    assert "max_auc_drop site=small" in failures(LABELS, candidate, live, sites)
    assert failures(LABELS, candidate, live, sites, gate=GateConfig(slice_min_rows=2000)) == set()


def test_noise_passes_a_small_first_release_at_most_once_in_a_hundred():
    random = np.random.default_rng(0)
    trials = [
        failures((random.random(150) < 0.2).astype(int), random.uniform(0.15, 0.25, 150)) for _ in range(400)
    ]
    assert sum(not failed for failed in trials) <= 4


def test_calibration_that_may_be_far_off_does_not_pass_on_an_overlap():
    few = slice(120)
    assert "max_possible_miscalibration" in failures(
        LABELS[few], sigmoid(LOGITS + 1.6)[few], gate=GateConfig(calibration=(0.5, 1.5))
    )


def test_a_change_that_is_surely_worse_is_not_called_within():
    gate = GateConfig(max_auc_drop=0.5)
    checks = judge(evaluate(LABELS, blurred(0.4, 1), GOOD), Circumstances(live_version=1), gate)
    assert "worse, but by less than" in next(
        check.message for check in checks if check.name == "max_auc_drop"
    )


def test_the_rows_of_one_request_count_as_one():
    def margin(**columns):
        scores = {
            "label": np.repeat(LABELS[:2000], 9),
            "weight": np.ones(18_000),
            "candidate": np.repeat(GOOD[:2000], 9),
        }
        auc = compare(lambda: [pa.table(scores | columns)], {}, GateConfig()).overall.candidate.auc
        return auc.high - auc.value

    assert margin(group=np.repeat(np.arange(2000), 9)) == pytest.approx(3 * margin())


def test_equal_models_pass_many_slices():
    sites = (np.arange(len(LABELS)) % 19).astype(str)
    gate = GateConfig(max_auc_drop=0, max_log_loss_rise=0)
    held = [
        failures(LABELS, blurred(0.1, seed), blurred(0.1, seed + 50), sites, gate=gate) for seed in range(20)
    ]
    assert sum(any("site=" in name for name in failed) for failed in held) <= 1


def test_a_column_that_all_but_decides_the_label_is_named_and_a_strong_one_passes():
    leaky = sigmoid(LOGITS + 9 * (LABELS - 0.5))
    assert "max_column_auc play_ms" in failures(LABELS, leaky, column_aucs={"site": 0.6, "play_ms": 0.99})
    assert failures(LABELS, GOOD, column_aucs={"site": 0.9}) == set()
    assert (
        failures(LABELS, leaky, column_aucs={"play_ms": 0.99}, gate=GateConfig(max_column_auc=None)) == set()
    )


@pytest.mark.parametrize(("without_it", "failed"), [(0.7, ["converted"]), (0.85, [])])
def test_a_sudden_gain_that_rests_on_one_column(without_it, failed):
    leaky = np.where((LABELS == 1) & (np.arange(len(LABELS)) % 2 == 0), 0.999, GOOD / 2)
    evaluation = evaluate(LABELS, leaky, GOOD)
    evaluation.auc_without = {
        "": evaluation.overall.candidate.auc.value,
        "converted": without_it,
        "site": 0.86,
    }
    facts = Circumstances(
        1, routine=True, live_auc=evaluation.overall.live.auc.value, column_aucs={"converted": 0.75}
    )
    checks = blocking(judge(evaluation, facts, GateConfig()), None)
    assert [check.subject for check in checks if check.name == "max_column_auc"] == failed


def test_a_model_that_wins_only_on_its_own_period_is_caught_by_the_reserve():
    evaluation = evaluate(LABELS, GOOD, blurred(0.3, 1))
    evaluation.holdout, evaluation.reserve = (
        evaluation.overall,
        evaluate(LABELS, sigmoid(LOGITS - 1.2), GOOD).overall,
    )
    [check] = blocking(judge(evaluation, Circumstances(1, routine=True), GateConfig()), None)
    assert check.message.startswith("On the validation set: Log loss")


@pytest.mark.parametrize(
    ("shift", "new_ids_rate", "failed"),
    [
        (0, 1, set()),
        (0.7, 1, {"as served"}),
        (-0.7, 1, {"as served"}),
        (-0.7, 2, set()),
        (0.7, 2, {"as served"}),
    ],
)
def test_the_export_is_calibrated_with_its_own_counters_but_for_the_ageing_of_its_ids(
    shift, new_ids_rate, failed
):
    evaluation = evaluate(LABELS, GOOD)
    evaluation.as_served = evaluate(LABELS, sigmoid(LOGITS + shift)).overall
    evaluation.tokens = [
        evaluation.overall.model_copy(update={"column": "item", "value": value, "clicks": clicks})
        for value, clicks in (("known", 2000), ("new", 2000 * new_ids_rate))
    ]
    assert {
        check.subject for check in blocking(judge(evaluation, Circumstances(), GateConfig()), None)
    } == failed
