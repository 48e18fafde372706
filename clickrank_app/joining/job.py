"""The join's Beam pipeline. An element is a file, or a batch of rows with its partition or its period."""

import dataclasses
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
from clickrank.logs.request_log import OWN_COLUMNS, RANK, REQUEST_ID, RETURNED, TIME
from clickrank_app.joining import matching
from clickrank_app.joining.events import EventLog, read_events, row_keys
from clickrank_app.joining.labelled import Labelling, PeriodResult, filled, write_period
from clickrank_app.joining.matching import EVENTS, IDENTITY, KEY, LABELS, MATCHED, PERIOD, ROWS, SHOWN_BIT
from clickrank_app.joining.plan import JoinPlan
from components.beam_options import run_beam

OUTCOMES = ("matched", "repeated", "late", "early", "unmatched", "waiting", "settled", "bad")
"""Every click has exactly one."""
_FILES_PER_TASK = 50
_NOTED_PERIODS = 200
_FEW_LATE = 5

_Batch = tuple[int, pa.Table]


class Totals(BaseModel):
    counts: Counter[str] = Counter()
    shown: Counter[str] = Counter()
    """The same counts for the events that say what was shown."""
    newest: Counter[str] = Counter()
    """The latest time of the `clicks`, and of the `shown` events."""
    known: int = 0
    """The bits of the labels that any event has a value for."""
    without_top_k: int = 0
    """Requests of which nobody has said what was shown."""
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
    logs = [(dataclasses.replace(log, chunks=[]), log.chunks) for log in (*plan.clicks, *plan.shown)]
    result = storage.join(plan.config.workdir, "joining", f"{uuid.uuid4().hex}.json")
    try:
        with run_beam(beam_args) as pipeline:
            rows, row_totals = _stage(pipeline | "Files" >> beam.Create(tasks), "Read rows", _read_rows, plan)
            chunks = pipeline | "Chunks" >> beam.Create([(log, c) for log, chunks in logs for c in chunks])
            events, event_totals = _stage(chunks, "Read events", _read_events, plan)
            read = _sum("Read", row_totals, event_totals)
            partitions = (rows, events) | "By key" >> beam.CoGroupByKey()
            clicked, match_totals = _stage(partitions, "Match", _match, plan, beam.pvalue.AsSingleton(read))
            matched = _sum("Matched", read, match_totals)
            every = pipeline | "Periods" >> beam.Create([(at, MATCHED.empty_table()) for at, _ in tasks])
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
        total.shown.update(part.shown)
        total.newest |= part.newest
        total.known |= part.known
        total.without_top_k += part.without_top_k
        total.errors = sorted([*total.errors, *part.errors])[:1]
        total.first_bad = min(filter(None, (total.first_bad, part.first_bad)), default=None)
        total.periods += part.periods
    return total


def _split(rows: pa.Table, numbers: np.ndarray) -> Iterator[_Batch]:
    order = np.argsort(numbers, kind="stable")
    values, starts = np.unique(numbers[order], return_index=True)
    # A slice would carry its whole table through the shuffle, so each piece is a copy.
    return zip(values.tolist(), (rows.take(part) for part in np.split(order, starts[1:])), strict=False)


def _read_rows(task: tuple[int, list[str]], plan: JoinPlan) -> Iterator[_Batch | Totals]:
    period, files = task
    names = [*IDENTITY, RETURNED, RANK, *(key.name for keys in plan.key_sets for key in keys)]
    for rows in (pa.concat_tables(request_log.read_part(uri, names)) for uri in files):
        if not (plan.shown or plan.all_shown):
            had_top_k = pc.or_(rows[RANK].is_valid(), pc.invert(rows[RETURNED]))
            yield Totals(
                without_top_k=len(rows[REQUEST_ID].unique())
                - len(rows[REQUEST_ID].filter(had_top_k).unique())
            )
        rows = rows.filter(rows[RETURNED])
        for keys in plan.key_sets:
            values = [rows[key.name] if key.name in OWN_COLUMNS.names else filled(rows, key) for key in keys]
            columns = (
                row_keys(keys, values),
                np.full(len(rows), period, np.int32),
                *map(rows.column, IDENTITY),
            )
            keyed = pa.table(columns, schema=ROWS)
            yield from _split(keyed, matching.partition_of(keyed[KEY], plan.partitions))


def _read_events(task: tuple[EventLog, reader.Chunk], plan: JoinPlan) -> Iterator[_Batch | Totals]:
    log, chunk = task
    for events, parsed, known in read_events(chunk, log):
        totals, bad = Totals(known=known), len(parsed.bad)
        totals.newest["shown" if log.is_shown else "clicks"] = pc.max(events[TIME]).as_py() or 0
        if bad:
            line = f":{parsed.bad['line'][0]}" if chunk.start <= chunk.layout.skip_bytes else ""
            totals.first_bad = f"{chunk.uri}{line}: {parsed.bad['reason'][0]}"
        settled = pc.less(events[TIME], plan.settled_before or -(2**63)).fill_null(False).to_numpy()
        counts = totals.shown if log.is_shown else totals.counts
        counts.update(clicks=bad + int(settled.sum()), bad=bad, settled=int(settled.sum()))
        events = events.filter(~settled)
        yield totals
        yield from _split(events, matching.partition_of(events[KEY], plan.partitions))


