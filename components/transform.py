"""Transform: counts tokens, writes the tf.Transform graph, and applies it to the training rows."""

import tempfile

import numpy as np
import pyarrow as pa
from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types import ComponentSpec, standard_artifacts
from tfx.types.component_spec import ChannelParameter

from clickrank import progress, storage
from clickrank.config.data import DataConfig
from clickrank.logs.periods.fingerprint import data_code
from clickrank.runs.summary import TableReport
from clickrank.runs.training_job import Shard
from clickrank.schema import feature_spec
from clickrank.storage import store
from clickrank.storage.documents import Document
from components.beam_options import beam_args, for_each, run_beam
from components.ledger import open_ledger
from components.step import Step, StepComponent, mark_as_parquet
from components.vocabularies import find_vocabularies
from transforms import dense, graph, layout
from transforms.preprocessing import Preprocessing
from transforms.vocabulary import save_vocabulary, write_lookup_file


class Transformed(Document):
    shards: list[Shard]
    """Relative to the entry's folder."""
    tables: list[TableReport]


class Executor(Step):
    NAME = "Transform"

    def work(self) -> str:
        plan = self.plan
        scaling = self._dense_scaling()
        key = store.digest(
            [(s.key, s.role) for s in plan.segments], plan.config.features, scaling, data_code()
        )
        folder = storage.join(plan.workdir.store, "transforms", key)
        self.summary.store_keys.append(key)
        manifest = storage.join(folder, "transformed.json")
        reused = store.reuse_or_clear(folder)
        if reused:
            self.summary.reused.append(self.NAME)
        else:
            spec = self._analyze(folder, scaling)
            Transformed(shards=self._apply(folder), tables=self._describe(folder, spec)).save(manifest)
            store.seal(folder)
        self.summary.tables = Transformed.load(manifest).tables
        self.expose("transform_graph", storage.join(folder, "graph"))
        self.expose("transformed_examples", storage.join(folder, "rows"), below="Split-train")
        mark_as_parquet(self.outputs["transformed_examples"], ["train"])
        return f"{sum(table.rows for table in self.summary.tables):,} table rows" + " (reused)" * reused

    def _dense_scaling(self) -> dense.DenseScaling:
        plan = self.plan
        if plan.baseline and plan.warm_start:  # The weights that carry over were fitted to this scaling.
            features_dir = open_ledger(plan.config).archive(plan.baseline).warm_start().features_dir
            return dense.DenseScaling.load(storage.join(features_dir, dense.FILE_NAME))
        return dense.fit(plan.config, pa.concat_tables(day.sample for day in plan.days("train")))

    def _analyze(self, folder: str, scaling: dense.DenseScaling) -> feature_spec.FeatureSpec:
        config, features_dir = self.plan.config, storage.join(folder, "features")
        vocabularies = find_vocabularies(self.plan, storage.join(folder, "scratch"))
        spec = layout.feature_spec(
            config, {name: len(tokens) for name, tokens in vocabularies.items()}, scaling
        )
        spec.save(storage.join(features_dir, feature_spec.FILE_NAME))
        scaling.save(storage.join(features_dir, dense.FILE_NAME))
        for index, table in enumerate(spec.tables):
            if table.kind == "vocabulary":
                save_vocabulary(vocabularies[table.name], features_dir, index)
        with tempfile.TemporaryDirectory(prefix="clickrank-") as scratch:
            write_lookup_file(list(vocabularies.values()), f"{scratch}/vocabulary_keys")
            preprocessing = Preprocessing(config, spec, scaling, f"{scratch}/vocabulary_keys")
            graph.write_graph(preprocessing, storage.join(folder, "graph"))
        return spec

    def _apply(self, folder: str) -> list[Shard]:
        days = self.plan.days("train")
        parts = [
            (uri, part.rows) for day in days for uri, part in zip(day.files, day.manifest.parts, strict=True)
        ]
        shards = [Shard(uri=f"rows/part-{at:06d}.parquet", rows=rows) for at, (_, rows) in enumerate(parts)]
        items = [
            (uri, storage.join(folder, shard.uri)) for (uri, _), shard in zip(parts, shards, strict=True)
        ]
        progress.meter.begin(sum(shard.rows for shard in shards), "transforming")
        with run_beam(beam_args(self.plan.config)) as pipeline:
            for_each(pipeline, "Apply", items, _apply, storage.join(folder, "graph"), self.plan.config.data)
        return shards

    def _describe(self, folder: str, spec: feature_spec.FeatureSpec) -> list[TableReport]:
        config = self.plan.config
        sample = self.plan.days("eval")[0].sample.combine_chunks().to_batches()[0]
        ids = graph.apply_graph(storage.join(folder, "graph"), sample, config.data).get("ids")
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


def _apply(item: tuple[str, str], graph_dir: str, data: DataConfig) -> None:
    progress.meter.add(graph.transform_part(graph_dir, *item, data))


class TransformSpec(ComponentSpec):
    PARAMETERS: dict[str, object] = {}
    INPUTS = {
        "examples": ChannelParameter(type=standard_artifacts.Examples),
        "anomalies": ChannelParameter(type=standard_artifacts.ExampleAnomalies),
    }
    OUTPUTS = {
        "transform_graph": ChannelParameter(type=standard_artifacts.TransformGraph),
        "transformed_examples": ChannelParameter(type=standard_artifacts.Examples),
    }


class Transform(StepComponent):
    SPEC_CLASS = TransformSpec
    EXECUTOR_SPEC = ExecutorClassSpec(Executor)
