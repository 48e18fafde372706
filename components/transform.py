"""Transform: counts tokens, writes the tf.Transform graph, and applies it to the training rows."""

import tempfile

import numpy as np
import pyarrow as pa
from tfx.types import standard_artifacts

from clickrank import progress, storage
from clickrank.config import Config
from clickrank.logs.periods.parsed_log import GROUP_ROWS
from clickrank.releases.archive import SKETCH_FILE
from clickrank.runs import keys
from clickrank.runs.summary import StepResult, TableReport
from clickrank.runs.training_job import Shard
from clickrank.schema import feature_spec
from clickrank.schema.counters import NO_HISTORY
from clickrank.storage import store
from clickrank.storage.documents import Document
from clickrank.storage.parquet import read_table, write_table
from components import counters
from components.beam_options import for_each, run_beam
from components.derivation import fit_derivation, with_derived_rows
from components.step import PLAN, Step, StepComponent, mark_as_parquet
from components.stock_transform import write_for_stock_components
from components.vocabularies import find_vocabularies
from transforms.counting.counters import Counting
from transforms.counting.vocabulary import save_vocabulary, write_lookup_file
from transforms.encoders import dense
from transforms.graph import derivation, transform_graph
from transforms.graph.preprocessing import Preprocessing


class Transformed(Document):
    shards: list[Shard]
    """Relative to the entry's folder."""
    tables: list[TableReport]


