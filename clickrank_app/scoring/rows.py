"""Scores the good rows of a chunk, and puts the bad ones back in their places."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from clickrank.logs.reader import Chunk, Parsed
from transforms import logs

if TYPE_CHECKING:
    from transforms.scorer import Scorer

_THREADS = 2
_SAMPLE_ROWS = 500
_FIELDS = [
    ("probability", pa.float32()),
    ("label", pa.int8()),
    ("weight", pa.float32()),
    ("line", pa.int64()),
    ("reason", pa.string()),
]


class Scored(NamedTuple):
    rows: pa.RecordBatch
    """In `scored_schema`: a row for each row of the log. Only a bad one has a `line` and a `reason`."""
    lines: int
    size: int
    warnings: dict[str, int]
    sample: pa.RecordBatch
    """The model's inputs of a few of the good rows, evenly spread."""


def scored_schema(keys: Sequence[str]) -> pa.Schema:
    """Keys go by number, so that no name of the user's can clash."""
    return pa.schema([*_FIELDS, *((f"key_{number}", pa.string()) for number in range(len(keys)))])


def _score(parsed: Parsed, chunk: Chunk, scorer: "Scorer", keys: Sequence[str]) -> Scored:
    rows, bad, schema = parsed.rows, parsed.bad, scored_schema(keys)
    of_good = {"probability": pa.array(scorer.score(rows))}
    of_good |= {c.kind: rows[c.name] for c, _ in chunk.columns if c.kind in ("label", "weight")}
    of_bad = {name: bad[name].combine_chunks() for name in ("line", "reason")}
    for number, name in enumerate(keys):
        if name in rows.schema.names:
            of_good[f"key_{number}"] = rows[name]
            of_bad[f"key_{number}"] = parsed.bad_tokens.get(name, pa.nulls(0, pa.string()))
    is_bad = np.zeros(len(rows) + len(bad), bool)
    is_bad[bad["position"].to_numpy()] = True
    order = np.where(is_bad, len(rows) + np.cumsum(is_bad), np.cumsum(~is_bad)) - 1
    columns = []
    for field in schema:
        good_values = of_good.get(field.name, pa.nulls(len(rows), field.type))
        bad_values = of_bad.get(field.name, pa.nulls(len(bad), field.type))
        columns.append(pa.concat_arrays([good_values, bad_values]).take(order))
    inputs = rows.select([column.name for column in scorer.columns])
    sample = inputs.take(np.arange(0, len(rows), len(rows) // _SAMPLE_ROWS + 1))
    return Scored(pa.record_batch(columns, schema=schema), parsed.lines, parsed.size, parsed.warnings, sample)


def score_chunk(chunk: Chunk, scorer: "Scorer", keys: Sequence[str]) -> Iterator[Scored]:
    """In order. Parsing goes on while the model works, a bounded way ahead."""
    with ThreadPoolExecutor(_THREADS) as pool:
        pending: deque[Future[Scored]] = deque()
        for parsed in logs.read_chunk(chunk):
            pending.append(pool.submit(_score, parsed, chunk, scorer, keys))
            if len(pending) > _THREADS:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()
