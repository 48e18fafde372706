"""What the model gets."""

from collections.abc import Mapping
from typing import Any, TypeAlias

Batch: TypeAlias = Mapping[str, Any]
"""B transformed rows by name: tensors in the graph, NumPy arrays on the way there.

    dense   float32 [B, dense_width]   scaled values and missing flags
    ids     int32   [B, slots]         rows of the static tables, each counted from its own table's start
    keys    int64   [B, slots]         non-negative keys of the dynamic tables
    item_weights  float32 [B, slots]   of the items of weighted lists, from each feature's `weights_start`
    label   float32 [B]                only in training
    weight  float32 [B]                only in training; 1 without weights, and 0 where the label is missing
    position  int32 [B]                only in training, if the log says in which slot a row was shown
    further_labels, further_weights  float32 [B, labels - 1]   the same for the labels after the first

In a shard the matrices are fixed-size lists. One without any slot is left out, there and in the graph.
"""

PADDING = -1
"""It follows a multi-hot feature's tokens. A missing one-hot value has a row or key of its own."""
DTYPES = {"dense": "float32", "ids": "int32", "keys": "int64", "item_weights": "float32"}
"""tf.Transform allows no int32, so the graph's outputs are cast to these."""
FURTHER = ("further_labels", "further_weights")