class TransformStep(Step):
    NAME = "Transform"
    INPUTS = {
        **PLAN,
        "examples": standard_artifacts.Examples,
        "anomalies": standard_artifacts.ExampleAnomalies,
    }
    OUTPUTS = {
        "transform_graph": standard_artifacts.TransformGraph,
        "transformed_examples": standard_artifacts.Examples,
    }

    def work(self) -> StepResult:
        plan, self._fitted_on, self._derivation, used = self.plan, self.splits, None, []
        if self.config.code.preprocessing:
            self._derivation = fit_derivation(self.splits, self._parent_features(), self.platform)
            self._fitted_on = with_derived_rows(self.splits, self._derivation, self.platform.beam_args())
            used = [self._derivation.description.key, *(segment.key for segment in self._fitted_on.segments)]
        scaling = self._dense_scaling()
        rows = [(s.key, s.role, s.judges) for s in self.splits.segments if s.role != "quarantined"]
        counted_from = plan.parent.archive if plan.parent else None
        key = store.digest(
            rows,
            self._graph_settings(),
            scaling,
            counted_from,
            keys.code("transforms"),
            self.config.task.labels,
        )
        folder = storage.join(plan.workdir.store, "transforms", key)
        manifest = storage.join(folder, "transformed.json")
        reused = store.can_reuse(folder)
        if not reused:
            spec = self._analyze(folder, scaling)
            if counting := counters.plan_counting(self.splits, self._parent_features(), folder):
                counters.advance(counting, self.platform.beam_args())
            Transformed(shards=self._apply(folder, counting), tables=self._describe(folder, spec)).save(
                manifest
            )
            if counting:
                counting.drop_scratch()
            if not plan.has_days:
                sketch = self.splits.logs("train")[0].sketch.to_bytes()
                storage.write_bytes(storage.join(folder, "features", SKETCH_FILE), sketch)
            store.seal(folder)
        tables = Transformed.load(manifest).tables
        if self.is_read & set(self.OUTPUTS):
            for name, below in (("transform_graph", "graph"), ("transformed_examples", "rows")):
                self.point_at(name, storage.join(folder, below))
            write_for_stock_components(self.splits, folder, self.outputs, self.platform.beam_args())
        else:
            self.expose("transform_graph", storage.join(folder, "graph"))
            self.expose("transformed_examples", storage.join(folder, "rows"), below="Split-train")
            mark_as_parquet(self.outputs["transformed_examples"], ["train"])
        remark = f"{sum(table.rows for table in tables):,} table rows"
        return StepResult(
            tables=tables,
            store_keys=[key, *used, self._template(scaling).rpartition("/")[2]],
            reused=reused,
            remark=remark,
        )

    def _graph_settings(self) -> list[object]:
        return [keys.feature_settings(self.config), self._derivation and self._derivation.description.key]

    def _parent_features(self) -> str | None:
        return self.platform.ledger().archive(self.plan.parent).features if self.plan.parent else None

    def _dense_scaling(self) -> dense.DenseScaling:
        parent = self._parent_features()
        earlier = dense.DenseScaling.load(storage.join(parent, dense.FILE_NAME)) if parent else None
        return dense.fit(self.config, (log.sample for log in self._fitted_on.logs("seen", "train")), earlier)

    def _template(self, scaling: dense.DenseScaling) -> str:
        """The store's entry for the graph less its vocabularies, which spares a warm start its tracing."""
        key = store.digest(self._graph_settings(), scaling, keys.code("transforms"))
        return storage.join(self.plan.workdir.store, "transforms", key)

    def _analyze(self, folder: str, scaling: dense.DenseScaling) -> feature_spec.FeatureSpec:
        config, features_dir = self.config, storage.join(folder, "features")
        vocabularies = find_vocabularies(
            self._fitted_on,
            self.platform.beam_args(),
            storage.join(folder, "scratch"),
            self._parent_features(),
        )
        sizes = {name: len(tokens) for name, tokens in vocabularies.items()}
        with tempfile.TemporaryDirectory(prefix="clickrank-") as scratch:
            lookup_file, template = f"{scratch}/vocabulary_keys", self._template(scaling)
            preprocessing = Preprocessing(config, sizes, lookup_file, scaling, self._derivation)
            if not store.can_reuse(template):
                write_lookup_file([], lookup_file)
                transform_graph.write_graph(preprocessing, template)
                store.seal(template)
            write_lookup_file(list(vocabularies.values()), lookup_file)
            files = {
                name: storage.join(template, name) for name in storage.walk(template) if name != store.SEAL
            }
            files |= {name: lookup_file for name in files if name.endswith("/vocabulary_keys")}
            for name, source in files.items():
                storage.copy(source, storage.join(folder, "graph", name))
        if self._derivation:
            storage.copy_tree(self._derivation.folder, storage.join(features_dir, derivation.FOLDER))
        spec = preprocessing.spec
        spec.save(storage.join(features_dir, feature_spec.FILE_NAME))
        scaling.save(storage.join(features_dir, dense.FILE_NAME))
        for index, table in enumerate(spec.tables):
            if table.kind == "vocabulary":
                save_vocabulary(vocabularies[table.name], features_dir, index)
        return spec

    def _apply(self, folder: str, counting: Counting | None) -> list[Shard]:
        """Transforms the training rows. For the gate's rows it keeps only the counts of their time."""
        shards, items = list[Shard](), []
        for period, segments in enumerate(counters.by_period(self.splits)):
            for segment in segments:
                log = self.plan.parsed(segment.key)
                for uri, part in zip(log.files, log.manifest.parts, strict=True):
                    if segment.role == "train":
                        shards.append(Shard(uri=f"rows/part-{len(shards):06d}.parquet", rows=part.rows))
                        items.append((uri, storage.join(folder, shards[-1].uri), period, True))
                    elif segment.judges and counting:
                        items.append(
                            (uri, storage.join(counts_dir(folder, segment.key), part.name), period, False)
                        )
        progress.meter.begin(sum(shard.rows for shard in shards), "transforming")
        with run_beam(self.platform.beam_args()) as pipeline:
            for_each(pipeline, "Apply", items, _apply, storage.join(folder, "graph"), self.config, counting)
        return shards

    def _describe(self, folder: str, spec: feature_spec.FeatureSpec) -> list[TableReport]:
        config, layout = self.config, self.config.counter_layout
        sample = self.plan.parsed(self.splits.judged[-1].key).sample.combine_chunks().to_batches()[0]
        counts = np.full((len(sample), layout.width), NO_HISTORY, np.float32) if layout else None
        ids = transform_graph.apply_graph(storage.join(folder, "graph"), sample, config, counts).get("ids")
        reports = []
        for column, feature in zip(config.encoded.token_columns, spec.features, strict=False):
            table = spec.table(feature.table)
            encoding = config.features.for_tokens(column).encoding
            reports.append(TableReport(column=column.name, encoding=encoding, rows=table.rows))
            if ids is not None and table.reserved > 1:
                rows = ids[:, feature.start : feature.start + feature.length]
                if (rows > 0).any():
                    reports[-1].unknown_share = float(np.mean(rows[rows > 0] < table.reserved))
        return reports


def counts_dir(folder: str, key: str) -> str:
    """Where Transform's entry `folder` has the counts of a parsed log that the gate reads."""
    return storage.join(folder, "counts", key)


def _apply(
    item: tuple[str, str, int, bool], graph_dir: str, config: Config, counting: Counting | None
) -> None:
    source, target, period, trains = item
    count = counting.counts(period) if counting else None
    if trains:
        progress.meter.add(transform_graph.transform_part(graph_dir, source, target, config, count))
    elif count:
        counts = count(read_table(source).combine_chunks().to_batches()[0])
        write_table(pa.table({"counts": transform_graph.as_lists(counts)}), target, row_group_size=GROUP_ROWS)


class Transform(StepComponent, step=TransformStep):
    pass
