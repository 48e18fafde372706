"""Raw columns of any format into the reader's schema, with the bad rows set aside."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from clickrank.errors import DataError
from clickrank.logs.reader.candidates import unfold
from clickrank.logs.reader.chunk import Chunk
from clickrank.logs.reader.faults import Faults
from clickrank.logs.reader.labels import as_label, check_outcomes
from clickrank.logs.reader.layout import Layout
from clickrank.logs.reader.lists import as_token_lists, as_vectors, charge_rows, decoded, is_list, split_items
from clickrank.logs.reader.names import count_known
from clickrank.logs.reader.numbers import as_numbers
from clickrank.logs.reader.parsed import Parsed, arrow_fields, bad_rows, missing_values
from clickrank.logs.reader.times import as_times
from clickrank.logs.reader.tokens import as_tokens
from clickrank.schema.columns import INPUT_KINDS, Column


def _weight(values: pa.Array, column: Column, chunk: Chunk, faults: Faults) -> pa.Array:
    weights = as_numbers(values, column.name, chunk.data, faults)
    numbers = weights.to_numpy(zero_copy_only=False)
    wrong = numbers < 0 if chunk.scoring else ~(numbers >= 0)
    faults.add(wrong, f"{column.name} is '", values, "', and a weight is a number from 0 up")
    return weights


def _chance(values: pa.Array, column: Column, chunk: Chunk, faults: Faults) -> pa.Array:
    """A propensity may be missing, or rounded to 0. A row without its sampling rate cannot be weighted."""
    chances = as_numbers(values, column.name, chunk.data, faults)
    numbers = chances.to_numpy(zero_copy_only=False)
    wrong = (numbers < 0) | (numbers > 1)
    if column.kind == "sampling_rate":
        wrong |= (numbers == 0) | (np.isnan(numbers) & (not chunk.scoring))
    faults.add(wrong, f"{column.name} is '", values, f"', and a {column.kind} is above 0 and at most 1")
    return chances


def _single(values: pa.Array, column: Column, chunk: Chunk, faults: Faults) -> pa.Array:
    if is_list(values.type):
        items, lengths = split_items(values, column, faults)
        many = " values, expected one (make the column multi_hot, or give it a width)"
        faults.add(lengths > 1, f"{column.name} has ", pa.array(lengths), many)
        values = items.take(pa.array(np.cumsum(lengths) - 1, mask=lengths != 1))
    if column.kind == "label":
        return as_label(values, column, chunk, faults)
    if column.kind == "weight":
        return _weight(values, column, chunk, faults)
    if column.kind in ("propensity", "sampling_rate"):
        return _chance(values, column, chunk, faults)
    if column.kind in ("dense", "baseline"):
        return as_numbers(values, column.name, chunk.data, faults)
    if column.kind == "time":
        return as_times(values, column, faults, required=not chunk.scoring)
    return as_tokens(values, column, faults)


def _convert(values: pa.Array, column: Column, chunk: Chunk, faults: Faults) -> list[pa.Array]:
    if column.is_list:
        return list(as_token_lists(values, column, faults).values())
    if column.width > 1:
        return [as_vectors(values, column, chunk.data, faults)]
    return [_single(values, column, chunk, faults)]


def with_partitions(layout: Layout, places: Sequence[int], raw: list[pa.Array], rows: int) -> list[pa.Array]:
    """An array for each place: the next of `raw` for a field of the file, a constant for a partition."""
    stored, values = iter(raw), [pa.scalar(value, pa.string()) for _, value in layout.partitions]
    return [
        next(stored) if at < layout.fields else pa.repeat(values[at - layout.fields], rows) for at in places
    ]


def convert(
    chunk: Chunk,
    raw: list[pa.Array],
    faults: Faults,
    lines: int,
    starts: np.ndarray | None = None,
    texts: pa.Array | None = None,
) -> Parsed:
    """`raw` holds an array for each of `chunk.stored`.

    `starts` gives each row's line, from 0, where a row is not simply a line. `texts` gives the rows as
    they were written.
    """
    stored = with_partitions(chunk.layout, _places(chunk), raw, len(faults.bad))
    stored = [decoded(values) for values in stored]
    if chunk.layout.requests:
        try:
            rows, sizes, scalars = _candidate_rows(chunk, stored, faults)
        except pa.ArrowNotImplementedError as error:
            remedy = "Check data.requests.form, and give nested values the kind `ignore`"
            raise DataError(f"{chunk.uri}: the candidates cannot be read ({error}). {remedy}.") from None
    else:
        columns = [column for column, _ in chunk.columns]
        scalars = _converted(dict(zip(columns, stored, strict=True)), chunk, faults)
        rows, sizes = _batch(scalars, chunk, len(faults.bad)), None
        check_outcomes(rows, chunk, faults)
    bad, warnings = bad_rows(faults, starts, texts), dict(faults.warnings)
    if not len(bad):
        return Parsed(chunk.uri, rows, bad, lines, warnings, sizes=sizes)
    tokens = {
        name: values.filter(faults.bad) for name, values in scalars.items() if values.type == pa.string()
    }
    good = ~faults.bad
    rows, sizes = (
        (rows.filter(good), None) if sizes is None else (rows.filter(good.repeat(sizes)), sizes[good])
    )
    return Parsed(chunk.uri, rows, bad, lines, warnings, tokens, sizes=sizes)


def _places(chunk: Chunk) -> Sequence[int]:
    return range(len(chunk.layout.names)) if chunk.layout.requests else [place for _, place in chunk.columns]


def _converted(raw: Mapping[Column, pa.Array], chunk: Chunk, faults: Faults) -> dict[str, pa.Array]:
    return {
        field.name: array
        for column, values in raw.items()
        for field, array in zip(arrow_fields([column]), _convert(values, column, chunk, faults), strict=True)
    }


def _batch(arrays: Mapping[str, pa.Array], chunk: Chunk, rows: int) -> pa.RecordBatch:
    """In the config's order. Rows to be scored always have the time column, though it may be all null."""
    columns = [column for column, _ in chunk.columns]
    if chunk.scoring and (time := chunk.data.time) and time not in columns:
        columns, arrays = [*columns, time], {**arrays, **missing_values(time, rows)}
    schema = pa.schema(arrow_fields(columns))
    return pa.RecordBatch.from_arrays([arrays[name] for name in schema.names], schema=schema)


