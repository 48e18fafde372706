"""Values as numbers. A spelling that could mean two things is a fault until the config settles it."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.config.data import DataConfig
from clickrank.logs.reader.faults import Faults
from clickrank.logs.reader.records import matches
from clickrank.logs.reader.strings import as_text

MISSING = r"(?i:null|none|na|n/a|#n/a|<na>|\\n|[+-]?nan(?:\(\w*\))?)"
NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
TRUE, FALSE = "(?i:true|yes)", "(?i:false|no)"
_USUAL_NULLS = pa.array(["NULL", "null", "NA", "\\N", "None"])
_SPACES = "[ \u00a0\u2009\u202f]"


def is_plain(data: DataConfig) -> bool:
    """Whether numbers are spelt as Arrow reads them."""
    return data.decimal != "," and data.thousands is None


def _respell(text: pa.Array, data: DataConfig) -> pa.Array:
    """With a decimal point and no groups. A mark that is out of place leaves no valid number."""
    if data.thousands:
        mark = _SPACES if data.thousands == " " else re.escape(data.thousands)
        fraction = re.escape(data.decimal or ".") + "[0-9]*"
        grouped = matches(text, f"[+-]?[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+(?:{fraction})?")
        text = pc.if_else(grouped, pc.replace_substring_regex(text, mark, ""), text)
    if data.decimal == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
    return text


def _from_text(text: pa.Array, name: str, data: DataConfig, faults: Faults) -> pa.Array:
    if is_plain(data):
        null = pc.is_in(text, _USUAL_NULLS)
        text = pc.if_else(null, pa.scalar(None, pa.string()), text) if null.true_count else text
        try:
            return text.cast(pa.float32())
        except pa.ArrowInvalid:
            pass
    spelt = _respell(pc.replace_substring(text, "\u2212", "-"), data)
    valid, true, false = matches(spelt, NUMBER), matches(text, TRUE), matches(text, FALSE)
    absent = matches(text, MISSING) | text.is_null().to_numpy(zero_copy_only=False)
    wrong = ~(valid | true | false | absent)
    if wrong.any():
        marked = wrong & matches(text, f"[+-]?[0-9]+(?:(?:[.,']|{_SPACES})[0-9]+)+")
        faults.add(marked, f"{name} is '", text, "' (set data.decimal or data.thousands to read its marks)")
        faults.add(wrong, f"{name} is '", text, "', not a finite number")
    others = pa.array(true.astype(np.float32), mask=~(true | false))
    numbers = pc.if_else(valid, spelt, pa.scalar(None, pa.string())).cast(pa.float32())
    return pc.coalesce(numbers, others)


def as_numbers(values: pa.Array, name: str, data: DataConfig, faults: Faults) -> pa.Array:
    """Finite float32; null for a missing value."""
    kind = values.type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        numbers = values.cast(pa.float32(), safe=False)
    elif pa.types.is_decimal(kind):
        numbers = values.cast(pa.string()).cast(pa.float32())
    else:
        values = as_text(values, name, faults)
        numbers = _from_text(values, name, data, faults)
    finite = pc.is_finite(numbers)
    if not finite.false_count:
        return numbers
    infinite = pc.is_inf(numbers).fill_null(False).to_numpy(zero_copy_only=False)
    faults.add(infinite, f"{name} is '", values, "', not a finite number")
    return pc.if_else(finite, numbers, pa.scalar(None, pa.float32()))
