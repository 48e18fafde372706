"""What every kind of input must offer."""

import abc
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import tensorflow as tf

from clickrank.config import Config
from clickrank.schema.feature_spec import Feature, FeatureSpec, Table


@dataclass(frozen=True)
class Encoded:
    """An encoder's share of a `Batch`."""

    dense: tf.Tensor | None = None
    """float32 [B, len(dense_names)]."""
    slots: Sequence[tuple[list[Feature], tf.Tensor]] = field(default_factory=list)
    """Features with their int64 [B, total length] rows, or keys if their tables are dynamic."""
    item_weights: tf.Tensor | None = None
    """float32 [B, total length of the lists that have weights]."""


@dataclass(frozen=True)
class Encoder(abc.ABC):
    """Turns all raw columns of one kind into model inputs.

    They go through each op together, so the graph has a few dozen ops however many columns there are.
    That is what keeps tracing, saving and loading short.
    """

    config: Config

    @property
    def dense_names(self) -> list[str]:
        """Of the values that it adds to `dense`."""
        return []

    def prepare(self, raw: Mapping[str, tf.Tensor]) -> Mapping[str, tf.Tensor]:
        """Replaces raw columns for all encoders, before any of them encodes."""
        return raw

    @abc.abstractmethod
    def features(self) -> Iterator[tuple[Feature, Table]]:
        """What it gives the model to look up. The caller sets each feature's `start`."""

    @abc.abstractmethod
    def encode(self, raw: Mapping[str, tf.Tensor], spec: FeatureSpec) -> Encoded:
        """`raw` holds each input column by name, in the form that `signature.raw_form` gives."""