def _candidate_rows(
    chunk: Chunk, stored: list[pa.Array], faults: Faults
) -> tuple[pa.RecordBatch, np.ndarray, dict[str, pa.Array]]:
    """A row for each candidate, how many each request has, and the requests' own columns.

    A bad candidate makes its whole request bad.
    """
    names, requests = chunk.layout.names, chunk.layout.requests
    assert requests
    listed = {column: names[place] for column, place in chunk.columns if names[place] in requests.lists}
    wanted = {column.name for column in listed}
    flat, sizes = unfold(dict(zip(names, stored, strict=True)), requests, faults, wanted)
    owners = np.repeat(np.arange(len(sizes)), sizes)
    if chunk.scoring:
        faults.add(sizes == 0, f"{requests.candidates} is empty")
    if len(sizes) > 100 and sizes.max() == 1:
        faults.warn(sizes == 1, f"{requests.candidates} never lists two candidates. Check data.requests")
    context = _converted({c: stored[place] for c, place in chunk.columns if c not in listed}, chunk, faults)
    of_candidates, raw = Faults(len(owners)), {}
    for column, source in listed.items():
        values = flat.get(
            source if source != requests.candidates or count_known([source], [column]) else column.name
        )
        if values is None or pa.types.is_struct(values.type):
            values = pa.nulls(len(owners))
            of_candidates.warn(
                np.full(len(owners), column.kind in INPUT_KINDS), f"no candidate has {column.name}"
            )
        raw[column] = decoded(values)
    arrays = _converted(raw, chunk, of_candidates) | {name: it.take(owners) for name, it in context.items()}
    rows = _batch(arrays, chunk, len(owners))
    check_outcomes(rows, chunk, of_candidates)
    charge_rows(of_candidates, sizes, faults)
    return rows, sizes, context
