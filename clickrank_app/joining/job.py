"""The join's Beam pipeline. An element is a file, or a batch of rows with its partition or its period."""

import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from clickrank import storage
from clickrank.errors import ClickrankError, DataError
from clickrank.logs import reader, request_log
from clickrank.logs.request_log import OWN_COLUMNS, RETURNED, TIME
from clickrank_app.joining import matching
from clickrank_app.joining.events import read_clicks
from clickrank_app.joining.labelled import PeriodResult, filled, write_period
from clickrank_app.joining.matching import CLICKS, IDENTITY, KEY, LABELS, PERIOD, SHOWN
from clickrank_app.joining.plan import JoinPlan
from components.beam_options import run_beam

OUTCOMES = ("matched", "repeated", "late", "early", "unmatched", "waiting", "settled", "bad")
"""Every click has exactly one."""
_FILES_PER_TASK = 50
_NOTED_PERIODS = 200
_CLICKED = pa.schema([*map(SHOWN.field, (PERIOD, *IDENTITY)), (LABELS, pa.int64())])

_Batch = tuple[int, pa.Table]


class Totals(BaseModel):
    counts: Counter[str] = Counter()
    newest_click: int = 0
    errors: list[str] = []
    """A runner would retry a task that raised one, and then bury its message."""
    first_bad: str | None = None
    periods: list[PeriodResult] = []


def run_join(plan: JoinPlan, beam_args: list[str]) -> Totals:
    """Writes the complete periods. Raises, with nothing written, if either log is unfit."""
    tasks = [
        (number, period.files[at : at + _FILES_PER_TASK])
        for number, period in enumerate(plan.periods)
        for at in range(0, len(period.files), _FILES_PER_TASK)
    ]
    result = storage.join(plan.config.workdir, "joining", f"{uuid.uuid4().hex}.json")
    try:
        with run_beam(beam_args) as pipeline:
            shown, shown_totals = _stage(
                pipeline | "Files" >> beam.Create(tasks), "Read rows", _read_shown, plan
            )
            chunks = pipeline | "Chunks" >> beam.Create(plan.clicks.chunks)
            clicks, click_totals = _stage(chunks, "Read clicks", _read_clicks, plan)
            read = _sum("Read", shown_totals, click_totals)
            partitions = (shown, clicks) | "By key" >> beam.CoGroupByKey()
            clicked, match_totals = _stage(partitions, "Match", _match, plan, beam.pvalue.AsSingleton(read))
            matched = _sum("Matched", read, match_totals)
            every = pipeline | "Periods" >> beam.Create([(at, _CLICKED.empty_table()) for at, _ in tasks])
            periods = (clicked, every) | beam.Flatten() | "By period" >> beam.GroupByKey()
            _, written = _stage(periods, "Write", _write, plan, beam.pvalue.AsSingleton(matched))
            _ = _sum("Written", matched, written) | "Save" >> beam.Map(_save, result)
        totals = Totals.model_validate_json(storage.read_bytes(result))
    finally:
        storage.remove(result)
    if fault := _fault(plan, totals):
        raise DataError(fault)
    totals.periods.sort(key=lambda period: period.name)
    done = {period.name for period in totals.periods if period.status != "waiting"}
    targets = [period.target for period in plan.periods if period.name in done]
    request_log.note_labelled(plan.requests, targets[-_NOTED_PERIODS:])
    return totals


def _stage(
    items: beam.PCollection, label: str, work: Callable[..., Iterator[_Batch | Totals]], *arguments: Any
) -> tuple[beam.PCollection, beam.PCollection]:
    """The batches and the totals that `work(item, *arguments)` yields."""
    outputs = items | label >> beam.FlatMap(_call, work, *arguments).with_outputs("totals", main="batches")
    return outputs.batches | f"{label}: type" >> beam.Map(tuple).with_output_types(
        tuple[int, Any]
    ), outputs.totals


def _call(item: Any, work: Callable[..., Iterator[_Batch | Totals]], *arguments: Any) -> Iterator[Any]:
    try:
        for output in work(item, *arguments):
            yield beam.pvalue.TaggedOutput("totals", output) if isinstance(output, Totals) else output
    except ClickrankError as error:
        yield beam.pvalue.TaggedOutput("totals", Totals(errors=[str(error)]))


def _sum(label: str, *totals: beam.PCollection) -> beam.PCollection:
    return totals | f"{label}: gather" >> beam.Flatten() | f"{label}: add" >> beam.CombineGlobally(_add)


def _add(parts: Iterable[Totals]) -> Totals:
    total = Totals()
    for part in parts:
        total.counts.update(part.counts)
        total.newest_click = max(total.newest_click, part.newest_click)
        total.errors = sorted([*total.errors, *part.errors])[:1]
        total.first_bad = min(filter(None, (total.first_bad, part.first_bad)), default=None)
        total.periods += part.periods
    return total


