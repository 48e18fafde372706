"""`tune`: the Tuner step in a scratch folder, and then an experiment that judges its winner."""

from clickrank import storage
from clickrank.config import Config
from clickrank.config.recipes import with_values
from clickrank.runs.dataset import Dataset
from clickrank.tuning.space import search_space
from clickrank.tuning.study import Study
from clickrank_app.experiments.comparing import conduct, prepare
from clickrank_app.experiments.record import Experiment
from clickrank_app.experiments.scratch import Scratch
from clickrank_app.experiments.sides import Sides
from clickrank_app.experiments.trial_run import TrialRun

_DIGITS = 3


def tune(config: Config, searching: Config, scratch: Scratch) -> tuple[Study, Experiment | None]:
    """The search, and its winner against `config` on rows that no trial has seen. None if the first won.

    `searching` is the config with this search's budget.
    """
    config = with_values(config, {"tuning.enabled": False})
    rows = prepare(scratch, config)
    study = TrialRun.reviewed(
        rows.hidden_from(scratch.config(_for_tuner(searching, rows.survey, scratch)))
    ).search()
    if not (values := study.winner.values):
        return study, None
    rounded = {key: float(f"{v:.{_DIGITS}g}") if isinstance(v, float) else v for key, v in values.items()}
    sides = Sides(with_values(config, rounded), config, "the untuned config")
    return study, conduct(sides, 1, scratch, rows).model_copy(update={"kind": "tune"})


def _for_tuner(config: Config, survey: Dataset, scratch: Scratch) -> Config:
    """Trials start cold here, so they may change the model's shape."""
    settings = {
        "tuning.enabled": True,
        "tuning.space": search_space(
            config, continued=survey.plan.split.has_periods and config.warm_start.enabled
        ),
        "tuning.default_space": False,
        "tuning.trials_dir": config.tuning.trials_dir or storage.join(scratch.real.experiments, "trials"),
        "warm_start.enabled": False,
    }
    return with_values(config, settings)