def _complete(plan: JoinPlan, totals: Totals) -> np.ndarray:
    """A flag for each period. One waits, too, while either log of events ends before its last hour begins."""
    logs = {} if plan.trusted_until else {"clicks": plan.clicks, "shown": plan.shown}
    ends = [totals.newest[kind] for kind, own in logs.items() if any(log.time for log in own)]
    return np.array(
        [p.complete_at <= plan.until and all(e >= p.last_hour for e in ends) for p in plan.periods]
    )


def _match(partition: tuple[int, tuple[Any, Any]], plan: JoinPlan, read: Totals) -> Iterator[_Batch | Totals]:
    rows = pa.concat_tables([ROWS.empty_table(), *partition[1][0]])
    events = pa.concat_tables([EVENTS.empty_table(), *partition[1][1]])
    complete, is_shown = _complete(plan, read), events[LABELS].to_numpy() == SHOWN_BIT
    shown, shown_counts = matching.match(rows, events.filter(is_shown), plan.delays, complete)
    if plan.shown and len(plan.key_sets) == 1:  # A click then belongs to the last row that was shown.
        waiting = rows.filter(~complete[rows[PERIOD].to_numpy()])
        rows = pa.concat_tables([shown.select(ROWS.names), waiting])
    clicked, counts = matching.match(rows, events.filter(~is_shown), plan.delays, complete)
    yield Totals(counts=counts, shown=shown_counts)
    both = pa.concat_tables([shown, clicked])
    yield from _split(both, both[PERIOD].to_numpy())


def _fault(plan: JoinPlan, totals: Totals) -> str | None:
    """Why the labels would be wrong, if they would."""
    if totals.errors:
        return totals.errors[0]
    if totals.without_top_k:
        return (
            f"{totals.without_top_k:,} logged requests had no top_k, so it is not known which of their rows "
            "were shown. A row that nobody saw would be learnt as one that nobody clicked.\n"
            "Pass --shown PATH, a log of the impressions, or --all-shown if every scored row was shown."
        )
    shown_fault = _events_fault(plan, plan.shown, totals.shown, "impression", totals.first_bad)
    return shown_fault or _events_fault(plan, plan.clicks, totals.counts, "click", totals.first_bad)


def _events_fault(
    plan: JoinPlan, logs: list[EventLog], counts: Counter[str], noun: str, first_bad: str | None
) -> str | None:
    keys = ", ".join(dict.fromkeys(key for log in logs for key in log.keys))
    fresh = counts["clicks"] - counts["bad"] - counts["settled"]
    found, limit = fresh - counts["unmatched"], plan.config.data.max_bad_fraction
    if counts["bad"] > limit * counts["clicks"]:
        return (
            f"{first_bad}. {counts['bad']:,} of {counts['clicks']:,} {noun}s are bad and the limit is "
            f"{limit:.0%}.\nMend the rows, or raise data.max_bad_fraction."
        )
    if fresh and not found:
        return (
            f"None of {fresh:,} {noun}s matches a logged row by {keys}. Check --key, and the ids' spelling."
        )
    if counts["tied"] > found / 2:
        return f"Most {noun}s match several rows of a request by {keys}. Add the item's column with --key."
    if counts["early"] > found / 2:
        return f"Most {noun}s come before their requests. Give {logs[0].time} in UTC, or with its offset."
    names = {SHOWN_BIT.bit_length() - 1: "shown"} | dict(enumerate(c.name for c in plan.config.data.labels))
    for bit, name in names.items():
        late, total = counts[f"late {bit}"], counts[f"found {bit}"]
        if late >= _FEW_LATE and late > plan.max_late * total:
            minutes = plan.delays[bit if bit < len(plan.delays) else 0] / 60_000
            return (
                f"{late:,} of {total:,} events of {name!r} came over {minutes:g} minutes after "
                f"their requests and would be lost. The limit is {plan.max_late:.0%}.\n"
                f"Raise that label's delay or window.label_delay, check the zone of {logs[0].time}, "
                "or raise --max-late."
            )
    return None


def _write(group: tuple[int, Iterable[pa.Table]], plan: JoinPlan, totals: Totals) -> Iterator[Totals]:
    number, clicked = group
    period = plan.periods[number]
    if _fault(plan, totals) or not _complete(plan, totals)[number]:
        yield Totals(periods=[PeriodResult(name=period.name, status="waiting")])
        return
    how = Labelling(plan.config.data, bool(plan.shown), plan.first_slot, totals.known | 1)
    result = write_period(period, pa.concat_tables(list(clicked)), how)
    if (marker := plan.config.window.marker) and result.status != "waiting":
        storage.create_if_absent(f"{period.target}.{marker}", b"")
    yield Totals(periods=[result])


def _save(totals: Totals, uri: str) -> None:
    storage.write_bytes(uri, totals.model_dump_json().encode())