def _split(rows: pa.Table, numbers: np.ndarray) -> Iterator[_Batch]:
    order = np.argsort(numbers, kind="stable")
    values, starts = np.unique(numbers[order], return_index=True)
    # A slice would carry its whole table through the shuffle, so each piece is a copy.
    return zip(values.tolist(), (rows.take(part) for part in np.split(order, starts[1:])), strict=False)


def _read_shown(task: tuple[int, list[str]], plan: JoinPlan) -> Iterator[_Batch]:
    period, files = task
    names = [*IDENTITY, RETURNED, *(key.name for key in plan.keys)]
    for rows in (rows for uri in files for rows in request_log.read_part(uri, names)):
        rows = rows.filter(rows[RETURNED])
        keys = [rows[key.name] if key.name in OWN_COLUMNS.names else filled(rows, key) for key in plan.keys]
        columns = [
            matching.joined_key(keys),
            np.full(len(rows), period, np.int32),
            *(rows[n] for n in IDENTITY),
        ]
        shown = pa.table(columns, schema=SHOWN)
        yield from _split(shown, matching.partition_of(shown[KEY], plan.partitions))


def _read_clicks(chunk: reader.Chunk, plan: JoinPlan) -> Iterator[_Batch | Totals]:
    for clicks, parsed in read_clicks(chunk, plan.clicks):
        totals, bad = Totals(newest_click=pc.max(clicks[TIME]).as_py() or 0), len(parsed.bad)
        if bad:
            line = f":{parsed.bad['line'][0]}" if chunk.start <= chunk.layout.skip_bytes else ""
            totals.first_bad = f"{chunk.uri}{line}: {parsed.bad['reason'][0]}"
        settled = pc.less(clicks[TIME], plan.settled_before or -(2**63)).fill_null(False).to_numpy()
        totals.counts.update(clicks=bad + int(settled.sum()), bad=bad, settled=int(settled.sum()))
        clicks = clicks.filter(~settled)
        yield totals
        yield from _split(clicks, matching.partition_of(clicks[KEY], plan.partitions))


def _complete(plan: JoinPlan, totals: Totals) -> np.ndarray:
    """A flag for each period. One waits, too, while the clicks end before its last requests' hour begins."""
    delivered = plan.trusted_until or not plan.clicks.time
    return np.array(
        [
            p.complete_at <= plan.until and (delivered or totals.newest_click >= p.last_hour)
            for p in plan.periods
        ]
    )


def _match(partition: tuple[int, tuple[Any, Any]], plan: JoinPlan, read: Totals) -> Iterator[_Batch | Totals]:
    shown, clicks = partition[1]
    clicked, counts = matching.match(
        pa.concat_tables([SHOWN.empty_table(), *shown]),
        pa.concat_tables([CLICKS.empty_table(), *clicks]),
        plan.delay,
        _complete(plan, read),
    )
    yield Totals(counts=counts)
    yield from _split(clicked, clicked[PERIOD].to_numpy())


def _fault(plan: JoinPlan, totals: Totals) -> str | None:
    """Why the labels would be wrong, if they would."""
    counts, keys, limit = totals.counts, ", ".join(plan.clicks.keys), plan.config.data.max_bad_fraction
    fresh = counts["clicks"] - counts["bad"] - counts["settled"]
    found = fresh - counts["unmatched"]
    if totals.errors:
        return totals.errors[0]
    if counts["bad"] > limit * counts["clicks"]:
        return (
            f"{totals.first_bad}. {counts['bad']:,} of {counts['clicks']:,} clicks are bad and the limit is "
            f"{limit:.0%}.\nMend the rows, or raise data.max_bad_fraction."
        )
    if fresh and not found:
        return f"None of {fresh:,} clicks matches a logged row by {keys}. Check --key, and the ids' spelling."
    if counts["tied"] > found / 2:
        return f"A click matches several rows of a request by {keys}. Add the item's column with --key."
    if counts["early"] > found / 2:
        return f"Most clicks come before their requests. Give {plan.clicks.time} in UTC, or with its offset."
    return None


def _write(group: tuple[int, Iterable[pa.Table]], plan: JoinPlan, totals: Totals) -> Iterator[Totals]:
    number, clicked = group
    period = plan.periods[number]
    if _fault(plan, totals) or not _complete(plan, totals)[number]:
        yield Totals(periods=[PeriodResult(name=period.name, status="waiting")])
        return
    result = write_period(period, pa.concat_tables(list(clicked)), plan.config.data)
    if marker := plan.config.window.marker:
        storage.create_if_absent(f"{period.target}.{marker}", b"")
    yield Totals(periods=[result])


def _save(totals: Totals, uri: str) -> None:
    storage.write_bytes(uri, totals.model_dump_json().encode())
