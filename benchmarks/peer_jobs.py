"""Vowpal Wabbit and LightGBM, each from a raw log in Criteo's layout to its AUC on the last seventh."""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from benchmarks.criteo_log import DENSE, LABEL, TOKENS, batches

_TREE_MIN_COUNT = 10


def _lines(rows: pa.RecordBatch) -> pa.Array:
    """Tokens as they are, and dense values in buckets of floor(ln(x)^2), each in a namespace of its own."""
    fields = [pc.if_else(pc.equal(rows[LABEL], 1), "1", "-1")]
    for name in DENSE:
        values = rows[name].to_numpy(zero_copy_only=False).astype(np.float64)
        buckets = np.where(values > 2, 3 + np.floor(np.log(np.fmax(values, 1)) ** 2), values)
        fields += [f"|{name}", pa.array(np.nan_to_num(buckets, nan=-999).astype(np.int64)).cast(pa.string())]
    for name in TOKENS:
        fields += [f"|{name}", rows[name].fill_null("none")]
    return pc.binary_join_element_wise(*fields, " ")


def vowpal_wabbit(log: Path, train: int, stop: int, setting: float) -> tuple[np.ndarray, np.ndarray]:
    """One pass of logistic regression, at the learning rate `setting`. Arrow converts the log."""
    import vowpalwabbit

    with tempfile.TemporaryDirectory() as folder:
        labels, seen, started = [], 0, time.perf_counter()
        plain = csv.WriteOptions(include_header=False, quoting_style="none")
        with open(f"{folder}/train", "wb") as first, open(f"{folder}/test", "wb") as second:
            for rows in batches(log):
                rows = rows[: max(stop - seen, 0)]
                lines, cut = pa.table({"line": _lines(rows)}), min(max(train - seen, 0), len(rows))
                csv.write_csv(lines[:cut], first, plain)
                csv.write_csv(lines[cut:], second, plain)
                labels.append(rows[LABEL][cut:].to_numpy())
                seen += len(rows)
        print(json.dumps({"conversion_seconds": time.perf_counter() - started}))
        for options in (
            f"-d {folder}/train -b 24 -l {setting} -f {folder}/model",
            f"-d {folder}/test -t -i {folder}/model -p {folder}/scores",
        ):
            vowpalwabbit.Workspace(f"{options} --loss_function logistic --quiet").finish()
        return np.concatenate(labels), np.loadtxt(f"{folder}/scores")


def lightgbm_trees(log: Path, train: int, stop: int, setting: float) -> tuple[np.ndarray, np.ndarray]:
    """`setting` trees. Tokens that are rare in the training rows share one category."""
    import lightgbm

    table = batches(log).read_all()[:stop]
    inputs = np.empty((len(table), len(TOKENS) + len(DENSE)), np.float32, order="F")
    for place, name in enumerate(TOKENS):
        counts = pc.value_counts(table[name][:train])
        common = counts.field("values").filter(pc.greater_equal(counts.field("counts"), _TREE_MIN_COUNT))
        inputs[:, place] = pc.index_in(table[name], common).fill_null(len(common)).to_numpy()
    for place, name in enumerate(DENSE, len(TOKENS)):
        inputs[:, place] = table[name].to_numpy()
    labels = table[LABEL].to_numpy()
    settings = {"objective": "binary", "learning_rate": 0.1, "feature_fraction": 0.5, "cat_smooth": 100}
    settings |= {"verbose": -1, "num_threads": len(os.sched_getaffinity(0))}
    rows = lightgbm.Dataset(inputs[:train], labels[:train], categorical_feature=list(range(len(TOKENS))))
    return labels[train:], np.asarray(lightgbm.train(settings, rows, int(setting)).predict(inputs[train:]))


PEERS = {"vowpal_wabbit": vowpal_wabbit, "lightgbm": lightgbm_trees}


def auc(labels: np.ndarray, scores: np.ndarray) -> float:
    """By ranks, so that no peer's time holds the import of scikit-learn."""
    _, places, counts = np.unique(scores, return_inverse=True, return_counts=True)
    ranks, clicks = (np.cumsum(counts) - (counts - 1) / 2)[places], int(labels.sum())
    return float((ranks[labels == 1].sum() - clicks * (clicks + 1) / 2) / (clicks * (len(labels) - clicks)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peer_jobs", description=__doc__)
    parser.add_argument("peer", choices=list(PEERS))
    parser.add_argument("log", type=Path)
    parser.add_argument("train", type=int, help="the rows that train")
    parser.add_argument("stop", type=int, help="the rows from there to here evaluate")
    parser.add_argument("setting", type=float)
    given = parser.parse_args()
    print(json.dumps({"auc": auc(*PEERS[given.peer](given.log, given.train, given.stop, given.setting))}))


if __name__ == "__main__":
    main()
