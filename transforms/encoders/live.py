"""The live block as dense values and buckets, alone and added to the counters of the export."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from clickrank.schema.counters import COUNTS, CounterLayout
from clickrank.schema.feature_spec import Feature, FeatureSpec, Table
from clickrank.schema.live import DAY, LIVE, VALUES, WINDOWS, LiveLayout
from transforms.encoders.counts import hours_since_counted
from transforms.encoders.encoder import Encoded, Encoder

_RESERVED = 2
"""For an id without impressions: a bucket for rows without live counts, and one for rows with them."""
_BUCKETS = {"click rate in all": 32, "age": 32, f"impressions and click rate in {WINDOWS[0]} min": 10 * 16}


@dataclass(frozen=True)
class LiveEncoder(Encoder):
    """Click rates are relative to that of all rows in the same window, so lost clicks do not lower scores.

    Without live counts, the values "in all" are the export's own. So both modes train the same weights for
    them, which a rare label needs: the blanked requests alone have too few clicks.
    """

    layout: LiveLayout
    exported: CounterLayout

    @property
    def dense_names(self) -> list[str]:
        spans = [*(f"{minutes} min" for minutes in WINDOWS), "all"]
        values = [f"{what} in {span}" for what in ("impressions", "click rate") for span in spans]
        values += ["first impression", "last impression", "age"]
        overall = ["has live counts", *(f"live: share of the next window in {n} min" for n in WINDOWS[:2])]
        return [*overall, *(_name(ids, what) for ids in self.layout.counters[1:] for what in values)]

    def features(self) -> Iterator[tuple[Feature, Table]]:
        for ids in self.layout.counters[1:]:
            for what, buckets in _BUCKETS.items():
                table = Table(
                    name=_name(ids, what), kind="buckets", rows=_RESERVED + buckets, reserved=_RESERVED
                )
                yield Feature(name=table.name, sources=ids, encoder="live", table=table.name), table

    def encode(self, raw: Mapping[str, tf.Tensor], spec: FeatureSpec) -> Encoded:
        block = tf.reshape(raw[LIVE], [-1, len(self.layout.counters), VALUES])
        overall, own = block[:, :1], block[:, 1:]
        rates = tf.math.divide_no_nan(overall[..., 1:-2:2], overall[..., 0:-2:2])
        shown, clicked, first, last = own[..., 0:-2:2], own[..., 1:-2:2], own[..., -2:-1], own[..., -1:]
        all_shown, all_clicked, hours = self._in_all(raw, shown, clicked, first, rates[..., -1:])
        expected = tf.concat([shown * rates, all_shown * rates[..., -1:]], 2)
        lifts = tf.math.log(
            (tf.concat([clicked, all_clicked], 2) + self.exported.smoothing)
            / (expected + self.exported.smoothing)
        )
        sizes = tf.math.log1p(tf.concat([shown, all_shown], 2))
        recency = tf.where(first > 0, tf.math.log((DAY + 1) / tf.concat([first, DAY + 1 - last], 2)), 0.0)
        is_live = tf.cast(overall[..., -2:-1] > 0, tf.float32)
        values = tf.concat([sizes / 3, 2 * lifts, recency / 4, tf.math.log1p(hours) / 2], 2)
        buckets = [
            _bucket(lifts[..., -1:] / 0.1 + 16, 32),
            _bucket(3 * tf.math.log1p(6 * hours), 32),
            16 * _bucket(sizes[..., :1] / np.log(2), 10) + _bucket(lifts[..., :1] / 0.2 + 8, 16),
        ]
        is_known = tf.concat([all_shown + first, all_shown + first, first], 2) > 0
        rows = tf.where(is_known, _RESERVED + tf.concat(buckets, 2), tf.cast(is_live, tf.int64))
        features = spec.encoded_by("live")
        # These near 1 in a server that has just started, to which every id looks young.
        shares = tf.math.divide_no_nan(block[:, 0, 0:4:2], block[:, 0, 2:6:2])
        dense = tf.concat([is_live[:, 0], 2 * shares, tf.reshape(values, [-1, len(self.dense_names) - 3])], 1)
        return Encoded(dense, [(features, tf.reshape(rows, [-1, len(features)]))])

    def _in_all(
        self,
        raw: Mapping[str, tf.Tensor],
        shown: tf.Tensor,
        clicked: tf.Tensor,
        first: tf.Tensor,
        rate: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Each id's impressions, clicks and age in hours: the export's longest memory, plus later ones."""
        exported, prior = self.exported, self.exported.smoothing
        counts = tf.pad(raw[COUNTS], [[0, 0], [0, 1]])  # A counter that the export lacks reads these zeros.
        lives = len(exported.half_lives)
        places = [
            exported.place(ids).start + np.array([lives - 1, 2 * lives - 1, 2 * lives])
            if lives and ids in exported.counters
            else [exported.width] * 3
            for ids in self.layout.counters[1:]
        ]
        size, lift, age = tf.split(tf.gather(counts, np.array(places), axis=1), 3, axis=2)
        old_shown = tf.math.expm1(size)
        old_clicked = tf.exp(lift) * (old_shown * rate + prior) - prior
        # The counts since then are interpolated between the two nearest windows.
        since, ends = (
            hours_since_counted(raw, self.config)[:, None, None],
            np.array([0, *WINDOWS], np.float32),
        )
        shares = tf.clip_by_value((60 * since - ends[:-1]) / np.diff(ends), 0, 1)
        weights = shares - tf.pad(shares[..., 1:], [[0, 0], [0, 0], [0, 1]])
        new_shown, new_clicked = (tf.reduce_sum(x * weights, 2, keepdims=True) for x in (shown, clicked))
        return old_shown + new_shown, old_clicked + new_clicked, tf.where(age > 0, age + since, first / 60)


def _bucket(values: tf.Tensor, count: int) -> tf.Tensor:
    return tf.cast(tf.clip_by_value(values, 0, count - 1), tf.int64)


def _name(ids: tuple[str, ...], what: str) -> str:
    return f"{' x '.join(ids)}: live {what}"
