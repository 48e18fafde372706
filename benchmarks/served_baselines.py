"""Online logistic regression, and LightGBM with trailing counts, scored as a backtest scores clickrank."""

from collections.abc import Iterator

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.feature_extraction import FeatureHasher
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import log_loss, roc_auc_score

from clickrank.config import Config
from clickrank.logs.periods.by_time import ByPeriod
from clickrank.logs.reader import read_log

_HALF_LIVES = (3, 24, 336)
_FEW_TOKENS = 100


def served_baselines(config: Config, count: int) -> dict[str, dict[str, float]]:
    """Each of the last `count` periods is scored by what the periods before it have taught."""
    table = pa.Table.from_batches([parsed.rows for parsed in read_log(str(config.data.path), config.data)])
    starts = ByPeriod(config.task, config.window.hours, 0)(table)
    order = np.argsort(starts, kind="stable")
    rows, starts = table.take(order).to_pandas(), starts[order]
    labels, first = (
        rows[config.task.label.name].to_numpy(),
        int(np.searchsorted(starts, np.unique(starts)[-count])),
    )
    scores = {
        "online_logistic_regression": _online(rows, labels, starts, config)[first:],
        "lightgbm_with_counts": _trees(rows, labels, starts, first, config),
    }
    truth = labels[first:]
    return {
        name: {
            "auc": float(roc_auc_score(truth, found)),
            "log_loss": float(log_loss(truth, found)),
            "calibration": float(found.mean() / truth.mean()),
        }
        for name, found in scores.items()
    }


def _periods(starts: np.ndarray) -> Iterator[slice]:
    edges = [*np.flatnonzero(np.diff(starts, prepend=-1)), len(starts)]
    return (slice(edges[at], edges[at + 1]) for at in range(len(edges) - 1))


def _online(rows: pd.DataFrame, labels: np.ndarray, starts: np.ndarray, config: Config) -> np.ndarray:
    columns = [rows[c.name].astype(str) for c in config.data.of_kind("categorical")]
    columns += [
        pd.qcut(rows[c.name], 20, labels=False, duplicates="drop").astype(str)
        for c in config.data.of_kind("dense")
    ]
    tokens = zip(*(f"{at}=" + column for at, column in enumerate(columns)), strict=True)
    inputs = FeatureHasher(1 << 20, input_type="string", alternate_sign=False).transform(tokens)
    model = SGDClassifier("log_loss", alpha=1e-7, learning_rate="constant", eta0=0.02, shuffle=False)
    scores = np.full(len(rows), labels.mean())
    for period in _periods(starts):
        if period.start:
            scores[period] = model.predict_proba(inputs[period])[:, 1]
        model.partial_fit(inputs[period], labels[period], classes=[0, 1])
    return scores


def _trees(
    rows: pd.DataFrame, labels: np.ndarray, starts: np.ndarray, first: int, config: Config
) -> np.ndarray:
    """The counts advance with each period. The trees are fitted once a day, on the week before."""
    features = [rows[column.name].to_numpy(np.float64) for column in config.data.of_kind("dense")]
    for column in config.data.of_kind("categorical"):
        codes = pd.factorize(rows[column.name])[0] + 1
        features += [codes] if codes.max() <= _FEW_TOKENS else []
        features += list(_trailing(codes, labels, starts, config.window.hours).T)
    inputs, scores = np.column_stack(features), np.zeros(len(rows))
    settings = {
        "objective": "binary",
        "learning_rate": 0.05,
        "min_data_in_leaf": 200,
        "feature_fraction": 0.7,
        "verbose": -1,
    }
    for day in np.unique(starts[first:] // 24):
        known, today = (starts // 24 < day) & (starts // 24 >= day - 8), starts // 24 == day
        scores[today] = lightgbm.train(settings, lightgbm.Dataset(inputs[known], labels[known]), 150).predict(
            inputs[today]
        )
    return scores[first:]


def _trailing(codes: np.ndarray, labels: np.ndarray, starts: np.ndarray, hours: int) -> np.ndarray:
    """Each row's token's impressions and click rate at each half-life, as they stood before its period."""
    shown, clicked = np.zeros((2, codes.max() + 1, len(_HALF_LIVES)))
    found, fading = np.zeros((len(codes), 2 * len(_HALF_LIVES))), 0.5 ** (hours / np.array(_HALF_LIVES))
    for period in _periods(starts):
        own, rate = codes[period], (clicked.sum() + 1) / (shown.sum() + 2)
        found[period] = np.hstack([shown[own], (clicked[own] + 10 * rate) / (shown[own] + 10)])
        shown = shown * fading + np.bincount(own, minlength=len(shown))[:, None]
        clicked = clicked * fading + np.bincount(own, labels[period], len(shown))[:, None]
    return found
