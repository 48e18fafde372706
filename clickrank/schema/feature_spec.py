"""What Transform tells the Trainer: the layout of a transformed batch, and the tables behind it.

A transformed batch of B rows has these columns. In Parquet the matrices are fixed-size lists, and one
without any slot is left out; the transform graph's outputs follow the same rule.

    dense   float32 [B, dense_width]   scaled values, then a missing flag for each
    ids     int32   [B, id_slots]      rows of the static tables, each counted from its own table's start
    keys    int64   [B, key_slots]     non-negative keys of the dynamic tables
    label   float32 [B]                only in files
    weight  float32 [B]                only in files; ones where the log has no weights

Only a multi-hot feature holds `PADDING`, and only after its tokens. A missing one-hot value has a row
(or key) of its own.
"""

import io
from typing import Literal

import numpy as np
from pydantic import BaseModel

from clickrank import storage
from clickrank.storage.documents import Document

PADDING = -1
FILE_NAME = "features.json"
DTYPES = {"dense": "float32", "ids": "int32", "keys": "int64"}
"""tf.Transform allows no int32, so the graph's outputs are cast to these."""


class Table(BaseModel):
    name: str
    """Any text: a column's name, or that of a shared table. Unique."""
    kind: Literal["vocabulary", "hash", "identity", "buckets", "dynamic"]
    rows: int = 0
    """Including the reserved ones. Zero for a dynamic table."""
    reserved: int = 0
    """Leading rows: first the missing value's, then those of unknown tokens."""


class Feature(BaseModel):
    name: str
    """The raw column; for the buckets of a vector column, `NAME[i]`."""
    table: str
    start: int
    """Its first slot in `ids`, or in `keys` if the table is dynamic."""
    length: int = 1
    multi_hot: bool = False
    combiner: Literal["mean", "sum"] = "mean"


class FeatureSpec(Document):
    dense_width: int
    tables: list[Table]
    """Those of token columns in config order, then those of dense buckets."""
    features: list[Feature]

    def table(self, name: str) -> Table:
        return next(table for table in self.tables if table.name == name)

    def is_dynamic(self, feature: Feature) -> bool:
        return self.table(feature.table).kind == "dynamic"

    @property
    def id_slots(self) -> int:
        return sum(feature.length for feature in self.features if not self.is_dynamic(feature))

    @property
    def key_slots(self) -> int:
        return sum(feature.length for feature in self.features if self.is_dynamic(feature))


def load_spec(features_dir: str) -> FeatureSpec:
    return FeatureSpec.load(storage.join(features_dir, FILE_NAME))


def keys_uri(features_dir: str, table_index: int) -> str:
    return storage.join(features_dir, f"keys-{table_index}.npy")


def load_keys(features_dir: str, table_index: int) -> np.ndarray:
    """A vocabulary table's int64 token keys: item i belongs to row `reserved + i`.

    A token has the same key in every run, which is how a warm start follows it to its new row.
    """
    return np.load(io.BytesIO(storage.read_bytes(keys_uri(features_dir, table_index))), allow_pickle=False)
