"""Scores the good rows of a chunk, and puts the bad ones back in their places."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from clickrank.logs.reader import Chunk, Parsed
from clickrank.schema.signature import ModelOutputs
from clickrank.schema.task import Outcome, Task
from transforms import logs

if TYPE_CHECKING:
    from transforms.scorer import Scorer

_THREADS = 2
_SAMPLE_ROWS = 500


class Scored(NamedTuple):
    rows: pa.RecordBatch
    """In `scored_schema`: a row for each row of the log, or for each candidate of a good request.

    Only a bad one has a `line` and a `reason`. `opens` is true on the first row of a row of the log.
    """
    lines: int
    size: int
    warnings: dict[str, int]
    sample: pa.RecordBatch
    """The model's inputs of a few of the good rows, evenly spread."""


def scored_schema(keys: Sequence[str], outputs: ModelOutputs, task: Task) -> pa.Schema:
    """Outputs, labels and keys go by number, so that no name of the user's can clash.

    Each of the task's labels has the three arrays of its `Outcome`.
    """
    numbers = [f"output_{at}" for at in range(len(outputs.names))]
    numbers += [f"{field}_{at}" for at in range(len(task.labels)) for field in Outcome._fields]
    texts = ["reason", *(f"key_{number}" for number in range(len(keys)))]
    return pa.schema(
        dict.fromkeys(numbers, pa.float32())
        | {"line": pa.int64(), "opens": pa.bool_()}
        | dict.fromkeys(texts, pa.string())
    )


def _score(parsed: Parsed, chunk: Chunk, scorer: "Scorer", keys: Sequence[str]) -> Scored:
    rows, bad, task = parsed.rows, parsed.bad, Task.of(chunk.data.columns)
    schema = scored_schema(keys, scorer.outputs, task)
    of_good = {f"output_{at}": pa.array(scores) for at, scores in enumerate(scorer.predict(rows))}
    for at, label in enumerate(task.labels):
        outcome = task.outcome(rows, label)._asdict()
        of_good |= {f"{field}_{at}": pa.array(values, pa.float32()) for field, values in outcome.items()}
    of_bad = {name: bad[name].combine_chunks() for name in ("line", "reason")}
    for number, name in enumerate(keys):
        if name in rows.schema.names:
            of_good[f"key_{number}"] = rows[name]
            of_bad[f"key_{number}"] = parsed.bad_tokens.get(name, pa.nulls(len(bad), pa.string()))
    is_bad = np.zeros(parsed.records + len(bad), bool)
    is_bad[bad["position"].to_numpy()] = True
    sizes = np.ones(parsed.records, int) if parsed.sizes is None else parsed.sizes
    of_good["opens"] = pa.array(np.diff(np.arange(len(sizes)).repeat(sizes), prepend=-1) > 0)
    of_bad["opens"] = pa.array(np.ones(len(bad), bool))
    repeats = np.ones(len(is_bad), int)
    repeats[~is_bad] = sizes
    is_bad = is_bad.repeat(repeats)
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
