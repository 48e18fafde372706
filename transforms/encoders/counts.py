"""The counts of each row's ids, as dense values and as buckets, and the marking of new ids."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from clickrank.config import Config
from clickrank.schema.counters import COUNTS, NEW, NO_HISTORY, CounterLayout
from clickrank.schema.feature_spec import Feature, FeatureSpec, Table
from transforms.encoders.encoder import Encoded, Encoder

_BUCKETS = 41
_RESERVED = 2
"""A bucket for rows without history, and one for new ids."""
# For ln(1 + impressions), the log of the relative click rate, and ln(1 + age in hours). They are fixed, not
# fitted, so that a value means the same in every run.
_LOWEST, _BUCKET_WIDTH = (0.0, -3.0, 0.0), (0.5, 0.15, 0.25)
_CENTRE, _SCALE = (0.0, 0.0, 3.0), (1 / 3, 2.0, 0.5)


@dataclass(frozen=True)
class CountsEncoder(Encoder):
    layout: CounterLayout

    @property
    def dense_names(self) -> list[str]:
        return [
            name
            for counter in self.layout.counters
            for name in (*self._names(counter), f"{' x '.join(counter)}: is new")
        ]

    def prepare(self, raw: Mapping[str, tf.Tensor]) -> Mapping[str, tf.Tensor]:
        """A new id is looked up as a missing one, whatever its table, and its counts say that it is new.

        So in training too, where a vocabulary drawn from the whole window would know it. Otherwise its own
        row would learn what belongs to being new, and the next new id would be scored as a rare old one.
        """
        marked = dict(raw)
        for name in self.layout.single_columns if self.config.counters.mark_new else ():
            is_new = tf.equal(raw[COUNTS][:, self.layout.place((name,)).stop - 1], NEW)
            marked[name] = tf.where(is_new, "", raw[name])
        return marked

    def features(self) -> Iterator[tuple[Feature, Table]]:
        for counter in self.layout.counters:
            for name in self._names(counter):
                table = Table(name=name, kind="buckets", rows=_RESERVED + _BUCKETS, reserved=_RESERVED)
                yield (
                    Feature(name=name, sources=self.layout.ids_of(counter), encoder="counts", table=name),
                    table,
                )

    def encode(self, raw: Mapping[str, tf.Tensor], spec: FeatureSpec) -> Encoded:
        layout, repeats = self.layout, [len(self.layout.half_lives)] * 2 + [1]
        lowest, width, centre, scale = (
            np.repeat(x, repeats).astype(np.float32) for x in (_LOWEST, _BUCKET_WIDTH, _CENTRE, _SCALE)
        )
        counts = tf.reshape(raw[COUNTS][:, 1:], [-1, len(layout.counters), layout.values])
        age = counts[..., -1:]
        since = hours_since_counted(raw, self.config)[:, None, None]
        values = tf.concat([counts[..., :-1], tf.math.log1p(tf.maximum(age, 0) + since)], axis=2)
        dense = tf.concat(
            [tf.where(age >= 0, (values - centre) * scale, 0.0), tf.cast(tf.equal(age, NEW), tf.float32)],
            axis=2,
        )
        buckets = tf.cast(tf.clip_by_value((values - lowest) / width, 0, _BUCKETS - 1), tf.int64) + _RESERVED
        rows = tf.where(age >= 0, buckets, tf.cast(tf.not_equal(age, NO_HISTORY), tf.int64))
        features = spec.encoded_by("counts")
        return Encoded(
            tf.reshape(dense, [-1, len(self.dense_names)]),
            [(features, tf.reshape(rows, [-1, len(features)]))],
        )

    def _names(self, counter: tuple[str, ...]) -> list[str]:
        spans = [
            f"{what} over {hours:g} h"
            for what in ("impressions", "click rate")
            for hours in self.layout.half_lives
        ]
        return [f"{' x '.join(counter)}: {what}" for what in (*spans, "age")]


def hours_since_counted(raw: Mapping[str, tf.Tensor], config: Config) -> tf.Tensor:
    """A row without a time is taken to lie in the middle of the next period."""
    counted_at, middle = raw[COUNTS][:, 0], config.window.hours / 2
    if not (time := config.task.time):
        return tf.fill(tf.shape(counted_at), middle)
    hours = tf.cast(raw[time.name] - tf.cast(counted_at, tf.float64), tf.float32)
    return tf.where(tf.math.is_nan(hours), middle, tf.maximum(hours, 0))
