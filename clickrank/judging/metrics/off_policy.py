"""Estimates the click rate of a model's top pick from a log that another policy wrote.

In each request the model picks its best-scored candidate. If the log shows that one, its click counts with
the weight 1 / propensity. The estimate is the weighted mean: self-normalised inverse propensity scoring
(Swaminathan and Joachims, 2015).
"""

import math
from statistics import NormalDist

import numpy as np

from clickrank.judging.results import Estimate, OffPolicy

_MIN_EFFECTIVE_REQUESTS, _MIN_CLICKS = 100, 10
_WEIGHT_TOLERANCE = 0.1


def request_sums(
    requests: np.ndarray, scores: np.ndarray, clicks: np.ndarray, propensities: np.ndarray
) -> np.ndarray:
    """The sums of products of each request's weight, weighted clicks, 1, and whether it has a choice: [4, 4].

    Each array has an entry for each candidate. `requests` numbers them from 0, and a candidate that was not
    shown has the propensity NaN. The sums of different requests add up.
    """
    sizes = np.bincount(requests)
    best = np.full(len(sizes), -np.inf)
    np.fmax.at(best, requests, scores)
    is_top = scores == best[requests]
    picked = (
        is_top / np.maximum(np.bincount(requests, is_top), 1)[requests]
    )  # Tied candidates share the pick.
    weights = np.divide(picked, propensities, np.zeros(len(scores)), where=propensities > 0)
    terms = [np.bincount(requests, weights), np.bincount(requests, weights * clicks), sizes > 0, sizes > 1]
    return np.stack(terms) @ np.stack(terms).T


def estimate(sums: np.ndarray, confidence: float) -> OffPolicy:
    """From the `request_sums` of all requests."""
    (weight, clicks, requests, with_choice), squares = sums[2], sums[0, 0]
    if with_choice < requests / 2:
        doubt = "most requests have one row, so there is nothing to pick from. Log each request's candidates"
        return OffPolicy(requests=round(requests), doubt=doubt)
    found = OffPolicy(requests=round(requests), effective_sample_size=weight**2 / squares if squares else 0)
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    if 0 < clicks < weight:
        rate = clicks / weight
        pull = np.array([-rate, 1])
        error = math.sqrt(max(pull @ sums[:2, :2] @ pull, 0)) / weight
        # On the logit scale the interval stays inside 0 and 1, and holds its level with few clicks.
        factor = math.exp(min(z * error / (rate * (1 - rate)), 50))
        low, high = (rate * f / (1 - rate + rate * f) for f in (1 / factor, factor))
        found.click_rate = Estimate(value=rate, low=low, high=high)
    # With true propensities and all candidates logged, a request's weight is 1 on average.
    mean = weight / requests
    slack = _WEIGHT_TOLERANCE + 3 * math.sqrt(max(squares / requests - mean**2, 0) / requests)
    if mean > 1 + slack:
        found.doubt = (
            f"the weights average {mean:.2f}, not 1, so the pick is only among the rows that were shown. "
            "Log the other candidates too, with a blank label"
        )
    elif mean < 1 - slack:
        found.doubt = f"the weights average {mean:.2f}, not 1: the log hardly ever shows some of the picks"
    elif found.effective_sample_size < _MIN_EFFECTIVE_REQUESTS or clicks**2 <= _MIN_CLICKS * sums[1, 1]:
        found.doubt = "too few of the picks were shown and clicked"
    return found
