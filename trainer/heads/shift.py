"""The constant that brings a model's mean probability to a given level."""

import numpy as np


def probabilities(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(np.asarray(logits, float) / 2)) / 2


def matching_shift(
    logits: np.ndarray, wanted: np.ndarray, weights: np.ndarray, low: float, high: float
) -> float:
    """What to add to the logits, from `low` to `high`, so that they predict as many clicks as `wanted`."""
    clicks = np.sum(weights * wanted)
    for _ in range(30):
        middle = (low + high) / 2
        too_few = np.sum(weights * probabilities(logits + middle)) < clicks
        low, high = (middle, high) if too_few else (low, middle)
    return low
