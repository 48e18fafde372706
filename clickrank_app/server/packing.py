"""Checks a request's values against a model's columns, and packs them."""

from collections.abc import Iterable, Mapping
from itertools import chain

import numpy as np
import pyarrow as pa

from clickrank.schema.columns import Column
from clickrank_app.server import values as convert
from clickrank_app.server.refusals import BadRequest, TooLarge, shown
from clickrank_app.server.rows import RowLayout, Rows
from clickrank_app.server.values import PaddedTokens, Values

EXAMPLES = "examples"
_MISSING = (None,)
_MOST_BYTES = 256 << 20
_NO_TOKENS = pa.array([], pa.string())


class Packer:
    """For one set of columns. `padded` says in which of them a number cannot stand for a token."""

    def __init__(self, columns: Iterable[Column], padded: PaddedTokens, live_width: int = 0) -> None:
        self._padded, self._live_width = padded, live_width
        self._others: list[Column] = []
        numbers: list[str] = []
        # By a stand-in with their settings: the columns whose tokens the reader treats alike.
        self._alike: dict[Column, list[str]] = {}
        for column in columns:
            if not convert.holds_one_value(column):
                self._others.append(column)
            elif column.kind == "dense":
                numbers.append(column.name)
            else:
                self._alike.setdefault(column.model_copy(update={"name": "token"}), []).append(column.name)
        others = chain.from_iterable(
            [c.name, c.weights_name] if c.weight_separator else [c.name] for c in self._others
        )
        tokens = tuple(chain.from_iterable(self._alike.values()))
        self.layout = RowLayout(tokens, tuple(numbers), tuple(others))

    def pack(self, given: Mapping[str, Values], count: int) -> Rows:
        """`given` holds, by column, a value for each of `count` rows, or one value for them all."""
        given = {name: values[:1] if _is_repeated(values) else values for name, values in given.items()}
        groups = [
            convert.tokens({name: given.get(name, _MISSING) for name in names}, like, self._padded)
            for like, names in self._alike.items()
        ]
        tokens = groups[0] if len(groups) == 1 else pa.concat_arrays(groups or [_NO_TOKENS])
        places = _places([len(given.get(name, _MISSING)) for name in self.layout.tokens], count)
        columns = {name: given.get(name, _MISSING) for name in self.layout.numbers}
        numbers = convert.numbers(columns)[_places(list(map(len, columns.values())), count)]
        others = [
            array
            for c in self._others
            for array in convert.whole_column(c, given.get(c.name, _MISSING), self._padded)
        ]

        size = _text_bytes(tokens, places) + places.nbytes + numbers.nbytes
        size += sum(array.get_total_buffer_size() * (count // len(array)) for array in others)
        if size > _MOST_BYTES and len(tokens) + sum(map(len, others)) < places.size + len(others) * count:
            raise TooLarge(f"With its context in every row, the request takes {size:,} bytes. Split it.")
        others = [array if len(array) == count else array.take(np.zeros(count, int)) for array in others]
        live = np.zeros((count, self._live_width), np.float32) if self._live_width else None
        return Rows(self.layout, tokens, places, numbers, others, size, live)


def pack_examples(given: Mapping[str, Values], count: int) -> Rows:
    """Serialized tf.Examples, which pass untouched."""
    examples = [convert.from_b64(EXAMPLES, value) for value in given.get(EXAMPLES, _MISSING)]
    for example in examples:
        if not isinstance(example, bytes):
            raise BadRequest(
                f'Column {EXAMPLES!r} takes a serialized tf.Example as {{"b64": "..."}}; '
                f"received {shown(example)}."
            )
    places, others = _places([], count), [pa.array(examples, pa.binary())]
    return Rows(RowLayout(others=(EXAMPLES,)), _NO_TOKENS, places, places, others, others[0].nbytes)


def _is_repeated(values: Values) -> bool:
    """Whether all rows have one id, as when a client sends the user's columns with each candidate."""
    return (
        type(first := values[0]) in (str, bytes)
        and first == values[-1]
        and values.count(first) == len(values)
    )


def _places(lengths: list[int], count: int) -> np.ndarray:
    """[columns, count] places in the columns' values laid end to end. A lone value serves every row."""
    if sum(lengths) == len(lengths) * count:
        return np.arange(len(lengths) * count, dtype=np.int32).reshape(len(lengths), count)
    sizes = np.array(lengths, np.int32)[:, None]
    return np.cumsum(sizes, 0, np.int32) - sizes + np.arange(count, dtype=np.int32) * (sizes > 1)


def _text_bytes(tokens: pa.Array, places: np.ndarray) -> int:
    if len(tokens) == places.size:
        return tokens.get_total_buffer_size()
    offsets = np.frombuffer(tokens.buffers()[1], np.int32, len(tokens) + 1, 4 * tokens.offset)
    return int(np.diff(offsets).take(places).sum()) + places.nbytes
