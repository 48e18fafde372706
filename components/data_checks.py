"""DataChecks: scores each new period with the live model, gives it its verdict, and splits the rows."""

import json

from tfx.types import standard_artifacts

from clickrank import storage
from clickrank.judging.results import Served
from clickrank.releases.record import Release
from clickrank.runs.health import older_release
from clickrank.runs.review import Review, Reviewed, review_one_log
from clickrank.runs.summary import StepResult
from components.evaluation import Scoring, load_fault, lost_columns, row_groups
from components.parsing import divide
from components.step import PLAN, Step, StepComponent
from components.tfdv_files import write_anomalies
from transforms.scorer import Scorer


class DataChecksStep(Step):
    NAME = "DataChecks"
    INPUTS = {**PLAN, "examples": standard_artifacts.Examples}
    OUTPUTS = {
        "anomalies": standard_artifacts.ExampleAnomalies,
        "checked_examples": standard_artifacts.Examples,
        "checked_plan": PLAN["plan"],
    }

    def work(self) -> StepResult:
        reviewed = (
            self._review() if self.plan.has_days else Reviewed(review_one_log(self.splits), self.splits)
        )
        result, splits, anomalies = reviewed.result, reviewed.splits, self.outputs["anomalies"]
        anomalies.split_names = json.dumps(["window"])
        failed = [check for check in result.data_checks if not check.passed]
        write_anomalies(failed, storage.join(anomalies.uri, "Split-window", "SchemaDiff.pb"))
        if splits is None:
            return result
        divide(reviewed.divisions, self.platform.beam_args())
        self.publish_splits(splits, "checked_plan", "checked_examples")
        parsed = {day.fingerprint for day in self.summary().days if day.parsed}
        days = splits.reports({period.key for period in self.plan.periods if period.fingerprint in parsed})
        result = result.model_copy(
            update={"days": days, "store_keys": [segment.key for segment in splits.segments]}
        )
        if not splits.judged:
            reason = (
                "No row could be held out to judge a model on. The next run takes these periods up again."
            )
            return result.model_copy(
                update={"status": "waiting" if self.plan.live else "held", "reasons": [reason]}
            )
        return result

    def _review(self) -> Reviewed:
        review, live = Review(self.plan), self.plan.live
        model_dir = self.platform.ledger().model_dir(live) if live and review.unscored() else None
        if not (live and model_dir) or load_fault(model_dir):  # The gate tells of such a fault.
            return review.conclude({})
        scorer = Scorer(model_dir, shared=True)
        layout, is_whole = scorer.counters, not lost_columns(scorer, self.config)
        del scorer  # A large model must be free to make room for the older release.
        counted = layout.single_columns if layout else ()
        return review.conclude(self._served(review, live, model_dir, counted), judge_served=is_whole)

    def _served(
        self, review: Review, live: Release, model_dir: str, counted: tuple[str, ...]
    ) -> dict[str, Served]:
        ledger, periods, models = self.platform.ledger(), review.unscored(), {"candidate": model_dir}
        older = older_release(ledger, live, periods[-1].start)
        if older and not load_fault(ledger.model_dir(older)):
            models["live"] = ledger.model_dir(older)
        scoring = Scoring(
            self.config, models, storage.join(self.outputs["anomalies"].uri, "served"), by_novelty=counted
        )
        groups = [
            group for period in periods for group in row_groups(self.plan.parsed(period.key), str(period.day))
        ]
        beam_args = self.platform.beam_args()
        with scoring.one_export_at_a_time(groups, beam_args) as scoring:
            found = scoring.run(groups, beam_args)
        return {
            name: Served(
                period=name,
                version=live.version,
                fresh=review.is_fresh(period),
                overall=found[name].overall,
                older_version=older.version if older and "live" in models else None,
                tokens=found[name].tokens,
                labels=found[name].by_label(self.config.task.label.name),
            )
            for period in periods
            for name in [str(period.day)]
        }


class DataChecks(StepComponent, step=DataChecksStep):
    pass
