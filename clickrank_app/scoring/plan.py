"""How to read a log that is to be scored: it need share only the model's inputs with the training log."""

import contextlib
from collections.abc import Collection, Sequence

from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs.reader import Chunk
from clickrank.schema.columns import WEIGHING_KINDS, Column
from transforms import logs

_SHAPE = {"format", "delimiter", "header", "skip_lines", "index_column", "labelled"}
_SPELLING = {"quotes", "decimal", "thousands"}


def columns_to_read(data: DataConfig, inputs: Sequence[Column], keys: Sequence[str]) -> DataConfig:
    """The config's columns, with the inputs of the model in hand, which may be older, and `keys` added."""
    wanted = {column.name.casefold(): column for column in inputs}
    extra = {name.casefold(): Column(name=name, kind="key") for name in keys}
    columns = []
    for column in data.columns:
        name = column.name.casefold()
        key = extra.pop(name, None)
        if name in wanted:
            columns.append(wanted.pop(name))
        elif column.kind in ("label", *WEIGHING_KINDS, "key") or (
            column.kind in ("time", "group", "position") and not key
        ):
            columns.append(column)
        else:
            columns.append(Column(name=column.name, kind="key" if key else "ignore"))
    added = [*wanted.values(), *(key for name, key in extra.items() if name not in wanted)]
    return data.model_copy(update={"columns": (*columns, *added), "side_tables": {}})


def _bad_share(chunk: Chunk) -> float:
    with contextlib.closing(logs.read_chunk(chunk)) as parts:  # type: ignore[type-var]
        first = next(parts, None)
    return len(first.bad) / max(1, first.records + len(first.bad)) if first else 0


def plan_file(uri: str, data: DataConfig, told: Collection[str], chunk_bytes: int) -> list[Chunk]:
    """Tries what the file shows of itself before the training log's settings, except for the keys `told`.

    The first reading that leaves the fewest bad rows at the top of the file wins.
    """
    readings: list[DataConfig] = []
    for forgotten in (_SHAPE, _SHAPE | _SPELLING, set()):
        defaults = {key: DataConfig.model_fields[key].default for key in forgotten if key not in told}
        if (reading := data.model_copy(update=defaults)) not in readings:
            readings.append(reading)
    plans: list[tuple[float, list[Chunk]]] = []
    errors: list[DataError] = []
    for reading in readings:
        try:
            chunks = logs.plan_chunks(uri, reading, scoring=True, chunk_bytes=chunk_bytes)
            plans.append((_bad_share(chunks[0]) if chunks and len(readings) > 1 else 0, chunks))
        except DataError as error:
            errors.append(error)
        if plans and plans[-1][0] == 0:
            break
    if not plans or (errors and min(share for share, _ in plans) == 1):
        raise errors[0]
    return min(plans, key=lambda plan: plan[0])[1]
