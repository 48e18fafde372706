"""Values as tokens: one token for one value, whichever program saved the table and in whichever format."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.logs.reader.faults import Faults
from clickrank.logs.reader.records import matches
from clickrank.logs.reader.strings import WHOLE, as_text, bytes_of, without
from clickrank.logs.reader.times import parse_times
from clickrank.schema.columns import Column
from clickrank.schema.spelling import REWRITES, REWRITTEN

_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?(?:[T ]\d\d?:\d\d.*)?"
_EXPONENT = r"-?\d(?:(?:\.\d+)?(?:[eE]-|e\+)|\.\d+E)\d\d?"
# pandas writes a date to JSON as the milliseconds since 1970.
_EPOCH_DAY = r"-?[1-9]\d{4,7}00000"
_DAY_MILLIS = 86_400_000
_ROUNDED = r"-?\d(?:[.,]\d+)?[Ee]\+\d+"
_VARYING = f"{REWRITTEN}|{_DATE}|{_EXPONENT}|{_EPOCH_DAY}|{_ROUNDED}"
_WORDS = pa.array(["True", "TRUE", "False", "FALSE", "NaN", "nan", "\\N"])
_SAVED_TWO_WAYS = r"(?i:true|false)|-?\d+\.\d+0|\d{4}-\d\d-\d\d[T ]\d\d:.*"


def _varies(text: pa.Array) -> bool:
    """Whether any token has another spelling. Columns of plain words and ids are ruled out at little cost."""
    codes = bytes_of(text)
    offsets = np.frombuffer(text.buffers()[1], np.int32, len(text) + 1, 4 * text.offset)
    initials = np.bincount(codes.view(np.uint8).take(offsets[:-1], mode="clip"), minlength=256)
    if initials[list(b"TFNn\\")].any() and pc.is_in(text, _WORDS).true_count:
        return True
    if not initials[list(b"-0123456789")].any():
        return False
    long = np.diff(offsets).max() >= 10
    marked = codes.min() <= ord("/") or (long and pc.ends_with(text, "00000").true_count)
    return bool(marked and matches(text, _VARYING).any())


def _time_tokens(times: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(times.cast(pa.string()), r"(?: 00:00:00)?\.000$", "")


def canonical_tokens(text: pa.Array) -> pa.Array:
    """Trimmed text with truth values, numbers and dates in one spelling each; null for NaN and `\\N`."""
    if (chosen := matches(text, _EXPONENT)).any():
        written_out = [format(Decimal(token), "f") for token in text.filter(chosen).to_pylist()]
        text = pc.replace_with_mask(text, chosen, pa.array(written_out))
    if (chosen := matches(text, _DATE)).any():
        dates = text.filter(chosen)
        text = pc.replace_with_mask(text, chosen, pc.coalesce(_time_tokens(parse_times(dates)), dates))
    if (chosen := matches(text, REWRITTEN)).any():
        respelt = text.filter(chosen)
        for pattern, rewrite in REWRITES:
            respelt = pc.replace_substring_regex(respelt, pattern, rewrite)
        text = pc.replace_with_mask(text, chosen, without(respelt, pc.equal(respelt, "")))
    if (chosen := matches(text, _EPOCH_DAY)).any():
        digits = text.filter(chosen)
        millis = digits.cast(pa.int64()).to_numpy()
        days = pa.array(millis, pa.timestamp("ms"), mask=millis % _DAY_MILLIS != 0)
        text = pc.replace_with_mask(text, chosen, pc.coalesce(_time_tokens(days), digits))
    return text


def _as_written(text: pa.Array, column: Column, faults: Faults) -> pa.Array:
    if column.kind in ("key", "group"):
        return text
    faults.warn(
        matches(text, WHOLE),
        f"{column.name}: tokens such as 260.0, which stay apart from 260 "
        "unless the column has whole_numbers: true",
    )
    faults.warn(
        matches(text, _SAVED_TWO_WAYS) & ~matches(text, WHOLE),
        f"{column.name}: tokens stay as written, so a model that learnt True or 1.50 from one format does "
        "not know true or 1.5 from another. Keep to one format, or give the column canonical: true",
    )
    return text


def as_tokens(values: pa.Array, column: Column, faults: Faults) -> pa.Array:
    """An array of single values of any type as strings; null for a missing value."""
    if pa.types.is_floating(values.type):
        exact = 2.0 ** (np.finfo(values.type.to_pandas_dtype()).nmant + 1)
        rounded = np.abs(values.to_numpy(zero_copy_only=False)) > exact
        faults.warn(rounded, f"{column.name}: ids stored as floats too large to be exact. Store them as text")
    text = as_text(values, column.name, faults)
    lower_case = not column.is_canonical and pc.is_in(text[:100], pa.array(["true", "false"])).true_count
    if text.null_count == len(text) or not (lower_case or _varies(text)):
        return text
    # A column that has such values has few distinct ones, as a rule.
    encoded = text.dictionary_encode()
    faults.warn(
        pa.array(matches(encoded.dictionary, _ROUNDED))
        .take(encoded.indices)
        .fill_null(False)
        .to_numpy(False),
        f"{column.name}: ids that a spreadsheet seems to have rounded, as in 2.42E+05. Export them as text",
    )
    if column.is_canonical:
        return canonical_tokens(encoded.dictionary).take(encoded.indices)
    if column.whole_numbers:
        text = pc.replace_substring_regex(text, f"^{WHOLE}$", r"\1")
    return _as_written(text, column, faults)
