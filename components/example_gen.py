"""ExampleGen: chooses the window, parses the days that the store lacks, and describes them."""

import json
from typing import Any

from tfx.types import standard_artifacts

from clickrank import storage
from clickrank.config import Config
from clickrank.config.load import validate
from clickrank.config.packed import unpacked
from clickrank.config.remembered import in_force, remember
from clickrank.errors import DataError
from clickrank.logs.periods.parsing import require_within_budget
from clickrank.runs import lifecycle
from clickrank.runs.new_columns import may_lack
from clickrank.runs.periods import UnindexedError
from clickrank.runs.plan import RunPlan
from clickrank.runs.splits import Splits, as_planned, split_one_log
from clickrank.runs.summary import StepResult
from components.exports import export_periods
from components.parsing import cut_out, divide, index, parse
from components.side_tables import join_periods
from components.step import PLAN, Step, StepComponent
from components.tfdv_files import write_schema, write_statistics


class ExampleGenStep(Step):
    NAME = "ExampleGen"
    OUTPUTS = {
        **PLAN,
        "examples": standard_artifacts.Examples,
        "statistics": standard_artifacts.ExampleStatistics,
        "schema": standard_artifacts.Schema,
    }
    PARAMETERS = ("config", "run_id", "plan_json", "parsed_ahead", "data", "as_of", "override")

    def identify(self, properties: dict[str, Any]) -> tuple[Config, str]:
        settings = json.loads(unpacked(properties["config"]))
        given = {"data": ("data", "path"), "as_of": ("window", "as_of"), "override": ("gate", "override")}
        for name, (section, key) in given.items():
            settings[section][key] = properties.get(name) or settings[section][key]
        self._given_plan = properties.get("plan_json")
        self._ahead = json.loads(properties.get("parsed_ahead") or "{}")
        return in_force(validate(settings)), properties["run_id"]

    def work(self) -> StepResult:
        lifecycle.start(self.config, self.run_id)
        self.plan = plan = (
            RunPlan.model_validate_json(self._given_plan) if self._given_plan else self._make_plan()
        )
        if plan.unchanged:
            return lifecycle.ALREADY_ENDED
        self.config = plan.config
        config, beam_args, notes = plan.config, self.platform.beam_args(), []
        sources = {key: files for period in plan.periods for key, files in period.sources.items()}
        parsed = parse(sources, config, beam_args, tolerant=plan.outlives_bad_files, ahead=self._ahead)
        if not plan.live and not any(plan.parsed(key).rows for key in sources):  # The config may be at fault.
            errors = filter(None, (plan.parsed(key).manifest.error for key in sources))
            raise DataError(
                next(errors, f"{config.data.path} holds no usable row. Name a log that has some.")
            )
        parsed |= cut_out(plan.periods, config, beam_args)
        for key in sources:
            manifest = plan.parsed(key).manifest
            require_within_budget(manifest, config.data)
            if any(period.role != "seen" and key in period.sources for period in plan.periods):
                told = tuple(f"{name} is not in this file" for name in may_lack(key, config))  # By the plan.
                warnings = (item for item in manifest.warnings.items() if not item[0].startswith(told))
                notes += [f"{text} ({count:,} values)" for text, count in warnings]
        notes += join_periods(plan, beam_args)
        parsed |= {period.key for period in plan.periods if period.log_key in parsed}
        snapshots = [*plan.carried, *(snapshot for period in plan.periods for snapshot in period.snapshots)]
        splits = as_planned(plan)
        if not plan.has_days:
            splits, division = split_one_log(plan)
            divide([division], beam_args)
            if not all(plan.parsed(segment.key).rows for segment in splits.segments):
                raise DataError(
                    f"{config.data.path} cannot be split: its rows are too few, or all of one request."
                )
        self._publish(splits)
        if not plan.live:  # Later, only a release may change where `serve` looks for the live model.
            remember(config)
        days = splits.reports(parsed)
        return StepResult(
            days=days,
            notes=notes,
            store_keys=[
                *sources,
                *(p.log_key for p in plan.periods),
                *(segment.key for segment in splits.segments),
                *(snapshot.key for snapshot in snapshots),
            ],
            reused=not parsed,
            remark="{train:,} rows train, {eval:,} evaluate, {bad:,} bad".format(
                **StepResult(days=days).rows
            ),
        )

    def _make_plan(self) -> RunPlan:
        """Where a time column cuts the periods, new files must be read before they can be planned with."""
        config, beam_args = self.config, self.platform.beam_args()
        export_periods(config, self.platform.stock_beam_args())
        while True:
            try:
                return lifecycle.begin(config, self.run_id, self.platform.ledger())
            except UnindexedError as unindexed:
                parse(unindexed.files, unindexed.config, beam_args, tolerant=True)
                index(list(unindexed.files), unindexed.config, beam_args)

    def _publish(self, splits: Splits) -> None:
        """With periods, the splits are as planned. DataChecks gives the final ones."""
        self.publish_splits(splits, "plan", "examples")
        statistics = self.outputs["statistics"]
        found = {name: logs for name in ("train", "eval") if (logs := splits.logs(name))}
        statistics.split_names = json.dumps(list(found))
        for name, logs in found.items():
            write_statistics(logs, storage.join(statistics.uri, f"Split-{name}", "FeatureStats.pb"))
        write_schema(self.config.data, storage.join(self.outputs["schema"].uri, "schema.pbtxt"))


class ExampleGen(StepComponent, step=ExampleGenStep):
    pass
