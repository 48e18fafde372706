"""The account of what is wrong with the rows of one batch."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def decode(values: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Bytes as text, and which values are not UTF-8. In those, U+FFFD stands for what is not."""
    try:
        return values.cast(pa.string()), np.zeros(len(values), bool)
    except pa.ArrowInvalid:
        beyond_ascii = pc.match_substring_regex(values, r"[\x80-\xff]").fill_null(False)
        mended = [value.decode(errors="replace") for value in values.filter(beyond_ascii).to_pylist()]
        text = pc.replace_with_mask(values, beyond_ascii, pa.array(mended, values.type))
        return text.cast(pa.string()), pc.not_equal(text, values).fill_null(False).to_numpy(False)


def printable(values: pa.Array, length: int) -> pa.Array:
    """The start of each value, without the control characters that a terminal would obey."""
    text = pc.utf8_slice_codeunits(decode(values)[0].fill_null(""), 0, length)
    return pc.replace_substring_regex(text, r"[\x00-\x08\x0a-\x1f\x7f-\x9f]", "?")


class Faults:
    """A row keeps the first reason that it is given."""

    def __init__(self, rows: int) -> None:
        self.bad = np.zeros(rows, bool)
        self.warnings: Counter[str] = Counter()
        self._rows: list[np.ndarray] = []
        self._reasons: list[pa.Array] = []

    def add(self, mask: np.ndarray, *parts: str | pa.Array) -> None:
        """The reason is the parts joined. An array holds a value for each row of the batch."""
        rows = np.flatnonzero(mask & ~self.bad)
        if not len(rows):
            return
        pieces = [part if isinstance(part, str) else printable(part.take(rows), 40) for part in parts]
        self.add_rows(rows, pc.binary_join_element_wise(*pieces, pa.repeat("", len(rows)), ""))

    def add_rows(self, rows: np.ndarray, reasons: pa.Array) -> None:
        fresh = ~self.bad[rows]
        self.bad[rows] = True
        self._rows.append(rows[fresh])
        self._reasons.append(reasons.filter(fresh))

    def warn(self, mask: np.ndarray, message: str) -> None:
        if count := int(mask.sum()):
            self.warnings[message] += count

    def reasons(self) -> pa.Array:
        """Of the bad rows, in their order."""
        return pa.concat_arrays(self._reasons).take(np.argsort(np.concatenate(self._rows)))
