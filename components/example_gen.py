"""ExampleGen: chooses the window, parses the days that the store lacks, and describes them."""

import json
from collections.abc import Iterator
from typing import Any

from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types import ComponentSpec, standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from clickrank import progress, storage
from clickrank.config import Config
from clickrank.config.load import validate
from clickrank.errors import DataError
from clickrank.logs.periods import parsing
from clickrank.logs.periods.parsed_log import ParsedLog
from clickrank.logs.reader import Chunk, Parsed
from clickrank.runs import lifecycle
from clickrank.runs.plan import PeriodFiles, RunPlan, make_plan
from clickrank.runs.segments import cut_into_segments, day_reports
from clickrank.storage import store
from components.beam_options import beam_args, for_each, run_beam
from components.ledger import open_ledger
from components.step import PLAN_FILE, Step, StepComponent, mark_as_parquet
from components.tfdv_files import write_schema, write_statistics
from transforms.logs import plan_chunks, read_chunk


class Executor(Step):
    NAME = "ExampleGen"

    def identify(self, properties: dict[str, Any]) -> tuple[Config, str]:
        settings = json.loads(properties["config"])
        given = {"data": ("data", "path"), "as_of": ("window", "as_of"), "override": ("gate", "override")}
        for name, (section, key) in given.items():
            settings[section][key] = properties.get(name) or settings[section][key]
        self.config, self.run_id = validate(settings), properties["run_id"]
        return self.config, self.run_id

    def work(self) -> str:
        self.plan = plan = RunPlan(run_id=self.run_id, config=self.config)
        plan_uri = storage.join(self.outputs["examples"].uri, PLAN_FILE)
        plan.save(plan_uri)
        self.plan = plan = make_plan(self.config, self.run_id, open_ledger(self.config))
        lifecycle.begin(self.summary, plan)
        if plan.unchanged:
            return "nothing new"
        missing = {s.key: s for s in plan.sources if not store.reuse_or_clear(plan.day(s).folder)}
        if missing:
            self._parse(list(missing.values()))
        else:
            self.summary.reused.append(self.NAME)
        for source in plan.sources:
            manifest = plan.day(source).manifest
            parsing.require_within_budget(manifest, plan.config.data)
            if plan.role_of(source) != "seen":
                self.summary.notes += [
                    f"{text} ({count:,} values)" for text, count in manifest.warnings.items()
                ]
        plan.segments = cut_into_segments(plan)
        self.summary.days = day_reports(plan, parsed=set(missing))
        self.summary.store_keys = [source.key for source in plan.sources] + [s.key for s in plan.segments]
        plan.save(plan_uri)
        self._publish()
        rows = self.summary.rows
        return f"{rows['train']:,} rows train, {rows['eval']:,} evaluate, {rows['bad']:,} bad" + (
            "" if missing else " (reused)"
        )

    def _parse(self, sources: list[PeriodFiles]) -> None:
        data, size = self.config.data, max(int(self.config.beam.chunk_mb * (1 << 20)), 1)
        chunks = {
            source.key: [
                chunk for file in source.files for chunk in plan_chunks(file.uri, data, chunk_bytes=size)
            ]
            for source in sources
        }
        items = [
            (self.plan.day(s), number, chunk) for s in sources for number, chunk in enumerate(chunks[s.key])
        ]
        progress.meter.begin(sum(chunk.size for _, _, chunk in items), "parsing")
        with run_beam(beam_args(self.config)) as pipeline:
            for_each(pipeline, "Parse", items, _parse_chunk)
        for source in sources:
            for file in source.files:
                if file.has_changed():
                    raise DataError(f"{file.uri} changed while it was read. Run again when it is complete.")
            day = self.plan.day(source)
            manifest = parsing.assemble(day, len(chunks[source.key]), data)
            if not manifest.parts:
                raise DataError(f"{source.files[0].uri} holds no usable row. Name a log that has some.")
            day.finish(manifest, with_sample=source.day is not None)

    def _publish(self) -> None:
        examples, statistics = self.outputs["examples"], self.outputs["statistics"]
        mark_as_parquet(examples, ["train", "eval"])
        statistics.split_names = examples.split_names
        for split, days in (("train", self.plan.days("train")), ("eval", self.plan.days("eval"))):
            files = [uri for day in days for uri in day.files]
            folder = storage.join(examples.uri, f"Split-{split}")
            self.link({uri: storage.join(folder, f"part-{at:06d}.parquet") for at, uri in enumerate(files)})
            write_statistics(days, storage.join(statistics.uri, f"Split-{split}", "FeatureStats.pb"))
        write_schema(self.config.data, storage.join(self.outputs["schema"].uri, "schema.pbtxt"))


def _parse_chunk(item: tuple[ParsedLog, int, Chunk]) -> None:
    day, number, chunk = item

    def batches() -> Iterator[Parsed]:
        for parsed in read_chunk(chunk):
            progress.meter.add(parsed.size)
            yield parsed

    parsing.store_chunk(day, number, chunk.uri, batches())


class ExampleGenSpec(ComponentSpec):
    PARAMETERS = {
        "config": ExecutionParameter(type=str),
        "run_id": ExecutionParameter(type=str),
        "data": ExecutionParameter(type=str, optional=True),
        "as_of": ExecutionParameter(type=str, optional=True),
        "override": ExecutionParameter(type=str, optional=True),
    }
    INPUTS: dict[str, ChannelParameter] = {}
    OUTPUTS = {
        "examples": ChannelParameter(type=standard_artifacts.Examples),
        "statistics": ChannelParameter(type=standard_artifacts.ExampleStatistics),
        "schema": ChannelParameter(type=standard_artifacts.Schema),
    }


class ExampleGen(StepComponent):
    SPEC_CLASS = ExampleGenSpec
    EXECUTOR_SPEC = ExecutorClassSpec(Executor)
