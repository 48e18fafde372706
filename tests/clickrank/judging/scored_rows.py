"""Generated labels and scores, and their evaluation without Beam."""

import numpy as np
import pyarrow as pa

from clickrank.config.retraining import GateConfig
from clickrank.judging.metrics import comparison


def sigmoid(logits):
    return (1 / (1 + np.exp(-logits))).astype(np.float32)


def world(rows, seed=0, bias=-1.2):
    """A generator, true logits, and labels drawn from them."""
    random = np.random.default_rng(seed)
    logits = random.normal(bias, 1.2, rows)
    return random, logits, (random.random(rows) < sigmoid(logits)).astype(np.int8)


def evaluate(labels, candidate, live=None, sites=None, gate=None, pieces=3):
    columns = {"label": labels, "weight": np.ones(len(labels), np.float32), "candidate": candidate}
    columns |= {} if live is None else {"live": live}
    slices = {}
    if sites is not None:
        sites = pa.chunked_array([pa.array(sites, pa.string())])
        slices["site"] = comparison.commonest_values(sites)
        columns["slice_0"] = comparison.slice_codes(sites, slices["site"])
    table = pa.table(columns)
    parts = [table.take(rows) for rows in np.array_split(np.arange(len(table)), pieces)]
    return comparison.compare(lambda: parts, slices, gate or GateConfig())
