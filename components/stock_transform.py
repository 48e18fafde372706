"""Transform's outputs as the stock Transform's are, for a run in which an added component reads them."""

import tempfile
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from tfx.types import Artifact

from clickrank import storage
from clickrank.config import Config
from clickrank.logs.periods.pieces import Piece
from clickrank.mapping import Map
from clickrank.runs.dataset import Dataset
from clickrank.runs.training_job import as_lists
from clickrank.schema.counters import NO_HISTORY
from clickrank.schema.feature_spec import FeatureSpec, load_spec
from components.tf_examples import BATCH_ROWS, plan_tf_examples, write_tf_examples
from transforms.graph.named_graph import by_name, write_named_graph
from transforms.graph.tfx_layout import as_value_lists
from transforms.graph.transform_graph import apply_graph


def write_for_stock_components(dataset: Dataset, entry: str, outputs: dict[str, Artifact], map: Map) -> None:
    """Fills both artifacts from Transform's `entry` in the store, with a tensor for each feature."""
    config, graph_dir = dataset.plan.config, storage.join(entry, "graph")
    spec = load_spec(storage.join(entry, "features"))
    with tempfile.TemporaryDirectory(prefix="clickrank-") as scratch:
        write_named_graph(config, spec, graph_dir, scratch)
        storage.copy_tree(scratch, outputs["transform_graph"].uri)
    files = plan_tf_examples(dataset, outputs["transformed_examples"])
    map(_write_part, files, config, spec, graph_dir)


def _write_part(item: tuple[Piece, str], config: Config, spec: FeatureSpec, graph_dir: str) -> None:
    def batches() -> Iterator[pa.RecordBatch]:
        layout = config.counter_layout
        for rows in item[0].read().to_batches(BATCH_ROWS):
            counts = np.full((len(rows), layout.width), NO_HISTORY, np.float32) if layout else None
            named = by_name(apply_graph(graph_dir, rows, config, counts), config, spec)
            for label in config.task.labels:
                named[label.name] = (
                    rows[label.name].to_numpy(zero_copy_only=False).astype(np.float32)[:, None]
                )
            yield pa.record_batch({name: as_value_lists(as_lists(x)) for name, x in named.items()})

    write_tf_examples(batches(), item[1])
