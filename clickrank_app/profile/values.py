"""The first values of one column, as text, and the questions that a guess asks of them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.config.data import DataConfig
from clickrank.logs.reader.faults import Faults
from clickrank.logs.reader.lists import is_list
from clickrank.logs.reader.numbers import MISSING, as_numbers
from clickrank.logs.reader.records import matches
from clickrank.logs.reader.strings import as_text

NEARLY_ALL = 0.95
"""A few dirty values do not change a column's kind. The reader reports them as bad rows."""
_ITEMS = 100_000


class Values:
    """Missing values are left out, and a stored list gives its items."""

    def __init__(self, array: pa.Array, uri: str, typed: bool) -> None:
        self.uri = uri
        self.stored_type = array.type
        self.stored = array
        self.list_lengths: set[int] = set()
        """Of the stored lists that are not empty."""
        if is_list(array.type):
            self.list_lengths = set(pc.list_value_length(array).drop_null().unique().to_pylist()) - {0}
            array = array.flatten()[:_ITEMS]
        self.item_type = array.type
        self.stored_as_text = typed and array.type in (pa.string(), pa.large_string(), pa.binary())
        if pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType):
            array = pa.array([], pa.string())
        text = as_text(array, "", Faults(len(array))).fill_null("")
        self._present = ~matches(text, f"{MISSING}|")
        encoded = text.filter(self._present).dictionary_encode()
        self.distinct: pa.Array = encoded.dictionary
        self._places = encoded.indices.to_numpy()
        self._counts = np.bincount(self._places, minlength=len(self.distinct))
        self.count = len(self._places)

    def share(self, pattern: str) -> float:
        """Of the values that match as a whole."""
        return self.share_of(matches(self.distinct, pattern))

    def share_of(self, chosen: np.ndarray) -> float:
        """`chosen` says yes or no to each distinct value."""
        return float(self._counts[chosen].sum() / max(self.count, 1))

    def matching(self, pattern: str) -> pa.Array:
        """In row order."""
        return self.distinct.take(self._places[matches(self.distinct, pattern)[self._places]])

    def first_unlike(self, pattern: str) -> str:
        return self.distinct.filter(~matches(self.distinct, pattern))[0].as_py()[:40]

    def numeric_share(self, data: DataConfig) -> float:
        return self.share_of(np.isfinite(self._parsed(data)))

    def numbers(self, data: DataConfig) -> np.ndarray:
        """The values that the reader takes for numbers."""
        numbers = self._parsed(data)[self._places]
        return numbers[np.isfinite(numbers)]

    def by_row(self, data: DataConfig) -> np.ndarray:
        """A number for each row of a column of single values; NaN where it holds none."""
        numbers = np.full(len(self._present), np.nan)
        numbers[self._present] = self._parsed(data)[self._places]
        return numbers

    def _parsed(self, data: DataConfig) -> np.ndarray:
        return as_numbers(self.distinct, "", data, Faults(len(self.distinct))).to_numpy(zero_copy_only=False)
