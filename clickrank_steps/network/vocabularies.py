"""Counts the ids of the training rows. Rows that an earlier run counted are not read again."""

import pyarrow as pa

from clickrank import progress, storage
from clickrank.config import Config
from clickrank.logs.periods.pieces import Piece
from clickrank.logs.periods.rows import Rows
from clickrank.mapping import Map, Stage
from clickrank.runs import keys
from clickrank.storage import store
from clickrank.storage.workdir import Workdir
from transforms.counting.tokens import (
    CountedColumn,
    DayCounts,
    counted_columns,
    counted_tables,
    partitions_for,
    shares_for,
)
from transforms.counting.vocabulary import Shortlists


def find_vocabularies(
    days: list[Rows], config: Config, parent_features: str | None, map: Map, scratch: str
) -> dict[str, pa.Table]:
    """By table: `key`, `token` and `count`, commonest first."""
    columns = counted_columns(config)
    if not columns:
        return {}
    suffix = store.digest(columns, keys.code("counts"))
    counts = [
        DayCounts(
            storage.join(Workdir(config.workdir).store, "counts", f"{day.key}.{suffix}"),
            partitions_for(
                sum(day.log.statistics[c.name].values for c in columns) * day.rows // day.log.rows
            ),
            shares_for(day.rows, len(day.pieces)),
            storage.join(scratch, "counts", day.key),
        )
        for day in days
    ]
    new = {of: day for of, day in zip(counts, days, strict=True) if not store.can_reuse(of.folder)}
    by_name, tables = {column.name: column for column in config.encoded.inputs}, counted_tables(columns)
    encodings = {
        column.table: config.features.for_tokens(by_name[column.name]) for column in columns
    }.values()
    limits = [e.min_count for e in encodings], [e.top_k for e in encodings]
    shortlists = Shortlists(storage.join(scratch, "shortlists"), counts, *limits, tables, parent_features)

    shares = [(of, at, day.pieces[at :: of.shares]) for of, day in new.items() for at in range(of.shares)]
    partitions = [(of, partition) for of in new for partition in range(of.partitions)]
    progress.meter.begin(len(shares), "counting ids")
    stages = [Stage(_count, shares, (columns,)), Stage(_merge, partitions)]
    map(_shortlist, range(shortlists.partitions), shortlists, after=stages)
    for of in new:
        store.seal(of.folder)
    return dict(zip(tables, shortlists.vocabularies(), strict=True))


def _count(item: tuple[DayCounts, int, list[Piece]], columns: list[CountedColumn]) -> None:
    counts, number, pieces = item
    counts.count_share(number, pieces, columns)
    progress.meter.add(1)


def _merge(item: tuple[DayCounts, int]) -> None:
    counts, partition = item
    counts.merge(partition)


def _shortlist(partition: int, shortlists: Shortlists) -> None:
    shortlists.draw_up(partition)
