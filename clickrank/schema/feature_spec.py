"""What Transform tells the Trainer: the features of a `Batch`, and the tables behind them."""

import io
from typing import Literal

import numpy as np
from pydantic import BaseModel

from clickrank import storage
from clickrank.storage.documents import Document

FILE_NAME = "features.json"


class Table(BaseModel):
    name: str
    """Any text: a column's name, or that of a shared table. Unique."""
    kind: Literal["vocabulary", "hash", "identity", "buckets", "dynamic"]
    rows: int = 0
    """Including the reserved ones. Zero for a dynamic table."""
    reserved: int = 0
    """Leading rows: first the missing value's, then those of unknown tokens."""

    @property
    def own_rows(self) -> int:
        return self.rows - self.reserved


class Feature(BaseModel, frozen=True):
    """One input that the model looks up: its source columns, its encoder and its table."""

    name: str
    """The raw column; for the buckets of a vector column, `NAME[i]`."""
    sources: tuple[str, ...] = ()
    encoder: str = ""
    table: str
    start: int = 0
    """Its first slot in `ids`, or in `keys` if the table is dynamic."""
    length: int = 1
    multi_hot: bool = False
    combiner: Literal["mean", "sum", "attention"] = "mean"
    refers_to: str | None = None
    """For a sequence, whose slots start with the newest item: the candidate's feature."""
    weights_start: int | None = None
    """For a list with weights: its first slot in `item_weights`."""


class FeatureSpec(Document):
    dense_width: int
    dense_names: list[str] = []
    tables: list[Table]
    """Those of token columns in config order, then those of buckets, then those of crosses."""
    features: list[Feature]

    def table(self, name: str) -> Table:
        return next(table for table in self.tables if table.name == name)

    def is_dynamic(self, feature: Feature) -> bool:
        return self.table(feature.table).kind == "dynamic"

    def encoded_by(self, encoder: str) -> list[Feature]:
        return [feature for feature in self.features if feature.encoder == encoder]

    @property
    def widths(self) -> dict[str, int]:
        """Of the matrices that a `Batch` holds."""
        keys = sum(feature.length for feature in self.features if self.is_dynamic(feature))
        widths = {"dense": self.dense_width, "ids": sum(f.length for f in self.features) - keys, "keys": keys}
        widths["item_weights"] = sum(f.length for f in self.features if f.weights_start is not None)
        return {name: width for name, width in widths.items() if width}


def load_spec(features_dir: str) -> FeatureSpec:
    return FeatureSpec.load(storage.join(features_dir, FILE_NAME))


def keys_uri(features_dir: str, table_index: int) -> str:
    return storage.join(features_dir, f"keys-{table_index}.npy")


def load_keys(features_dir: str, table_index: int) -> np.ndarray:
    """A vocabulary table's int64 token keys: item i belongs to row `reserved + i`.

    A token has the same key in every run, which is how a warm start follows it to its new row.
    """
    return np.load(io.BytesIO(storage.read_bytes(keys_uri(features_dir, table_index))), allow_pickle=False)
