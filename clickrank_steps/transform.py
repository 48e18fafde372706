"""Transform: fits the features, advances the counters, and encodes the training rows."""

from collections.abc import Callable
from typing import NamedTuple

from clickrank import progress, storage
from clickrank.config import Config
from clickrank.live.rows import LiveRows
from clickrank.logs.periods.pieces import Piece, group_rows
from clickrank.releases.archive import SKETCH_FILE
from clickrank.runs import keys
from clickrank.runs.dataset import Dataset
from clickrank.runs.summary import TableReport
from clickrank.runs.training_job import Shard
from clickrank.storage import store
from clickrank.storage.documents import Document
from clickrank.storage.workdir import Workdir
from clickrank_steps import counters, live_counts
from clickrank_steps.env import Env
from transforms.counting.counters import KeysOf, KnownCounts

_MANIFEST = "transformed.json"
_GROUPS_IN_A_SHARD = 2
"""A shuffle window must hold several shards, and on a bucket each shard costs two requests."""


class Features(Document):
    key: str
    """Of its entry in the store."""
    shards: list[Shard]
    """The encoded training rows, relative to that entry."""
    tables: list[TableReport]
    used: list[str]
    """The keys of other entries that the next run can use again."""

    def folder(self, workdir: Workdir) -> str:
        return storage.join(workdir.store, "transforms", self.key)


class _Encoding(NamedTuple):
    """What a worker needs to encode rows."""

    encode: Callable[..., None]
    keys_of: KeysOf
    folder: str
    config: Config
    live: LiveRows | None


def transform(dataset: Dataset, env: Env) -> Features:
    plan, config = dataset.plan, dataset.plan.config
    rows = [(s.period.day, s.rows.key, s.role, s.judges, s.only) for own in dataset.by_period() for s in own]
    settings = keys.feature_settings(config), config.task.labels
    key = store.digest(rows, settings, plan.parent and plan.parent.archive, keys.code("transforms"))
    folder = storage.join(env.workdir.store, "transforms", key)
    if not (reused := store.can_reuse(folder)):
        parent = env.ledger.archive(plan.parent).features if plan.parent else None
        tables, used = env.learner.fit_features(dataset, folder, parent, env.map, env.scratch)
        if layout := config.counter_layout:
            counters.advance(dataset, layout, parent, folder, env)
        if not plan.split.has_periods:  # The next run's gate looks for copies of these rows among its own.
            sketch = dataset.rows("train")[0].sketch.to_bytes()
            storage.write_bytes(storage.join(folder, "features", SKETCH_FILE), sketch)
        live = _count_live(dataset, folder, env)
        shards, used = _encode(dataset, folder, live, env), used + (live.store_keys if live else [])
        Features(key=key, shards=shards, tables=tables, used=used).save(storage.join(folder, _MANIFEST))
        store.seal(folder)
    features = Features.load(storage.join(folder, _MANIFEST))
    env.report(tables=features.tables, store_keys=[key, *features.used], reused=reused)
    env.report(remark=f"{sum(table.rows for table in features.tables):,} table rows")
    return features


def _count_live(dataset: Dataset, folder: str, env: Env) -> LiveRows | None:
    if not (layout := dataset.plan.config.live_layout):
        return None
    read = [segment.period for segment in dataset.segments if segment.role == "train" or segment.judges]
    live = live_counts.live_rows(layout, dataset.plan, dataset.trusted, read, env)
    live_counts.ship(layout, dataset.plan, dataset.trusted, storage.join(folder, live_counts.FOLDER), env)
    return live


def _encode(dataset: Dataset, folder: str, live: LiveRows | None, env: Env) -> list[Shard]:
    shards, items = list[Shard](), []
    for segment in (segment for segment in dataset.segments if segment.role == "train"):
        sizes = [size for size in segment.rows.sizes if size] or [p.part_rows for p in segment.rows.pieces]
        for piece, rows in zip(segment.rows.pieces, sizes, strict=True):
            most = _GROUPS_IN_A_SHARD * group_rows(rows)
            own = [
                Shard(uri=f"rows/part-{number:06d}.arrow", rows=min(most, rows - start))
                for number, start in enumerate(range(0, rows, most), len(shards))
            ]
            shards += own
            items.append((piece._replace(only=segment.only), segment.period.start, own))
    progress.meter.begin(sum(shard.rows for shard in shards), "transforming")
    env.map(
        _encode_piece,
        items,
        _Encoding(env.learner.encode, env.learner.keys_of, folder, dataset.plan.config, live),
    )
    return shards


def _encode_piece(item: tuple[Piece, int, list[Shard]], encoding: _Encoding) -> None:
    (piece, start, shards), (encode, keys_of, folder, config, live) = item, encoding
    layout, stored = config.counter_layout, storage.join(folder, counters.FOLDER)
    counts = KnownCounts.before(start, stored, layout, keys_of) if layout else None
    targets = [Shard(uri=storage.join(folder, shard.uri), rows=shard.rows) for shard in shards]
    encode(folder, piece, targets, config, counts, live)
    progress.meter.add(sum(shard.rows for shard in shards))
