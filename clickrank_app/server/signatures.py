"""The export's two signatures: raw named columns, and serialized tf.Examples."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from clickrank.schema.columns import Column
from clickrank_app.server.model import (
    DEFAULT_SIGNATURE,
    EXAMPLES,
    EXAMPLES_SIGNATURE,
    Score,
    Signature,
)
from clickrank_app.server.refusals import BadRequest, shown
from clickrank_app.server.values import from_b64, to_batch


def signatures(
    columns: Mapping[str, Column], score: Score, score_examples: Callable[[list[bytes]], np.ndarray]
) -> dict[str, Signature]:
    """`columns` are by signature key. A request may use a column's name or its key."""
    by_name = {column.name: column for column in columns.values()}
    names = {key: column.name for key, column in columns.items()} | {name: name for name in by_name}
    return {
        DEFAULT_SIGNATURE: Signature(
            inputs=names,
            columns=by_name,
            to_batch=functools.partial(to_batch, list(by_name.values())),
            score=score,
        ),
        EXAMPLES_SIGNATURE: Signature(
            inputs={EXAMPLES: EXAMPLES},
            columns={EXAMPLES: Column(name=EXAMPLES, kind="categorical")},
            to_batch=_examples_batch,
            score=lambda batch: score_examples(batch[EXAMPLES].to_pylist()),
        ),
    }


def _examples_batch(values: Mapping[str, Sequence[Any]], rows: int) -> pa.RecordBatch:
    examples = [from_b64(EXAMPLES, value) for value in values.get(EXAMPLES, [None] * rows)]
    for example in examples:
        if not isinstance(example, bytes):
            raise BadRequest(
                f'Column {EXAMPLES!r} takes a serialized tf.Example as {{"b64": "..."}}; '
                f"received {shown(example)}."
            )
    return pa.record_batch({EXAMPLES: pa.array(examples, pa.binary())})
