"""Transform: counts tokens, writes the tf.Transform graph, and applies it to the training rows."""

import tempfile

import numpy as np
import pyarrow as pa
from tfx.types import standard_artifacts

from clickrank import progress, storage
from clickrank.config import Config
from clickrank.runs import keys
from clickrank.runs.summary import StepResult, TableReport
from clickrank.runs.training_job import Shard
from clickrank.schema import feature_spec
from clickrank.storage import store
from clickrank.storage.documents import Document
from components.beam_options import for_each, run_beam
from components.step import Step, StepComponent, mark_as_parquet
from components.vocabularies import find_vocabularies
from transforms.counting.vocabulary import save_vocabulary, write_lookup_file
from transforms.encoders import dense
from transforms.graph import transform_graph
from transforms.graph.preprocessing import Preprocessing


class Transformed(Document):
    shards: list[Shard]
    """Relative to the entry's folder."""
    tables: list[TableReport]


class TransformStep(Step):
    NAME = "Transform"
    INPUTS = {"examples": standard_artifacts.Examples, "anomalies": standard_artifacts.ExampleAnomalies}
    OUTPUTS = {
        "transform_graph": standard_artifacts.TransformGraph,
        "transformed_examples": standard_artifacts.Examples,
    }

    def work(self) -> StepResult:
        plan = self.plan
        scaling = self._dense_scaling()
        rows = [(segment.key, segment.role) for segment in self.splits.segments]
        key = store.digest(rows, keys.feature_settings(self.config), scaling, keys.code("transforms"))
        folder = storage.join(plan.workdir.store, "transforms", key)
        manifest = storage.join(folder, "transformed.json")
        reused = store.reuse_or_clear(folder)
        if not reused:
            spec = self._analyze(folder, scaling)
            Transformed(shards=self._apply(folder), tables=self._describe(folder, spec)).save(manifest)
            store.seal(folder)
        tables = Transformed.load(manifest).tables
        self.expose("transform_graph", storage.join(folder, "graph"))
        self.expose("transformed_examples", storage.join(folder, "rows"), below="Split-train")
        mark_as_parquet(self.outputs["transformed_examples"], ["train"])
        remark = f"{sum(table.rows for table in tables):,} table rows"
        return StepResult(tables=tables, store_keys=[key], reused=reused, remark=remark)

    def _dense_scaling(self) -> dense.DenseScaling:
        plan = self.plan
        if plan.baseline and plan.warm_start:  # The weights that carry over were fitted to this scaling.
            features_dir = self.platform.ledger().archive(plan.baseline).features
            return dense.DenseScaling.load(storage.join(features_dir, dense.FILE_NAME))
        return dense.fit(plan.config, pa.concat_tables(day.sample for day in self.splits.logs("train")))

    def _analyze(self, folder: str, scaling: dense.DenseScaling) -> feature_spec.FeatureSpec:
        config, features_dir = self.config, storage.join(folder, "features")
        vocabularies = find_vocabularies(
            self.splits, self.platform.beam_args(), storage.join(folder, "scratch")
        )
        sizes = {name: len(tokens) for name, tokens in vocabularies.items()}
        with tempfile.TemporaryDirectory(prefix="clickrank-") as scratch:
            write_lookup_file(list(vocabularies.values()), f"{scratch}/vocabulary_keys")
            preprocessing = Preprocessing(config, sizes, f"{scratch}/vocabulary_keys", scaling)
            transform_graph.write_graph(preprocessing, storage.join(folder, "graph"))
        spec = preprocessing.spec
        spec.save(storage.join(features_dir, feature_spec.FILE_NAME))
        scaling.save(storage.join(features_dir, dense.FILE_NAME))
        for index, table in enumerate(spec.tables):
            if table.kind == "vocabulary":
                save_vocabulary(vocabularies[table.name], features_dir, index)
        return spec

    def _apply(self, folder: str) -> list[Shard]:
        days = self.splits.logs("train")
        parts = [
            (uri, part.rows) for day in days for uri, part in zip(day.files, day.manifest.parts, strict=True)
        ]
        shards = [Shard(uri=f"rows/part-{at:06d}.parquet", rows=rows) for at, (_, rows) in enumerate(parts)]
        items = [
            (uri, storage.join(folder, shard.uri)) for (uri, _), shard in zip(parts, shards, strict=True)
        ]
        progress.meter.begin(sum(shard.rows for shard in shards), "transforming")
        with run_beam(self.platform.beam_args()) as pipeline:
            for_each(pipeline, "Apply", items, _apply, storage.join(folder, "graph"), self.config)
        return shards

    def _describe(self, folder: str, spec: feature_spec.FeatureSpec) -> list[TableReport]:
        config = self.config
        sample = self.splits.logs("eval")[0].sample.combine_chunks().to_batches()[0]
        ids = transform_graph.apply_graph(storage.join(folder, "graph"), sample, config).get("ids")
        reports = []
        for column, feature in zip(
            config.data.of_kind("categorical", "multi_hot"), spec.features, strict=False
        ):
            table = spec.table(feature.table)
            encoding = config.features.for_tokens(column).encoding
            reports.append(TableReport(column=column.name, encoding=encoding, rows=table.rows))
            if ids is not None and table.reserved > 1:
                rows = ids[:, feature.start : feature.start + feature.length]
                if (rows > 0).any():
                    reports[-1].unknown_share = float(np.mean(rows[rows > 0] < table.reserved))
        return reports


def _apply(item: tuple[str, str], graph_dir: str, config: Config) -> None:
    progress.meter.add(transform_graph.transform_part(graph_dir, *item, config))


class Transform(StepComponent, step=TransformStep):
    pass
