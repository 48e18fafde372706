"""The one DAG, for every runner."""

from dataclasses import dataclass, field

from tfx.orchestration import metadata
from tfx.orchestration.data_types import RuntimeParameter
from tfx.orchestration.pipeline import Pipeline

from clickrank import storage
from clickrank.config import Config
from clickrank.config.packed import packed
from clickrank.runs.lifecycle import new_run_id
from clickrank.storage.workdir import Workdir
from components.data_checks import DataChecks
from components.evaluator import Evaluator
from components.example_gen import ExampleGen
from components.pusher import Pusher
from components.trainer import Trainer
from components.transform import Transform
from components.tuner import Tuner
from pipeline.additions import Extend, added_components
from pipeline.platforms import platform_name


@dataclass(frozen=True)
class RunParameters:
    """What may differ between runs of one compiled pipeline. Empty text means: as in the config."""

    run_id: str | RuntimeParameter = field(default_factory=new_run_id)
    data: str | RuntimeParameter = ""
    as_of: str | RuntimeParameter = ""
    override: str | RuntimeParameter = ""


def build_pipeline(
    config: Config,
    parameters: RunParameters | None = None,
    *,
    extend: Extend | None = None,
    records: str | None = None,
) -> Pipeline:
    """The TFX pipeline for one run. TFX's artifacts and metadata go in `records`, or the work folder."""
    given = {name: value for name, value in vars(parameters or RunParameters()).items() if value != ""}
    platform = platform_name(config)
    example_gen = ExampleGen(platform=platform, config=packed(config.model_dump_json()), **given)
    checks = DataChecks(
        platform=platform, plan=example_gen.outputs["plan"], examples=example_gen.outputs["examples"]
    )
    common = {
        "platform": platform,
        "plan": checks.outputs["checked_plan"],
        "examples": checks.outputs["checked_examples"],
    }
    transform = Transform(**common, anomalies=checks.outputs["anomalies"])
    tuners = [Tuner(**common, **transform.outputs)] if config.tuning.enabled else []
    tuned = {"hyperparameters": tuners[0].outputs["best_hyperparameters"]} if tuners else {}
    trainer = Trainer(**common, **transform.outputs, **tuned)
    model = trainer.outputs["model"]
    evaluator = Evaluator(**common, model=model, transform_graph=transform.outputs["transform_graph"])
    pusher = Pusher(**common, model=model, blessing=evaluator.outputs["blessing"])
    steps = {step.id: step for step in (example_gen, checks, transform, *tuners, trainer, evaluator, pusher)}

    added = added_components(config, steps, extend)
    home = Workdir(records or config.workdir)
    local = storage.can(home.root).open_by_path
    return Pipeline(
        pipeline_name=config.name.lower().replace("_", "-"),
        pipeline_root=home.pipeline_root,
        metadata_connection_config=metadata.sqlite_metadata_connection_config(home.metadata)
        if local
        else None,
        components=[*steps.values(), *added],
        enable_cache=False,  # The steps have their own: see clickrank.storage.store.
    )
