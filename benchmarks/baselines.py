"""Logistic regression and LightGBM on a raw log, with clickrank's split: the last seventh evaluates."""

from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.preprocessing import OneHotEncoder

from clickrank.config.data import DataConfig
from clickrank.logs.reader import read_log

_STRENGTHS = (0.01, 0.03, 0.1, 0.3)
_MOST_TREES = 500
_TREE_MIN_COUNT = 10


def run_baselines(log: Path, data: DataConfig, train_rows: int) -> dict[str, dict[str, float]]:
    """Each is tuned on the last sixth of the training rows, and then fitted to all of them."""
    rows = pa.Table.from_batches([parsed.rows for parsed in read_log(str(log), data)]).to_pandas()
    labels = rows[data.label.name].to_numpy()
    dense = rows[[column.name for column in data.of_kind("dense")]].to_numpy(np.float64)
    tokens = np.column_stack([pd.factorize(rows[c.name])[0] + 1 for c in data.of_kind("categorical")])
    known = labels[:train_rows]
    scores = {
        "logistic_regression": _logistic(dense, tokens, known),
        "lightgbm": _trees(dense, tokens, known),
    }
    truth = labels[train_rows:]
    return {
        name: {
            "auc": float(roc_auc_score(truth, found)),
            "log_loss": float(log_loss(truth, found)),
            "calibration": float(found.mean() / truth.mean()),
        }
        for name, found in scores.items()
    }


def _logistic(dense: np.ndarray, tokens: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """On one-hot tokens and dense buckets: floor(ln(x)^2) above 2, the value up to 2, and missing."""
    buckets = np.where(dense > 2, 3 + np.floor(np.log(np.fmax(dense, 1)) ** 2), dense)
    columns = np.hstack([tokens, np.nan_to_num(buckets, nan=-1e9).astype(np.int64)])
    rows, cut = len(labels), len(labels) * 5 // 6
    inputs = OneHotEncoder(handle_unknown="ignore").fit(columns[:rows]).transform(columns)

    def predicted(strength: float, train: int, stop: int | None) -> np.ndarray:
        model = LogisticRegression(C=strength, max_iter=300).fit(inputs[:train], labels[:train])
        return model.predict_proba(inputs[train:stop])[:, 1]

    best = min(_STRENGTHS, key=lambda strength: log_loss(labels[cut:], predicted(strength, cut, rows)))
    return predicted(best, rows, None)


def _trees(dense: np.ndarray, tokens: np.ndarray, labels: np.ndarray) -> np.ndarray:
    rows, cut = len(labels), len(labels) * 5 // 6
    frequent = [
        column * (np.bincount(column[:rows], minlength=column.max() + 1) >= _TREE_MIN_COUNT)[column]
        for column in tokens.T
    ]
    inputs = np.column_stack([*(pd.factorize(column)[0] for column in frequent), dense])
    settings = {
        "objective": "binary",
        "learning_rate": 0.05,
        "feature_fraction": 0.5,
        "cat_smooth": 100,
        "verbose": -1,
    }

    def part(start: int, stop: int) -> lightgbm.Dataset:
        return lightgbm.Dataset(
            inputs[start:stop], labels[start:stop], categorical_feature=list(range(len(frequent)))
        )

    stop = lightgbm.early_stopping(30, verbose=False)
    trial = lightgbm.train(settings, part(0, cut), _MOST_TREES, [part(cut, rows)], callbacks=[stop])
    return np.asarray(lightgbm.train(settings, part(0, rows), trial.best_iteration).predict(inputs[rows:]))
