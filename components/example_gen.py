"""ExampleGen: chooses the window, parses the days that the store lacks, and describes them."""

import json
from collections.abc import Iterator
from typing import Any

from tfx.types import standard_artifacts

from clickrank import progress, storage
from clickrank.config import Config
from clickrank.config.load import remember, validate
from clickrank.errors import DataError
from clickrank.logs.periods import parsing
from clickrank.logs.periods.parsed_log import ParsedLog
from clickrank.logs.reader import Chunk, Parsed
from clickrank.runs import lifecycle
from clickrank.runs.plan import PeriodFiles, RunPlan
from clickrank.runs.splits import Splits, split
from clickrank.runs.summary import StepResult
from clickrank.storage import store
from components.beam_options import for_each, run_beam
from components.step import SPLITS_FILE, Step, StepComponent, mark_as_parquet
from components.tfdv_files import write_schema, write_statistics
from transforms.logs import plan_chunks, read_chunk


class ExampleGenStep(Step):
    NAME = "ExampleGen"
    OUTPUTS = {
        "examples": standard_artifacts.Examples,
        "statistics": standard_artifacts.ExampleStatistics,
        "schema": standard_artifacts.Schema,
    }
    PARAMETERS = ("config", "run_id", "plan", "data", "as_of", "override")

    def identify(self, properties: dict[str, Any]) -> tuple[Config, str]:
        settings = json.loads(properties["config"])
        given = {"data": ("data", "path"), "as_of": ("window", "as_of"), "override": ("gate", "override")}
        for name, (section, key) in given.items():
            settings[section][key] = properties.get(name) or settings[section][key]
        self._given_plan = properties.get("plan")
        return validate(settings), properties["run_id"]

    def work(self) -> StepResult:
        lifecycle.start(self.config, self.run_id)
        given = self._given_plan
        self.plan = plan = (
            RunPlan.model_validate_json(given)
            if given
            else lifecycle.begin(self.config, self.run_id, self.platform.ledger())
        )
        if plan.unchanged:
            return lifecycle.ALREADY_ENDED
        missing = {p.key: p for p in plan.periods if not store.reuse_or_clear(plan.parsed(p.key).folder)}
        if missing:
            self._parse(list(missing.values()))
        notes = []
        for period in plan.periods:
            manifest = plan.parsed(period.key).manifest
            parsing.require_within_budget(manifest, plan.config.data)
            if period.role != "seen":
                notes += [f"{text} ({count:,} values)" for text, count in manifest.warnings.items()]
        splits = split(plan)
        self._publish(splits)
        if not plan.baseline:  # Later, only a release may change where `serve` looks for the live model.
            remember(self.config)
        found = StepResult(days=splits.reports(set(missing)))
        return StepResult(
            days=found.days,
            notes=notes,
            store_keys=[period.key for period in plan.periods] + [segment.key for segment in splits.segments],
            reused=not missing,
            remark="{train:,} rows train, {eval:,} evaluate, {bad:,} bad".format(**found.rows),
        )

    def _parse(self, periods: list[PeriodFiles]) -> None:
        data, size = self.config.data, max(int(self.config.beam.chunk_mb * (1 << 20)), 1)
        chunks = {
            period.key: [
                chunk for file in period.files for chunk in plan_chunks(file.uri, data, chunk_bytes=size)
            ]
            for period in periods
        }
        items = [
            (self.plan.parsed(s.key), number, chunk)
            for s in periods
            for number, chunk in enumerate(chunks[s.key])
        ]
        progress.meter.begin(sum(chunk.size for _, _, chunk in items), "parsing")
        with run_beam(self.platform.beam_args()) as pipeline:
            for_each(pipeline, "Parse", items, _parse_chunk)
        for period in periods:
            for file in period.files:
                if file.has_changed():
                    raise DataError(f"{file.uri} changed while it was read. Run again when it is complete.")
            day = self.plan.parsed(period.key)
            manifest = parsing.assemble(day, len(chunks[period.key]), data)
            if not manifest.parts:
                raise DataError(f"{period.files[0].uri} holds no usable row. Name a log that has some.")
            day.finish(manifest)

    def _publish(self, splits: Splits) -> None:
        examples, statistics = self.outputs["examples"], self.outputs["statistics"]
        splits.save(storage.join(examples.uri, SPLITS_FILE))
        mark_as_parquet(examples, ["train", "eval"])
        statistics.split_names = examples.split_names
        for name, days in (("train", splits.logs("train")), ("eval", splits.logs("eval"))):
            files = [uri for day in days for uri in day.files]
            folder = storage.join(examples.uri, f"Split-{name}")
            self.link({uri: storage.join(folder, f"part-{at:06d}.parquet") for at, uri in enumerate(files)})
            write_statistics(days, storage.join(statistics.uri, f"Split-{name}", "FeatureStats.pb"))
        write_schema(self.config.data, storage.join(self.outputs["schema"].uri, "schema.pbtxt"))


def _parse_chunk(item: tuple[ParsedLog, int, Chunk]) -> None:
    day, number, chunk = item

    def batches() -> Iterator[Parsed]:
        for parsed in read_chunk(chunk):
            progress.meter.add(parsed.size)
            yield parsed

    parsing.store_chunk(day, number, chunk.uri, batches())


class ExampleGen(StepComponent, step=ExampleGenStep):
    pass
