import numpy as np
import pytest

from clickrank.judging.metrics.off_policy import estimate, request_sums


def logged(rng, requests=3000, candidates=5, exploration=0.5):
    """An old policy shows one candidate of each request. Also gives the true click rate of our top pick."""
    appeal = rng.normal(-2, 1, (requests, candidates))
    truth, ours = 1 / (1 + np.exp(-appeal)), appeal + rng.normal(0, 0.5, appeal.shape)
    old = appeal + rng.normal(0, 2, appeal.shape)
    chances = exploration / candidates + (1 - exploration) * (old == old.max(axis=1, keepdims=True))
    shown = np.diff(chances.cumsum(axis=1) > rng.random((requests, 1)), prepend=False)
    clicks = shown & (rng.random(appeal.shape) < truth)
    columns = (np.indices(appeal.shape)[0], ours, clicks, np.where(shown, chances, np.nan))
    return [column.ravel() for column in columns], truth[np.arange(requests), ours.argmax(axis=1)].mean()


def test_the_interval_covers_the_true_click_rate_at_its_stated_rate():
    rng = np.random.default_rng(0)
    _, truth = logged(rng, 400_000)
    found = [estimate(request_sums(*logged(rng)[0]), 0.9) for _ in range(500)]
    assert not any(it.doubt for it in found)
    assert 0.865 <= np.mean([it.click_rate.low <= truth <= it.click_rate.high for it in found]) <= 0.935


def test_a_small_log_by_hand():
    nan = np.nan
    columns = [0, 0, 1, 1, 2, 2], [2, 1, 1, 2, 2, 1], [1, 0, 0, 0, 0, 1], [0.5, nan, nan, 0.25, nan, 0.5]
    found = estimate(request_sums(*map(np.array, columns)), 0.95)
    assert (found.click_rate.value, found.effective_sample_size) == pytest.approx((2 / 6, 36 / 20))
    assert "too few" in found.doubt


def test_it_says_when_the_log_cannot_support_an_estimate():
    rng = np.random.default_rng(0)
    columns, _ = logged(rng)
    shown = np.isfinite(columns[-1])
    assert "one row" in estimate(request_sums(*(column[shown] for column in columns)), 0.95).doubt
    assert "hardly ever shows" in estimate(request_sums(*logged(rng, exploration=0)[0]), 0.95).doubt
    assert "only among the rows" in estimate(request_sums(*columns[:3], np.full(len(shown), 0.2)), 0.95).doubt
