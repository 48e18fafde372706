"""ExampleGen's join of each period with the side tables, on Beam. A worker holds the snapshots whole."""

import functools

import pyarrow as pa

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import DataError
from clickrank.logs.periods import side_tables
from clickrank.logs.periods.parsed_log import Manifest, ParsedLog, Part
from clickrank.runs.periods import PeriodFiles, parsed_log
from clickrank.runs.plan import RunPlan
from clickrank.runs.snapshots import Snapshot
from clickrank.storage import store
from clickrank.storage.documents import Document
from clickrank.storage.parquet import read_table, write_table
from components.beam_options import for_each, run_beam


class _JoinedPart(Document):
    part: Part
    matches: dict[str, tuple[int, int]]
    """By table: the rows that have a key, and those of them that it lacks."""


def snapshot_uri(config: Config, snapshot: Snapshot) -> str:
    return storage.join(parsed_log(config, snapshot.key).folder, "table.parquet")


def join_periods(plan: RunPlan, beam_args: list[str]) -> list[str]:
    """Makes the joined periods that the store lacks, and returns notes on their unmatched rows."""
    config = plan.config
    missing = [p for p in plan.periods if p.snapshots and not store.can_reuse(plan.parsed(p.key).folder)]
    for snapshot in [*plan.carried, *(snapshot for period in missing for snapshot in period.snapshots)]:
        if not store.can_reuse(folder := parsed_log(config, snapshot.key).folder):
            rows = side_tables.read_snapshot(
                [file.uri for file in snapshot.files], config.data, snapshot.table
            )
            write_table(rows, snapshot_uri(config, snapshot))
            store.seal(folder)
    items = [(p, part.name) for p in missing for part in plan.parsed(p.log_key).manifest.parts]
    if items:
        with run_beam(beam_args) as pipeline:
            for_each(pipeline, "Join", items, _join_part, config)
    notes = []
    for period in missing:
        try:
            notes += _finish(period, plan)
        except DataError as error:
            if not plan.outlives_bad_files:
                raise
            parsed_log(config, period.key).give_up(error)
    return notes


def _finish(period: PeriodFiles, plan: RunPlan) -> list[str]:
    source, target = plan.parsed(period.log_key).manifest, parsed_log(plan.config, period.key)
    if source.error:
        raise DataError(source.error)
    results, notes = [_JoinedPart.load(_result_uri(target, part.name)) for part in source.parts], []
    for name, table in plan.config.data.side_tables.items():
        keyed, unmatched = (sum(result.matches[name][side] for result in results) for side in (0, 1))
        share = unmatched / max(keyed, 1)
        found = f"{period.day or 'The log'}: {share:.1%} of the rows have a value of {table.key} "
        found += f"that {table.path} lacks"
        if share > table.max_unmatched:
            raise DataError(
                f"{found}. Export the table again, check how the keys are spelt, or raise "
                f"data.side_tables.{name}.max_unmatched, which is {table.max_unmatched:g}."
            )
        notes += [f"{found}."] * (unmatched > 0 and period.role != "seen")
    storage.remove(storage.join(target.folder, "joined"))
    target.finish(Manifest(parts=[result.part for result in results]))
    return notes


def _join_part(item: tuple[PeriodFiles, str], config: Config) -> None:
    period, name = item
    rows, matches = read_table(storage.join(parsed_log(config, period.log_key).folder, name)), {}
    for snapshot in period.snapshots:
        key = config.data.side_tables[snapshot.table].key
        joined = side_tables.join(rows, key, _snapshot(snapshot_uri(config, snapshot)))
        rows, matches[snapshot.table] = joined.rows, (joined.keyed, joined.unmatched)
    target = parsed_log(config, period.key)
    _JoinedPart(part=target.write_part(name, rows), matches=matches).save(_result_uri(target, name))


def _result_uri(target: ParsedLog, part: str) -> str:
    return storage.join(target.folder, "joined", f"{part}.json")


@functools.lru_cache(maxsize=4)
def _snapshot(uri: str) -> pa.Table:
    """Its place is named after its content, so it never changes."""
    return read_table(uri).combine_chunks()
