"""Dense values: scaling and buckets, fitted on a sample of the training rows and applied in the graph."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf
from pydantic import BaseModel

from clickrank.config import Config
from clickrank.config.features import DenseEncoding
from clickrank.schema.feature_spec import Feature, FeatureSpec, Table
from clickrank.storage.documents import Document
from transforms.encoders.encoder import Encoded, Encoder

FILE_NAME = "dense.json"
_MOST_DEVIATIONS = 10.0
_LARGEST = float(np.finfo(np.float32).max)
# Upper bounds of the buckets: the value itself up to 2, then floor(ln(x)^2) up to about 5e9.
_LOG_BOUNDS = [-3, -2, -1, 0, 1, 2, *np.exp(np.sqrt(np.arange(2, 500))).astype(np.float32).tolist()]


class DenseSlot(BaseModel):
    """One number of a row: a dense column, or one item of a vector column."""

    name: str
    scaling: str
    mean: float = 0
    deviation: float = 1
    bounds: list[float] | None = None
    """Inclusive upper bounds of all buckets but the last. None: it has no buckets."""
    is_fitted: bool = True
    """False if the rows held no value to fit it to. A warm start then tries again."""


class DenseScaling(Document):
    slots: list[DenseSlot]


@dataclass(frozen=True)
class DenseEncoder(Encoder):
    scaling: DenseScaling

    @property
    def dense_names(self) -> list[str]:
        return [slot.name + suffix for suffix in ("", " is missing") for slot in self.scaling.slots]

    def features(self) -> Iterator[tuple[Feature, Table]]:
        sources = [
            column.name for column in self.config.encoded.of_kind("dense") for _ in range(column.width)
        ]
        for slot, source in zip(self.scaling.slots, sources, strict=True):
            if slot.bounds is not None:
                table = Table(name=slot.name, kind="buckets", rows=len(slot.bounds) + 2, reserved=1)
                yield Feature(name=slot.name, sources=(source,), encoder="dense", table=slot.name), table

    def encode(self, raw: Mapping[str, tf.Tensor], spec: FeatureSpec) -> Encoded:
        if not (columns := self.config.encoded.of_kind("dense")):
            return Encoded()
        values = tf.concat([tf.reshape(raw[c.name], [-1, c.width]) for c in columns], axis=1)
        bucketed, slots = spec.encoded_by("dense"), self.scaling.slots
        return Encoded(scale(values, slots), [(bucketed, bucket_ids(values, slots))] if bucketed else [])


def fit(config: Config, samples: Iterable[pa.Table], earlier: DenseScaling | None = None) -> DenseScaling:
    """The scaling of each dense column, from samples of the training rows.

    What `earlier` has fitted stays, since weights have learnt it. If that is all, no sample is read.
    """
    kept = {slot.name: slot for slot in (earlier.slots if earlier else ()) if slot.is_fitted}
    sample = functools.cache(lambda: pa.concat_tables(samples))
    slots = []
    for column in config.encoded.of_kind("dense"):
        names = [column.name] if column.width == 1 else [f"{column.name}[{i}]" for i in range(column.width)]
        if not all(name in kept for name in names):
            values = sample()[column.name] if column.width == 1 else pc.list_flatten(sample()[column.name])
            for name, numbers in zip(names, values.to_numpy().reshape(-1, column.width).T, strict=True):
                encoding = config.features.for_dense(column)
                slots.append(kept.get(name) or _fit_slot(name, numbers[np.isfinite(numbers)], encoding))
        else:
            slots += [kept[name] for name in names]
    return DenseScaling(slots=slots)


def _fit_slot(name: str, numbers: np.ndarray, encoding: DenseEncoding) -> DenseSlot:
    slot = DenseSlot(name=name, scaling=encoding.scaling, is_fitted=bool(numbers.size))
    if encoding.scaling in ("log", "standard") and numbers.size:
        wide = numbers.astype(np.float64)
        scaled = np.sign(wide) * np.log1p(np.abs(wide)) if encoding.scaling == "log" else wide
        slot.mean = float(scaled.mean())
        slot.deviation = float(scaled.std()) if np.ptp(scaled) > 1e-30 else 1.0
    if encoding.buckets == "log":
        slot.bounds = _LOG_BOUNDS
    elif encoding.buckets == "quantile":
        shares = np.arange(1, encoding.max_buckets) / encoding.max_buckets
        slot.bounds = (
            np.unique(np.quantile(numbers, shares, method="inverted_cdf")).tolist() if numbers.size else []
        )
    return slot


def scale(values: tf.Tensor, slots: list[DenseSlot]) -> tf.Tensor:
    """[B, D] raw values, NaN where missing, to [B, 2 D]: the scaled values, then the missing flags."""

    def uses(*scalings: str) -> np.ndarray:
        return np.array([slot.scaling in scalings for slot in slots])

    missing = tf.math.is_nan(values)
    values = tf.clip_by_value(values, np.where(uses("reference"), 0, -_LARGEST).astype(np.float32), _LARGEST)
    values = tf.where(uses("log", "reference"), tf.sign(values) * tf.math.log1p(tf.abs(values)), values)
    values = (values - [slot.mean for slot in slots]) / [slot.deviation for slot in slots]
    limit = np.where(uses("log", "standard"), _MOST_DEVIATIONS, _LARGEST).astype(np.float32)
    values = tf.where(missing, 0.0, tf.clip_by_value(values, -limit, limit))
    return tf.concat([values, tf.cast(missing, tf.float32)], axis=1)


def bucket_ids(values: tf.Tensor, slots: list[DenseSlot]) -> tf.Tensor:
    """[B, D] raw values to a row for each slot that has buckets. Row 0 is the missing value's."""
    bounds = {at: slot.bounds for at, slot in enumerate(slots) if slot.bounds is not None}
    table = np.full((len(bounds), max(map(len, bounds.values())) + 1), np.inf, np.float32)
    for row, found in zip(table, bounds.values(), strict=True):
        row[: len(found)] = found
    values = tf.gather(values, list(bounds), axis=1)
    buckets = tf.transpose(tf.searchsorted(table, tf.transpose(values), side="left", out_type=tf.int64))
    return tf.where(tf.math.is_nan(values), np.int64(0), buckets + 1)
