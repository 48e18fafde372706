"""The `Learner` of a real run."""

from collections.abc import Callable
from dataclasses import dataclass

from clickrank import storage
from clickrank.config import Config
from clickrank.live.rows import LiveRows
from clickrank.logs.periods.pieces import Piece
from clickrank.mapping import Map
from clickrank.runs.dataset import Dataset
from clickrank.runs.summary import TableReport
from clickrank.runs.training_job import Shard, TrainingJob
from clickrank.storage.parquet import read_table
from clickrank_steps import counters, live_counts
from clickrank_steps.learner import CountsOf
from clickrank_steps.network.derivation import Analysis
from clickrank_steps.network.features import fit_features
from trainer.export import export
from transforms import keys, loaded
from transforms.graph.served_counters import ServedCounters
from transforms.graph.served_side_tables import ServedSideTable
from transforms.graph.transform_graph import transform_part
from transforms.scorer import Scorer


@dataclass(frozen=True)
class NetworkLearner:
    train: Callable[[str], None]
    """Trains a stored job, here or on other machines."""
    analysis: Analysis

    keys_of = staticmethod(keys.keys_of)
    is_large = staticmethod(loaded.is_large)

    @staticmethod
    def load(model_dir: str) -> Scorer:
        return Scorer.shared(model_dir)

    @staticmethod
    def encode(
        folder: str,
        piece: Piece,
        shards: list[Shard],
        config: Config,
        counts: CountsOf | None,
        live: LiveRows | None,
    ) -> None:
        transform_part(storage.join(folder, "graph"), piece, shards, config, counts, live)

    def fit_features(
        self, dataset: Dataset, folder: str, parent_features: str | None, map: Map, scratch: str
    ) -> tuple[list[TableReport], list[str]]:
        return fit_features(dataset, folder, parent_features, map, scratch, self.analysis)

    def export(self, job: TrainingJob, dataset: Dataset, folder: str, model_dir: str) -> None:
        plan, layout = dataset.plan, job.config.counter_layout
        served = ServedCounters(layout, storage.join(folder, counters.FOLDER)) if layout else None
        tables = [
            ServedSideTable(
                job.config.data.side_tables[snapshot.table], read_table(snapshot.uri(plan.workdir))
            )
            for snapshot in plan.exported_side_tables
        ]
        shipped = storage.join(folder, live_counts.FOLDER) if job.config.live_layout else None
        # Saving copies the graph's vocabulary file, and says nothing if a download has gone by then.
        with storage.downloaded(storage.join(folder, "graph", "transform_fn")) as graph:
            export(job, loaded.load_shared(graph), model_dir, served, tables, shipped)
        for own in (folder, graph):  # Nothing after this needs the transform graph.
            loaded.release_shared(own)
