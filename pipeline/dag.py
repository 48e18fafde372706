"""The one DAG, for every runner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tfx.dsl.components.base.base_node import BaseNode
from tfx.orchestration import metadata
from tfx.orchestration.data_types import RuntimeParameter
from tfx.orchestration.pipeline import Pipeline

from clickrank import storage
from clickrank.config import Config
from clickrank.runs.lifecycle import new_run_id
from clickrank.storage.workdir import Workdir
from components.data_checks import DataChecks
from components.evaluator import Evaluator
from components.example_gen import ExampleGen
from components.pusher import Pusher
from components.trainer import Trainer
from components.transform import Transform
from pipeline.platforms import platform_name

Extend = Callable[[dict[str, BaseNode]], Sequence[BaseNode]]
"""Given the steps by name, returns further TFX components."""


@dataclass(frozen=True)
class RunParameters:
    """What may differ between runs of one compiled pipeline. Empty text means: as in the config."""

    run_id: str | RuntimeParameter = field(default_factory=new_run_id)
    data: str | RuntimeParameter = ""
    as_of: str | RuntimeParameter = ""
    override: str | RuntimeParameter = ""
    plan: str = ""
    """The run's plan as JSON, from a runner that has made it. Otherwise ExampleGen makes it."""


def build_pipeline(
    config: Config,
    parameters: RunParameters | None = None,
    *,
    extend: Extend | None = None,
    records: str | None = None,
    until: str = "Pusher",
) -> Pipeline:
    """The TFX pipeline for one run. TFX's artifacts and metadata go in `records`, or the work folder.

    The steps behind `until` are left out.
    """
    given = {name: value for name, value in vars(parameters or RunParameters()).items() if value != ""}
    platform = platform_name(config)
    example_gen = ExampleGen(platform=platform, config=config.model_dump_json(), **given)
    examples = example_gen.outputs["examples"]
    checks = DataChecks(platform=platform, examples=examples)
    examples = checks.outputs["checked_examples"]
    transform = Transform(platform=platform, examples=examples, anomalies=checks.outputs["anomalies"])
    fitting = _fitting(config, platform=platform, examples=examples, **transform.outputs)
    trainer = fitting[-1]
    model = trainer.outputs["model"]
    evaluator = Evaluator(
        platform=platform,
        examples=examples,
        model=model,
        transform_graph=transform.outputs["transform_graph"],
    )
    pusher = Pusher(platform=platform, examples=examples, model=model, blessing=evaluator.outputs["blessing"])
    steps = {step.id: step for step in (example_gen, checks, transform, *fitting, evaluator, pusher)}
    steps = dict(list(steps.items())[: list(steps).index(until) + 1])

    home = Workdir(records or config.workdir)
    local = storage.can(home.root).open_by_path
    return Pipeline(
        pipeline_name=config.name.lower().replace("_", "-"),
        pipeline_root=home.pipeline_root,
        metadata_connection_config=metadata.sqlite_metadata_connection_config(home.metadata)
        if local
        else None,
        components=[*steps.values(), *(extend(steps) if extend else [])],
        enable_cache=False,  # The steps have their own: see clickrank.storage.store.
    )


def _fitting(config: Config, **inputs: object) -> list[BaseNode]:
    """The Trainer, behind the Tuner if the config asks for one."""
    if not config.tuning.enabled:
        return [Trainer(**inputs)]
    from components.tuner import TunedTrainer, Tuner  # Other runs need not load Optuna.

    tuner = Tuner(**inputs)
    return [
        tuner,
        TunedTrainer(**inputs, hyperparameters=tuner.outputs["best_hyperparameters"]).with_id("Trainer"),
    ]
