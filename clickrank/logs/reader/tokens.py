"""Values as tokens: text, trimmed, and otherwise as they were written."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.logs.reader.faults import Faults, decode
from clickrank.logs.reader.records import matches
from clickrank.schema.columns import Column

_WHOLE = r"(-?[0-9]+)\.0+"


def _lowest_byte(values: pa.Array) -> int:
    """Signed, so that anything beyond ASCII is negative. One quick pass rules out most of the work."""
    content = values.buffers()[2]
    return int(np.frombuffer(content, np.int8).min()) if content else 127


def _number_text(values: pa.Array) -> pa.Array:
    """As a text file has them: `260`, also where a table library stored the id as a float."""
    if pa.types.is_decimal(values.type):
        return pc.replace_substring_regex(values.cast(pa.string()), f"^{_WHOLE}$", r"\1")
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
    if values.type != pa.binary():
        values = values.cast(pa.string()).view(pa.binary())
    if _lowest_byte(values) > ord(" "):
        text = values.view(pa.string())
    else:
        text, invalid = decode(values)
        faults.add(invalid, f"{name} is '", text, "', which is not UTF-8 (set data.encoding, such as cp1252)")
        faults.add(matches(text, r"(?s).*\x00.*"), f"{name} holds a NUL byte")
        text = pc.utf8_trim_whitespace(text)
    empty = pc.equal(pc.binary_length(text), 0)
    return pc.if_else(empty, pa.scalar(None, pa.string()), text) if empty.true_count else text


def as_tokens(values: pa.Array, column: Column, faults: Faults) -> pa.Array:
    if pa.types.is_floating(values.type):
        exact = 2.0 ** (np.finfo(values.type.to_pandas_dtype()).nmant + 1)
        rounded = np.abs(values.to_numpy(zero_copy_only=False)) > exact
        faults.warn(rounded, f"{column.name}: ids stored as floats too large to be exact. Store them as text")
    text = as_text(values, column.name, faults)
    if _lowest_byte(text) > ord("."):
        return text
    faults.warn(
        matches(text, r"-?[0-9](?:[.,][0-9]+)?[Ee]\+[0-9]+"),
        f"{column.name}: ids that a spreadsheet seems to have rounded, as in 2.42E+05. Export them as text",
    )
    if column.whole_numbers:
        return pc.replace_substring_regex(text, f"^{_WHOLE}$", r"\1")
    if column.kind not in ("key", "group"):
        faults.warn(
            matches(text, _WHOLE),
            f"{column.name}: tokens such as 260.0, which stay apart from 260 "
            "unless the column has whole_numbers: true",
        )
    return text
