"""The live block as dense values and buckets."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import tensorflow as tf

from clickrank.schema.feature_spec import Feature, FeatureSpec, Table
from clickrank.schema.live import DAY, LIVE, VALUES, WINDOWS, LiveLayout
from transforms.encoders.encoder import Encoded, Encoder

_PRIOR_CLICKS = 2.0
_BUCKETS = 32


@dataclass(frozen=True)
class LiveEncoder(Encoder):
    """Click rates are relative to that of all rows in the same window, so lost clicks do not lower scores."""

    layout: LiveLayout

    @property
    def dense_names(self) -> list[str]:
        spans = [f"{what} in {minutes} min" for what in ("impressions", "click rate") for minutes in WINDOWS]
        values = [*spans, "first impression", "last impression"]
        return ["has live counts", *(_name(ids, what) for ids in self.layout.counters[1:] for what in values)]

    def features(self) -> Iterator[tuple[Feature, Table]]:
        for ids in self.layout.counters[1:]:
            name = _name(ids, "click rate")
            table = Table(name=name, kind="buckets", rows=2 + _BUCKETS, reserved=2)
            yield Feature(name=name, sources=ids, encoder="live", table=name), table

    def encode(self, raw: Mapping[str, tf.Tensor], spec: FeatureSpec) -> Encoded:
        block = tf.reshape(raw[LIVE], [-1, len(self.layout.counters), VALUES])
        shown, clicked = block[..., 0:-2:2], block[..., 1:-2:2]
        rate = tf.math.divide_no_nan(clicked[:, :1], shown[:, :1])
        lift = tf.math.log((clicked[:, 1:] + _PRIOR_CLICKS) / (shown[:, 1:] * rate + _PRIOR_CLICKS))
        first, last = block[:, 1:, -2:-1], block[:, 1:, -1:]
        ages = tf.where(first > 0, tf.math.log((DAY + 1) / tf.concat([first, DAY + 1 - last], 2)), 0.0)
        values = tf.concat([tf.math.log1p(shown[:, 1:]) / 3, 2 * lift, ages / 4], axis=2)
        is_live = tf.cast(shown[:, 0, -1:] > 0, tf.float32)
        buckets = tf.cast(tf.clip_by_value(lift[..., -1] / 0.1 + _BUCKETS / 2, 0, _BUCKETS - 1), tf.int64)
        rows = tf.where(first[..., 0] > 0, 2 + buckets, tf.cast(is_live, tf.int64))
        dense = tf.concat([is_live, tf.reshape(values, [-1, len(self.dense_names) - 1])], axis=1)
        return Encoded(dense, [(spec.encoded_by("live"), rows)])


def _name(ids: tuple[str, ...], what: str) -> str:
    return f"{' x '.join(ids)}: live {what}"
