"""Values of any Arrow type as trimmed text."""

from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from clickrank.logs.reader.faults import Faults, decode
from clickrank.logs.reader.records import matches

WHOLE = r"(-?[0-9]+)\.0+"


def bytes_of(values: pa.Array) -> np.ndarray:
    """The bytes of an array of text, and maybe more; negative beyond ASCII.

    One pass over them rules out most work with regular expressions.
    """
    return np.frombuffer(values.buffers()[2] or b"\x7f", np.int8)


def without(values: pa.Array, mask: np.ndarray | pa.Array) -> pa.Array:
    """Null where `mask` is true."""
    return pc.if_else(mask, pa.scalar(None, values.type), values)


def _number_text(values: pa.Array) -> pa.Array:
    """As a text file has them: `260`, also where a table library stored the id as a float."""
    if pa.types.is_decimal(values.type):
        return pc.replace_substring_regex(values.cast(pa.string()), f"^{WHOLE}$", r"\1")
    numbers = values.to_numpy(zero_copy_only=False).astype(np.float64)
    whole = (np.abs(numbers) < 2.0**63) & (numbers == np.trunc(numbers))
    text = pa.array(np.where(whole, numbers, 0).astype(np.int64), mask=~whole).cast(pa.string())
    fractions = ~whole & ~np.isnan(numbers)
    return pc.if_else(fractions, values.cast(pa.string()), text) if fractions.any() else text


def as_text(values: pa.Array, name: str, faults: Faults) -> pa.Array:
    """Strings without the spaces around them; null for an empty one."""
    if pa.types.is_floating(values.type) or pa.types.is_decimal(values.type):
        return _number_text(values)
    if pa.types.is_large_binary(values.type) or pa.types.is_fixed_size_binary(values.type):
        values = values.cast(pa.binary())
    if (getattr(values.type, "tz", None) or "").startswith(("+", "-")):  # Arrow prints only named zones.
        values = values.cast(pa.timestamp(values.type.unit, "UTC"))
    if values.type != pa.binary():
        values = values.cast(pa.string()).view(pa.binary())
    if bytes_of(values).min() > ord(" "):
        text = values.view(pa.string())
    else:
        text, invalid = decode(values)
        faults.add(invalid, f"{name} is '", text, "', which is not UTF-8 (set data.encoding, such as cp1252)")
        if not bytes_of(text).all():
            faults.add(matches(text, r"(?s).*\x00.*"), f"{name} holds a NUL byte")
        text = pc.utf8_trim_whitespace(text)
    empty = pc.equal(pc.binary_length(text), 0)
    return without(text, empty) if empty.true_count else text


def json_array(values: list[Any], outer: bool = True) -> pa.Array:
    """Typed if the values are of one type; otherwise each as JSON writes it, which the reader reads alike."""
    types = set(map(type, values)) - {NoneType}
    if types == {list} and outer:
        offsets = np.cumsum([0, *(len(value or ()) for value in values)], dtype=np.int32)
        return pa.ListArray.from_arrays(
            offsets, json_array([*chain.from_iterable(filter(None, values))], False)
        )
    if types <= {int, float} or types in ({str}, {bool}):
        try:
            return pa.array(values)
        except (OverflowError, pa.ArrowInvalid):  # An integer that the array's type would round.
            pass
    return pa.array([it if it is None or isinstance(it, str) else to_json(it) for it in values], pa.string())
