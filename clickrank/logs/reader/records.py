"""Finds where records start and end, so that a file can be cut and a bad row has a line.

Quoting is RFC 4180's, with two differences that keep a stray quote from swallowing rows: a field
spans lines only if it closes properly within the length limit, and not over lines that are rows themselves.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MAX_LINE_BYTES = 1 << 20
_INSIDE = r'(?:[^"]|"")*'


def matches(values: pa.Array, pattern: str) -> np.ndarray:
    """Which values match as a whole. A null does not."""
    found = pc.match_substring_regex(values, f"^(?:{pattern})$")
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def _between(block: bytes, offsets: np.ndarray) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(block)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def _line_offsets(block: bytes) -> np.ndarray:
    ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
    return np.concatenate([[0], ends])


def lines_of(block: bytes) -> pa.Array:
    """The whole lines of a block, with their line ends."""
    return _between(block, _line_offsets(block))


class Records(NamedTuple):
    text: pa.Array
    """Binary, without the line end."""
    lines: np.ndarray
    """The line on which each starts, from 0."""
    offsets: np.ndarray
    """The byte at which each starts, and then the end of the last."""


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quotes: bool = True
    width: int = 0
    """Fields in a row, where that is known."""

    @property
    def escaped(self) -> str:
        return f"\\x{ord(self.delimiter):02x}"

    @property
    def _spaces(self) -> str:
        return "" if self.delimiter == " " else " *"

    @property
    def _field(self) -> str:
        quoted = rf'"{_INSIDE}"{self._spaces}[\r\n]*'
        return f'{self._spaces}(?:{quoted}|[^" {self.escaped}][^{self.escaped}]*|)'

    @property
    def _closed(self) -> str:
        return f"{self._field}(?:{self.escaped}{self._field})*"

    @property
    def _open(self) -> str:
        return f'(?:{self._field}{self.escaped})*{self._spaces}"{_INSIDE}'

    def has_quotes(self, block: bytes) -> bool:
        return self.quotes and b'"' in block

    def is_regular(self, block: bytes) -> bool:
        """Whether each line is one record that any CSV parser reads alike."""
        field = rf'(?:"{_INSIDE}"|[^"{self.escaped}]*)'
        return bool(matches(lines_of(block), rf"{field}(?:{self.escaped}{field})*\r?\n").all())

    def opens_a_field(self, block: bytes) -> bool:
        """Whether any line, read by itself, ends inside quotes."""
        return self.has_quotes(block) and bool(matches(lines_of(block), self._open).any())

    def is_misquoted(self, records: pa.Array) -> np.ndarray:
        return ~matches(records, self._closed)

    def _spans(self, block: bytes, offsets: np.ndarray, final: bool) -> tuple[list[tuple[int, int]], int]:
        """First and last line of each record of several lines, and how many lines are settled."""
        lines = _between(block, offsets)
        count = len(lines)
        firsts = np.flatnonzero(matches(lines, self._open))
        if not len(firsts):
            return [], count
        continued = pc.binary_join_element_wise(b'"', lines, b"")
        stops = np.append(np.flatnonzero(~matches(continued, self._open)), count)
        lasts = stops[np.searchsorted(stops, firsts, side="right")]
        ends = np.minimum(lasts + 1, count)
        fits = offsets[ends] - offsets[firsts] <= MAX_LINE_BYTES
        is_row = pc.count_substring(lines, self.delimiter).to_numpy() + 1 == self.width
        rows_before = np.concatenate([[0], np.cumsum(is_row)])
        # Prose in a CSV has commas, so one line of it that looks like a row proves little.
        telling = 1 if self.delimiter == "\t" else 2
        stray = is_row[firsts] & (rows_before[ends] - rows_before[firsts + 1] >= telling) & (self.width > 1)
        closes = np.append(matches(continued, self._closed), not final)[lasts]
        joined = fits & closes & ~stray
        spans: list[tuple[int, int]] = []
        for first, last in zip(firsts[joined].tolist(), lasts[joined].tolist(), strict=True):
            if spans and first <= spans[-1][1]:
                continue
            if last == count:
                return spans, first
            spans.append((first, last))
        return spans, count

    def settled(self, block: bytes) -> int:
        """How many of a block's bytes are whole records, whatever follows."""
        if not self.has_quotes(block):
            return block.rfind(b"\n") + 1
        offsets = _line_offsets(block)
        return int(offsets[self._spans(block, offsets, final=False)[1]])

    def records(self, block: bytes) -> Records:
        offsets = _line_offsets(block)
        inner = np.zeros(len(offsets), np.int64)
        if self.has_quotes(block) and (spans := self._spans(block, offsets, final=True)[0]):
            firsts, lasts = np.array(spans).T
            inner[firsts + 1] += 1
            inner[lasts + 1] -= 1
        starts = np.flatnonzero(np.cumsum(inner) == 0)
        text = pc.binary_replace_slice(_between(block, offsets[starts]), -1, len(block), b"")
        if b"\r" in block:
            cut = pc.binary_replace_slice(text, -1, len(block), b"")
            text = pc.if_else(pc.ends_with(text, "\r"), cut, text)
        return Records(text, starts[:-1], offsets[starts])

    def unambiguous(self, records: pa.Array) -> tuple[pa.Array, np.ndarray]:
        """The records as Arrow must get them, each ended by a delimiter, and how many fields each has.

        Arrow takes a quote for one only at a field's very start, and there always. So a field in quotes
        loses the spaces before it, and any other gains one, which is trimmed later.
        """
        ended = pc.binary_join_element_wise(records, b"", self.delimiter.encode())
        counts = pc.count_substring(ended, self.delimiter).to_numpy().copy()
        quoted = pc.match_substring(records, '"').to_numpy(zero_copy_only=False)
        if not self.quotes or not quoted.any():
            return ended, counts
        field = f'(?:{self._spaces}("{_INSIDE}"){self._spaces}\r*|([^{self.escaped}]*))({self.escaped})'
        some, space = ended.filter(quoted), "\t" if self.delimiter == " " else " "
        counts[quoted] = pc.binary_length(pc.replace_substring_regex(some, field, "x")).to_numpy()
        padded = pc.replace_substring_regex(some, field, rf"\1{space}\2\3")
        return pc.replace_with_mask(ended, quoted, padded), counts
