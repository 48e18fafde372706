"""The time column: the hour of the day and the day of the week, in the column's zone."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from clickrank.schema.feature_spec import Feature, FeatureSpec, Table
from transforms.encoders.encoder import Encoded, Encoder

_NUMBER = r"\d{9,19}(\.\d*)?"
_COMPACT = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)(?:[T ]?([012]\d)([0-5]\d)([0-5]\d))?$"
_OFFSET = r" ?(?:[Zz]|UTC|([+-])(\d\d):?(\d\d)?)"
_CLOCK = r"(?:(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d*)?)?|::)"
_ISO = rf"(\d{{4}})[-/.](\d\d?)[-/.](\d\d?)(?:[Tt ]{_CLOCK}(?:{_OFFSET})?)?"
_YEARS_OF_ZONE_RULES = (2000, 2060)


@dataclass(frozen=True)
class TimeEncoder(Encoder):
    def prepare(self, raw: Mapping[str, tf.Tensor]) -> Mapping[str, tf.Tensor]:
        """The time becomes float64 hours since 1970, NaN where it is missing or cannot be read."""
        column = self.config.task.time
        return {**raw, column.name: hours_since_1970(raw[column.name], column.zone)} if column else raw

    def features(self) -> Iterator[tuple[Feature, Table]]:
        for column in self.config.data.of_kind("time"):
            for name, rows in ((f"{column.name}: hour", 24), (f"{column.name}: weekday", 7)):
                table = Table(name=name, kind="buckets", rows=1 + rows, reserved=1)
                yield Feature(name=name, sources=(column.name,), encoder="time", table=name), table

    def encode(self, raw: Mapping[str, tf.Tensor], spec: FeatureSpec) -> Encoded:
        if not (column := self.config.task.time):
            return Encoded()
        missing = tf.math.is_nan(raw[column.name])
        hours = tf.where(missing, np.float64(0), raw[column.name])
        local = tf.cast(hours + _zone_offset(hours, column.zone), tf.int64)
        rows = tf.stack([local % 24, (local // 24 + 3) % 7], axis=1) + 1  # 1970 began on a Thursday.
        return Encoded(slots=[(spec.encoded_by("time"), tf.where(missing[:, None], np.int64(0), rows))])


def hours_since_1970(text: tf.Tensor, zone: str) -> tf.Tensor:
    """Of ISO text, or of an epoch time in seconds down to nanoseconds. `zone` is for text with no offset."""

    def of_numbers(numbers: tf.Tensor) -> tf.Tensor:
        value = tf.strings.to_number(numbers, tf.float64)
        unit = tf.searchsorted(np.array([1e11, 1e14, 1e17]), value, side="right")
        return value / tf.gather(3600 * 1000.0 ** np.arange(4), unit)

    def of_any() -> tf.Tensor:
        spelt = tf.strings.regex_replace(tf.strings.strip(text), _COMPACT, r"\1-\2-\3T\4:\5:\6")
        is_number, is_text = (tf.strings.regex_full_match(spelt, pattern) for pattern in (_NUMBER, _ISO))
        numbers = tf.where(is_number, of_numbers(tf.where(is_number, spelt, "0")), np.float64(math.nan))
        return tf.where(is_text, _of_iso(tf.where(is_text, spelt, "1970-01-01"), zone), numbers)

    # Parsed rows come as milliseconds, and need not pay for the rest.
    return tf.cond(
        tf.reduce_all(tf.strings.regex_full_match(text, r"\d{13}")), lambda: of_numbers(text), of_any
    )


def _of_iso(text: tf.Tensor, zone: str) -> tf.Tensor:
    fields = tf.strings.regex_replace(text, f"^{_ISO}$", r"\1 \2 \3 0\4 0\5 0\6 \70\8 \70\9")
    numbers = tf.strings.to_number(tf.raw_ops.StringSplit(input=fields, delimiter=" ").values, tf.float64)
    year, month, day, hour, minute, second, ahead, minutes_ahead = tf.unstack(
        tf.reshape(numbers, [-1, 8]), axis=1
    )
    # Years that begin in March have their leap day last.
    year, month = year - tf.cast(month < 3, tf.float64), (month + 9) % 12
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 719_469
    clock = 24 * days + hour + minute / 60 + second / 3600
    in_zone = _zone_offset(clock - _zone_offset(clock, zone), zone)
    stated = tf.strings.regex_full_match(text, rf".*:\d\d(?:[.,]\d*)?{_OFFSET}")
    return clock - tf.where(stated, ahead + minutes_ahead / 60, in_zone)


def _zone_offset(hours: tf.Tensor, zone: str) -> tf.Tensor:
    """How many hours the zone's clocks are ahead of UTC at these instants."""
    first, last = (np.datetime64(str(year), "s").astype(np.int64) for year in _YEARS_OF_ZONE_RULES)
    seconds = (
        np.arange(first, last, 1800) if zone != "UTC" and not zone.startswith("Etc/") else np.array([last])
    )
    local = pc.local_timestamp(pa.array(seconds, pa.timestamp("s", zone))).cast(pa.int64()).to_numpy()
    changes = np.flatnonzero(np.diff(local - seconds, prepend=10**9))
    starts = np.concatenate([[-np.inf], seconds[changes[1:]] / 3600])
    return tf.gather((local - seconds)[changes] / 3600, tf.searchsorted(starts, hours, side="right") - 1)
