"""A request's rows, packed into a few arrays.

A call to Arrow or TensorFlow costs more than a hundred values do, so the columns of single values travel
together, and a value that holds for every row is stored once.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class RowLayout:
    """The names of the columns in each part of `Rows`."""

    tokens: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    others: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self.tokens + self.numbers + self.others


@dataclass(frozen=True, slots=True)
class Rows:
    layout: RowLayout
    tokens: pa.Array
    """Strings; null, with no bytes under it, for a missing one."""
    places: np.ndarray
    """int32 [token columns, rows]: where in `tokens` each row's token is."""
    numbers: np.ndarray
    """float32 [number columns, rows]; NaN for a missing one."""
    others: Sequence[pa.Array]
    """Lists, vectors and times, in the reader's schema."""
    size: int
    """About how many bytes the rows take once every row has its own values."""
    live: np.ndarray | None = None
    """float32 [rows, width], for a model with live counts. Zeros stand for none."""

    def __len__(self) -> int:
        return self.places.shape[1]

    def ids(self, name: str) -> pa.Array:
        """A token column of one request: a token for each row, or one for them all."""
        places = self.places[self.layout.tokens.index(name)]
        return self.tokens[places[0] : places[-1] + 1]

    def columns(self) -> dict[str, pa.Array]:
        """Each column in the reader's schema."""
        tokens = (self.tokens.take(places) for places in self.places)
        numbers = (pa.array(numbers, from_pandas=True) for numbers in self.numbers)
        return dict(zip(self.layout.names, (*tokens, *numbers, *self.others), strict=True))


def concatenate(parts: Sequence[Rows]) -> Rows:
    """The rows of all parts, which share a layout, in order."""
    if len(parts) == 1:
        return parts[0]
    starts = np.cumsum([0, *(len(part.tokens) for part in parts[:-1])], dtype=np.int32)
    places = np.concatenate([part.places for part in parts], axis=1)
    return Rows(
        parts[0].layout,
        pa.concat_arrays([part.tokens for part in parts]),
        places + np.repeat(starts, list(map(len, parts))),
        np.concatenate([part.numbers for part in parts], axis=1),
        [pa.concat_arrays(arrays) for arrays in zip(*(part.others for part in parts), strict=True)],
        sum(part.size for part in parts),
        np.concatenate(blocks) if (blocks := [p.live for p in parts if p.live is not None]) else None,
    )
