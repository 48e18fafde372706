"""Fits the vocabularies and the dense scaling, and writes the tf.Transform graph that applies them."""

import tempfile

import numpy as np
import pyarrow as pa

from clickrank import storage
from clickrank.config import Config
from clickrank.mapping import Map
from clickrank.runs import keys
from clickrank.runs.dataset import Dataset
from clickrank.runs.summary import TableReport
from clickrank.schema import feature_spec
from clickrank.schema.counters import NO_HISTORY
from clickrank.storage import store
from clickrank_steps.network.derivation import Analysis, fit_derivation, with_derived_columns
from clickrank_steps.network.vocabularies import find_vocabularies
from transforms.counting.vocabulary import save_vocabulary
from transforms.encoders import dense
from transforms.encoders.lookup import write_lookup_file
from transforms.graph import derivation, transform_graph
from transforms.graph.preprocessing import Preprocessing


def fit_features(
    dataset: Dataset, folder: str, parent: str | None, map: Map, scratch: str, analysis: Analysis
) -> tuple[list[TableReport], list[str]]:
    """Writes `features` and `graph` in `folder`. `parent` is the features of the continued release."""
    config, root, features_dir = (
        dataset.plan.config,
        dataset.plan.workdir.store,
        storage.join(folder, "features"),
    )
    learnt, derived, used = dataset.rows("seen", "train"), None, []
    if config.code.preprocessing:
        derived = fit_derivation(dataset, parent, analysis)
        learnt = with_derived_columns(learnt, derived, storage.join(root, "days"), map)
        used = [derived.description.key, *(rows.key for rows in learnt)]
        storage.copy_tree(derived.folder, storage.join(features_dir, derivation.FOLDER))
    earlier = dense.DenseScaling.load(storage.join(parent, dense.FILE_NAME)) if parent else None
    scaling = dense.fit(config, (rows.sample for rows in learnt), earlier)
    vocabularies = find_vocabularies(learnt, config, parent, map, scratch)
    # The graph less its vocabularies has an entry of its own, which spares a warm start its tracing.
    template = store.digest(keys.feature_settings(config), used[:1], scaling, keys.code("transforms"))
    with tempfile.TemporaryDirectory(prefix="clickrank-") as local:
        sizes = {name: len(tokens) for name, tokens in vocabularies.items()}
        preprocessing = Preprocessing(
            config, sizes, lookup_file := f"{local}/vocabulary_keys", scaling, derived
        )
        if not store.can_reuse(source := storage.join(root, "transforms", template)):
            write_lookup_file([], lookup_file)
            transform_graph.write_graph(preprocessing, source)
            store.seal(source)
        write_lookup_file(list(vocabularies.values()), lookup_file)
        for name in (name for name in storage.walk(source) if name != store.SEAL):
            file = lookup_file if name.endswith("/vocabulary_keys") else storage.join(source, name)
            storage.copy(file, storage.join(folder, "graph", name))
    spec = preprocessing.spec
    spec.save(storage.join(features_dir, feature_spec.FILE_NAME))
    scaling.save(storage.join(features_dir, dense.FILE_NAME))
    for index, table in enumerate(spec.tables):
        if table.kind == "vocabulary":
            save_vocabulary(vocabularies[table.name], features_dir, index)
    sample = dataset.judged[-1].rows.sample.combine_chunks().to_batches()[0]
    return _describe(sample, storage.join(folder, "graph"), spec, config), [*used, template]


def _describe(
    sample: pa.RecordBatch, graph_dir: str, spec: feature_spec.FeatureSpec, config: Config
) -> list[TableReport]:
    layout = config.counter_layout
    counts = np.full((len(sample), layout.width), NO_HISTORY, np.float32) if layout else None
    ids, reports = transform_graph.apply_graph(graph_dir, sample, config, counts).get("ids"), []
    for column, feature in zip(config.encoded.token_columns, spec.features, strict=False):
        table = spec.table(feature.table)
        encoding = config.features.for_tokens(column).encoding
        reports.append(TableReport(column=column.name, encoding=encoding, rows=table.rows))
        if ids is not None and table.reserved > 1:
            rows = ids[:, feature.start : feature.start + feature.length]
            if (rows > 0).any():
                reports[-1].unknown_share = float(np.mean(rows[rows > 0] < table.reserved))
    return reports
