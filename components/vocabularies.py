"""Transform's counting pass, on Beam. A day that an earlier run counted is not read again."""

import pyarrow as pa

from clickrank import progress, storage
from clickrank.runs import keys
from clickrank.runs.splits import Splits
from clickrank.storage import store
from components.beam_options import for_each, run_beam
from transforms.counting.tokens import (
    MOST_SHARES,
    CountedColumn,
    DayCounts,
    counted_columns,
    counted_tables,
    partitions_for,
)
from transforms.counting.vocabulary import Shortlists


def find_vocabularies(
    splits: Splits, beam_args: list[str], scratch: str, parent_features: str | None = None
) -> dict[str, pa.Table]:
    """By table: `key`, `token` and `count`, commonest first, over the window's training days."""
    plan, config = splits.plan, splits.plan.config
    columns = counted_columns(config)
    if not columns:
        return {}
    days = splits.logs("seen", "train")
    counts = [
        DayCounts(
            storage.join(
                plan.workdir.store, "counts", f"{day.key}.{store.digest(columns, keys.code('counts'))}"
            ),
            partitions_for(sum(day.statistics[column.name].values for column in columns)),
            min(len(day.files), MOST_SHARES),
        )
        for day in days
    ]
    new = {of: day for of, day in zip(counts, days, strict=True) if not store.can_reuse(of.folder)}
    by_name, tables = {column.name: column for column in config.encoded.inputs}, counted_tables(columns)
    encodings = {
        column.table: config.features.for_tokens(by_name[column.name]) for column in columns
    }.values()
    limits = [e.min_count for e in encodings], [e.top_k for e in encodings]
    shortlists = Shortlists(scratch, counts, *limits, tables, parent_features)

    shares = [(of, at, day.files[at :: of.shares]) for of, day in new.items() for at in range(of.shares)]
    partitions = [(of, partition) for of in new for partition in range(of.partitions)]
    progress.meter.begin(len(shares), "counting tokens")
    with run_beam(beam_args) as pipeline:
        counted = for_each(pipeline, "Count", shares, _count, columns)
        merged = for_each(pipeline, "Add up days", partitions, _merge, after=counted)
        for_each(pipeline, "Shortlist", range(shortlists.partitions), _shortlist, shortlists, after=merged)
    for of in new:
        of.drop_scratch()
        store.seal(of.folder)
    vocabularies = shortlists.vocabularies()
    storage.remove(scratch)
    return dict(zip(tables, vocabularies, strict=True))


def _count(item: tuple[DayCounts, int, list[str]], columns: list[CountedColumn]) -> None:
    counts, number, uris = item
    counts.count_share(number, uris, columns)
    progress.meter.add(1)


def _merge(item: tuple[DayCounts, int]) -> None:
    counts, partition = item
    counts.merge(partition)


def _shortlist(partition: int, shortlists: Shortlists) -> None:
    shortlists.draw_up(partition)
