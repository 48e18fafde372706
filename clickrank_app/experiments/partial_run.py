"""The pipeline up to one of its steps, in a scratch work folder."""

from dataclasses import dataclass

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import ClickrankError, HeldError, InputError
from clickrank.runs import lifecycle
from clickrank.runs.splits import Splits
from clickrank.runs.summary import RunSummary
from clickrank.storage.workdir import Workdir
from clickrank_app.experiments.record import Cost
from components.step import SPLITS_FILE
from pipeline.dag import RunParameters, build_pipeline
from pipeline.runners.local.beam_runner import execute
from transforms.loaded import release_shared


@dataclass(frozen=True)
class PartialRun:
    summary: RunSummary
    records: str
    """The folder of TFX's artifacts."""

    def artifact(self, step: str, output: str) -> str:
        folder = storage.join(Workdir(self.records).pipeline_root, step, output)
        return storage.join(folder, storage.children(folder)[0])

    def splits(self, step: str = "DataChecks", output: str = "checked_plan") -> Splits:
        return Splits.load(storage.join(self.artifact(step, output), SPLITS_FILE))

    @property
    def model_dir(self) -> str:
        return storage.join(self.artifact("Trainer", "model"), "Format-Serving")


def run_until(config: Config, step: str) -> PartialRun:
    """Raises `HeldError` if training diverges, and another `ClickrankError` if the run ends otherwise."""
    run_id, workdir = lifecycle.new_run_id(), Workdir(config.workdir)
    records = storage.join(workdir.run(run_id), "records")
    try:
        execute(build_pipeline(config, RunParameters(run_id), records=records, until=step))
        summary = lifecycle.open_summary(workdir, run_id)
    except Exception as error:
        summary = lifecycle.abort(config, run_id, error)
    release_shared()
    if summary.status == "running":
        return PartialRun(summary, records)
    reasons = "\n".join(summary.reasons)
    if summary.status == "held" and "Transform" in summary.steps:
        raise HeldError(reasons)
    raise ClickrankError(reasons) if summary.exit_code == 1 else InputError(reasons)


def cost_of(summary: RunSummary, model_dir: str) -> Cost:
    assert summary.training
    return Cost(
        training_seconds=summary.training.seconds,
        parameters=summary.training.parameters,
        model_bytes=sum(storage.walk(model_dir).values()),
    )
